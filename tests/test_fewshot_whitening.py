import pickle

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from scipy.special import softmax
from sklearn.covariance import ShrunkCovariance
from sklearn.preprocessing import normalize

from wmlib import WmlibError, fewshot
from wmlib.fewshot.views import MAX_VIEWS, view


def everyone(support):
    return torch.ones(support.shape[:3], dtype=torch.bool)


def prepared(x, known):
    def rooted(x):
        return normalize(np.sqrt(x) if (known >= 0).all() else x)

    return normalize(rooted(x) - rooted(known).mean(0))


@given(st.integers(0, 999), st.floats(0, 0.9), st.booleans())
def test_it_is_the_cosine_under_scikit_learns_shrunk_covariance(seed, trust, is_rectified):
    rng, labels = np.random.default_rng(seed), np.arange(120) % 6
    known, asked = rng.normal(size=(120, 5)) @ rng.normal(size=(5, 5)), rng.normal(size=(7, 5))
    if is_rectified:
        known, asked = abs(known), abs(asked)
    head = fewshot.WhitenedMean(5, trust=trust, focus=0.0)
    head.fit(torch.tensor(known).float(), torch.tensor(labels))
    x = prepared(known, known)
    departures = x - np.stack([x[labels == label].mean(0) for label in range(6)])[labels]
    precision = ShrunkCovariance(shrinkage=1 - trust).fit(departures).precision_
    products = prepared(asked, known) @ precision @ prepared(asked, known).T
    cosines = products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))
    query = torch.tensor(asked).float()[None]
    support = query[:, :, None]
    np.testing.assert_allclose(head(support, query, everyone(support))[0].detach() / 10, cosines, atol=1e-4)


def test_variance_alone_evens_out_the_channels_and_spares_a_dead_one():
    rng, labels = np.random.default_rng(0), np.arange(600) % 3
    known = 5 + rng.normal(size=(600, 4)) * [1, 2, 3, 0]
    known[:, 3] = 0
    head = fewshot.WhitenedMean(4, ["variance"])
    head.fit(torch.tensor(known).float(), torch.tensor(labels))
    spreads = (prepared(known, known) @ head.whitening.numpy()).std(0)
    np.testing.assert_allclose(spreads[:3], spreads[0], rtol=0.01)
    assert head.whitening.max() <= 10


def test_the_adaptive_step_is_soft_k_means_and_ignores_absent_shots():
    torch.manual_seed(0)
    head = fewshot.WhitenedMean(6, ["dynamic_weight"], sharpness=4.0, rounds=3)
    support, query = torch.randn(1, 3, 2, 6), torch.randn(1, 11, 6)
    present = torch.tensor([[[True, True], [True, False], [True, True]]])
    x, sums = head.whiten(query)[0].numpy(), (head.whiten(support) * present[..., None]).sum(2)[0].numpy()
    prototypes = normalize(sums)
    for _ in range(3):
        prototypes = normalize(sums + softmax(4 * x @ prototypes.T, axis=1).T @ x)
    logits = head(support, query, present)
    np.testing.assert_allclose(logits[0].detach(), 10 * x @ prototypes.T, atol=1e-4)
    assert not torch.allclose(head(support, query[:, :2], present), logits[:, :2], atol=1e-2)


def test_covariance_gains_where_all_classes_share_a_nuisance():
    torch.manual_seed(0)
    nuisance = torch.randn(2, 16)
    x = torch.randn(60, 1, 16) + 2 * torch.randn(60, 21, 2) @ nuisance + 0.3 * torch.randn(60, 21, 16)
    support, query = x[None, 40:, :1], x[None, 40:, 1:].flatten(1, 2)
    accuracy = []
    for parts in (), ["covariance"]:
        head = fewshot.WhitenedMean(16, parts, trust=0.9)
        head.fit(x[:40].flatten(0, 1), torch.arange(40).repeat_interleave(21))
        accuracy.append((head(support, query, everyone(support)).argmax(-1) == torch.arange(400) // 20).float().mean())
    assert accuracy[1] > accuracy[0] + 0.2


def test_focus_gains_where_the_classes_differ_in_few_directions():
    torch.manual_seed(0)
    x = 2 * torch.randn(60, 1, 4) @ torch.linalg.qr(torch.randn(64, 4)).Q.T + torch.randn(60, 61, 64)
    support, query = x[None, 40:, :1], x[None, 40:, 1:].flatten(1, 2)
    accuracy = []
    for focus in 0.0, 0.8:
        head = fewshot.WhitenedMean(64, focus=focus)
        head.fit(x[:40].flatten(0, 1), torch.arange(40).repeat_interleave(61))
        accuracy.append((head(support, query, everyone(support)).argmax(-1) == torch.arange(1200) // 60).float().mean())
    assert accuracy[1] > accuracy[0] + 0.08


def test_each_view_is_another_crop_and_none_is_mirrored():
    ramps = torch.stack(torch.meshgrid(*[torch.linspace(0, 1, 32)] * 2, indexing="ij"))[None]
    views = torch.cat([view(ramps, number) for number in range(MAX_VIEWS)])
    assert torch.equal(views[:1], ramps) and len(views.flatten(1).unique(dim=0)) == MAX_VIEWS
    assert (views[:, 0].diff(dim=1) >= 0).all() and (views[:, 1].diff(dim=2) >= 0).all()


@pytest.mark.parametrize("method", ["whitened_mean", "whitened_mean_transductive", "simpleshot"])
def test_cached_views_give_what_the_pictures_do_and_a_run_reopens(method, tmp_path):
    (run,) = fewshot.train(fewshot.preset("smoke", method=method, views=3), out=tmp_path)
    episodes = run.episodes(count=2, shot=2, queries=3)
    cached = fewshot.record(run, episodes)["head.logits"]
    reopened = fewshot.load_run(tmp_path).model
    images = [torch.from_numpy(part) for part in episodes.images()]
    np.testing.assert_allclose(reopened(*images).detach(), cached, atol=2e-2)
    reopened.views = 1
    assert not np.allclose(reopened(*images).detach(), cached, atol=2e-2)


def test_a_rival_with_views_is_named_and_scored_apart():
    runs = [fewshot.train(fewshot.preset("smoke", method="nearest_mean", views=views))[0] for views in (1, 2)]
    means = fewshot.episode_table(runs, count=20).groupby("method").accuracy.mean()
    assert list(means.index) == ["nearest_mean", "nearest_mean, 2 views"] and means.nunique() == 2


def test_only_the_method_that_says_so_looks_at_other_queries(class_folder):
    alone = fewshot.Config(method="whitened_mean")
    assert alone.parts == fewshot.PARTS and not fewshot.build_model(alone).head.transductive
    (together,) = fewshot.train(fewshot.preset("smoke", method="whitened_mean_transductive"))
    with pytest.raises(WmlibError, match="looks at the other queries"):
        fewshot.leave_one_out(class_folder([2, 2]), together)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"views": 7}, "views"),
        ({"views": 0}, "views"),
        ({"method": "ctx_softmax", "views": 2}, "do not line up"),
        ({"method": "whitened_mean", "training": "joint"}, "finished backbone"),
        ({"method": "whitened_mean_transductive", "parts": ["covariance"]}, "without dynamic_weight"),
    ],
)
def test_settings_that_do_not_fit_are_refused(settings, message):
    with pytest.raises(WmlibError, match=message):
        fewshot.preset("smoke", **settings)


CHANGES = st.fixed_dictionaries(
    {},
    optional={
        "method": st.sampled_from(fewshot.METHODS),
        "dataset": st.sampled_from(["omniglot", "cifar-fs"]),
        "backbone": st.sampled_from(["conv6", "resnet18"]),
        "rate": st.just(0.123),
    },
)


@given(st.sampled_from(["paper", "laptop", "specified"]), CHANGES, CHANGES)
def test_replacing_in_a_preset_is_asking_the_preset(name, first, second):
    sent_to_a_worker = pickle.loads(pickle.dumps(fewshot.preset(name, **first)))
    episodes = (
        {} if "method" in second else {key: getattr(sent_to_a_worker, key) for key in ("way", "shots", "queries")}
    )
    assert sent_to_a_worker.replace(**second) == fewshot.preset(name, **(first | second | episodes))


def test_a_config_made_by_hand_keeps_its_settings():
    assert fewshot.Config(steps=7).replace(method="ctx_softmax").steps == 7
