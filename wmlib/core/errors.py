"""The one error that the package raises on purpose."""

from collections.abc import Collection


class WmlibError(ValueError):
    """A problem that the user can mend. The message is one line: the cause, then the remedy."""


def check_choice(what: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise WmlibError(f"unknown {what} {value!r}: choose from {', '.join(choices)}")


def check_count(what: str, value: object, least: int = 1) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or value < least:
        raise WmlibError(f"{what} is {value!r}: give a whole number of {least} or more")


def first_line(error: BaseException) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0]
