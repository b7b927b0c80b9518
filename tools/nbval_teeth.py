"""Does nbval notice a broken model? No break raises an error in the library itself."""

import sys
from pathlib import Path

from breaks import Break, failures, planted, scratch_copy

BREAKS = [
    Break(
        "a shape",
        "11",
        "nback/model.py",
        "reduced.mean((-2, -1)))",
        "reduced.mean((-2, -1), True)).flatten(1)",
    ),
    Break(
        "the channel gate",
        "11",
        "nback/model.py",
        "torch.sigmoid(gate_logits)",
        "torch.sigmoid(-gate_logits)",
    ),
    Break(
        "the few-shot gate",
        "20",
        "fewshot/attention.py",
        "+ self.covariance_weight",
        "- self.covariance_weight",
    ),
    Break(
        "the whitening",
        "23b",
        "fewshot/whitening.py",
        ".rsqrt()",
        ".sqrt()",
    ),
    Break(
        "the linear decoder",
        "13",
        "probes/readers.py",
        "_winners(scores)",
        "_winners(-scores)",
    ),
    Break(
        "the decoder across conditions",
        "15b",
        "probes/ridge.py",
        "@ weights).argmax(1)",
        "@ weights).argmin(1)",
    ),
    Break(
        "the Transformer decoder",
        "31",
        "ink/model.py",
        ".tril(seen)",
        ".tril(seen + 1)",
    ),
]


def failed_cells(copy: Path, number: str) -> list[str]:
    (notebook,) = copy.glob(f"notebooks/{number}_*.ipynb")
    return failures(copy, "--nbval-lax", "--nbval-current-env", str(notebook))


def main() -> int:
    missed = 0
    with scratch_copy() as copy:
        for fault in BREAKS:
            number = fault.noticed_by
            if failed_cells(copy, number):
                sys.exit(f"notebook {number} must pass unbroken")
            with planted(copy, fault):
                cells = failed_cells(copy, number)
            outcome = f"fails at {', '.join(cells)}" if cells else "PASSES"
            print(f"{fault.name}: notebook {number} {outcome}", flush=True)
            missed += not cells
    return missed


if __name__ == "__main__":
    sys.exit(main())
