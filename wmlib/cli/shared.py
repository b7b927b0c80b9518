"""What the groups of commands have in common."""

import argparse
import dataclasses
import sys
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

from wmlib.core.errors import WmlibError

FIGURE_FORMATS = ("png", "pdf", "svg")
Commands: TypeAlias = "argparse._SubParsersAction[Parser]"


class Parser(argparse.ArgumentParser):
    """It raises one line where argparse would print its usage and exit."""

    # A `train` command has a flag for each field of this class. Finding the class
    # may import torch, so that waits until this very command is asked for.
    find_config: Callable[[], type] | None = None

    def error(self, message: str) -> NoReturn:
        raise WmlibError(f"{message}: see {self.prog} --help")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if self.find_config:
            _add_settings(self, self.find_config())
            self.find_config = None
        return super().parse_known_args(args, namespace)


def complain(message: object) -> None:
    print(f"wmlib: {message}", file=sys.stderr)


def add_group(commands: Commands, name: str, summary: str) -> Commands:
    """A command such as `wmlib ink`, which only holds further ones."""
    parser = commands.add_parser(name, help=summary, description=summary)
    return parser.add_subparsers(required=True, metavar="JOB")


def add_command(
    commands: Commands, name: str, command: Callable[..., int | None], summary: str
) -> Parser:
    """`command` is called with the arguments by name, and may give an exit status."""
    parser = commands.add_parser(
        name, help=summary, description=summary, allow_abbrev=False
    )
    parser.set_defaults(command=command)
    return parser


def add_train(
    commands: Commands,
    command: Callable[..., None],
    find_config: Callable[[], type],
    presets: str,
) -> Parser:
    """A study's `train`. `presets` names those that it has beside the profiles."""
    summary = "train or resume models, and print each run's folder"
    parser = add_command(commands, "train", command, summary)
    parser.find_config = find_config
    parser.add_argument(
        "--preset",
        help=f"{presets}, smoke, laptop or paper (default: WMLIB_PROFILE, else laptop)",
    )
    parser.add_argument(
        "--seeds",
        "--seed",
        nargs="+",
        type=int,
        default=[0],
        help="a run for each (default: 0)",
    )
    destination = parser.add_mutually_exclusive_group()
    destination.add_argument(
        "--out",
        type=Path,
        default=Path("runs"),
        help="each run gets a folder here (default: runs)",
    )
    destination.add_argument(
        "--to-cache",
        action="store_true",
        help="keep the runs in the cache, where notebooks find them",
    )
    return parser


def _add_settings(parser: Parser, config: type) -> None:
    """A flag for each field, whose annotation is `Annotated[its type, its help]`."""
    group = parser.add_argument_group("settings, which override the preset's")
    hints = typing.get_type_hints(config, include_extras=True)
    for name in (field.name for field in dataclasses.fields(config)):
        kind, help_text = typing.get_args(hints[name])
        inner_types = typing.get_args(kind)  # as in `int | None` or `tuple[int, ...]`
        group.add_argument(
            f"--{name.replace('_', '-')}",
            type=inner_types[0] if inner_types else kind,
            nargs="+" if typing.get_origin(kind) is tuple else None,
            default=argparse.SUPPRESS,
            help=help_text,
        )
