"""Where the notebooks and the committed tables are, in a checkout or in an installed package."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
IN_CHECKOUT = not (_PACKAGE / "bundled").is_dir()
_ROOT = _PACKAGE.parent if IN_CHECKOUT else _PACKAGE / "bundled"
NOTEBOOKS = _ROOT / "notebooks"
PAPER_TABLES = _ROOT / "figures" / "paper"


def figures_folder(profile: str) -> Path:
    return (_ROOT if IN_CHECKOUT else Path.cwd()) / "figures" / profile
