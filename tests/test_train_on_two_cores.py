import runpy
import sys
from pathlib import Path

import pytest
import torch

from wmlib.core import Schedule, fit

TOOL = runpy.run_path(Path(__file__).parents[1] / "tools/train_on_two_cores.py")


def batches(step):
    random = torch.Generator().manual_seed(step)
    return [torch.randn(rows, 2, generator=random) for rows in (3, 9, 1, 5) for _ in range(3)]


def loss(network, *batch):
    parts = zip(batch[::3], batch[1::3], batch[2::3], strict=True)
    return torch.stack([(network(x) * scale - y).square().mean() for x, y, scale in parts]).mean()


def train(loop, steps, checkpoint):
    torch.manual_seed(0)
    network = torch.nn.Linear(2, 2)
    sgd = torch.optim.SGD(network.parameters(), lr=0.1)
    history = loop(network, batches, loss, [sgd], Schedule(steps, 0, 0, log_every=4), checkpoint=checkpoint)
    return network.state_dict(), history.loss.tolist()


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_it_resumes_a_plain_training_and_ends_with_the_same_weights(tmp_path):
    train(fit, 4, tmp_path / "checkpoint")
    resumed = train(TOOL["fit_on_two_threads"], 12, tmp_path / "checkpoint")
    torch.testing.assert_close(resumed, train(fit, 12, None), rtol=1e-5, atol=1e-6)
