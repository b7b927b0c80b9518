"""What was read from a page, and what it comes to, for the terminal and the pad.

An *entry* is a plain dictionary. It has `confidence`, and either `error` or `latex`.
It may have `alternatives`, `warning`, and `solution` or `solve_error`. That of a
system may also have `system_warning`.
"""

import math
from collections.abc import Sequence
from typing import Any

from wmlib import ink
from wmlib.core.errors import WmlibError
from wmlib.ink.doubt import UNSURE

Entry = dict[str, Any]

# Each field of a page's entry, and the fields of its lines that are gathered there.
_GATHERED = {
    "warning": ("warning", "error"),
    "solution": ("solution",),
    "solve_error": ("solve_error",),
}


def answer_sheet(
    lines: Sequence["ink.Line"], name: str, solving: bool = False, system: bool = False
) -> Entry:
    """One line's entry, or an entry that sums several up and has them in `lines`."""
    if len(lines) == 1:
        return _entry(lines[0], name, solving or system)
    entries = [
        _entry(line, f"line {number} of {name}", solving and not system)
        for number, line in enumerate(lines, 1)
    ]
    confidence = round(math.prod(line.reading.confidence for line in lines), 4)
    formulas = [entry["latex"] for entry in entries if "latex" in entry]
    if not formulas:
        error = entries[0]["error"]
        return {"error": error, "confidence": confidence, "lines": entries}

    sheet: Entry = {"latex": r" \\ ".join(formulas), "confidence": confidence}
    for field, sources in _GATHERED.items():
        texts = [entry[key] for entry in entries for key in sources if key in entry]
        if texts:
            sheet[field] = "; ".join(texts)
    if system and len(formulas) == len(lines):
        sheet |= _solved_together(formulas, name)
        if confidence < UNSURE:  # one wrong line spoils it, though each seems sure
            doubt = f"{name}: the system is doubtful (confidence {confidence:.2f})"
            sheet["system_warning"] = doubt
            sheet["warning"] = "; ".join(filter(None, [sheet.get("warning"), doubt]))
    elif system:
        # That line may be a stain, or an equation, so the rest give only a hint.
        cause = "a line of it could not be read"
        if len(formulas) > 1:
            hint = _solved_together(formulas, name).get("solution")
            cause += f". The other {len(formulas)} alone give {hint}" if hint else ""
        sheet["solve_error"] = f"cannot solve {name} as a system: {cause}"
    sheet["lines"] = entries
    return sheet


def _entry(line: "ink.Line", name: str, solving: bool) -> Entry:
    entry = _shown(line.reading)
    if line.refusal:
        error = f"cannot read {name}: {line.refusal}"
        return {"error": error, "confidence": entry["confidence"]}
    entry["alternatives"] = [_shown(reading) for reading in line.alternatives]
    if line.warning:
        entry["warning"] = f"{name}: {line.warning}"
    if solving:
        entry |= _solved(line.reading.latex, name)
    return entry


def _shown(reading: "ink.Reading") -> Entry:
    return {"latex": reading.latex, "confidence": round(reading.confidence, 4)}


def _solved_together(formulas: Sequence[str], name: str) -> Entry:
    return _solved(",".join(latex.rstrip(",.") for latex in formulas), name)


def _solved(latex: str, name: str) -> Entry:
    try:
        return {"solution": ink.solve(latex).text}
    except WmlibError as error:
        return {"solve_error": f"cannot solve {name}: {error}"}
