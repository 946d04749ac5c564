"""Reads options from the arguments that a user gave an agent."""

import shlex
from collections.abc import Sequence


def option_values(args: Sequence[str], *names: str) -> list[str]:
    """Returns, in order, each value given as `--name value` or `--name=value`."""
    values = []
    for before, word in zip(["", *args], args, strict=False):
        name, equals, value = word.partition("=")
        if before in names:
            values.append(word)
        elif equals and name in names:
            values.append(value)
    return values


def last_value(args: Sequence[str], *names: str) -> str:
    """Returns the option's last value, or "" if it is not given."""
    return ["", *option_values(args, *names)][-1]


def without_option(args: Sequence[str], name: str) -> list[str]:
    return [
        word
        for before, word in zip(["", *args], args, strict=False)
        if name not in (before, word.partition("=")[0])
    ]


def words_of(command: str | Sequence[str]) -> Sequence[str]:
    if not isinstance(command, str):
        return command
    try:
        return shlex.split(command)
    except ValueError:
        return command.split()
