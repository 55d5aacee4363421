"""Typer parameters made from the options' declarations."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import typer

from bmc.errors import InputError
from bmc.kinds import KINDS, Options
from bmc.options import CommonOptions, flag_of
from bmc.output import DEFAULT_FOLDER


def with_options(command: str, *packages: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Turn a command's `**given` into the flags of the named kinds, or of all."""

    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        own = list(inspect.signature(function).parameters.values())[:-1]
        parameters = [*own, *_parameters(command, packages)]
        function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return function

    return decorate


def options_from(given: Mapping[str, Any]) -> Options:
    values = {name: value for name, value in given.items() if value is not None}
    for entry in fields(Options):
        if entry.name in values and get_origin(entry.type) is Mapping:
            values[entry.name] = pairs(flag_of(entry.name, entry.metadata["option"]), values[entry.name])
    return Options(**values)


def pairs(flag: str, words: Sequence[str]) -> dict[str, str]:
    if flag == "--set":  # Also `N=5,T=2`, as PRISM's users write it.
        words = [part for word in words for part in re.split(r",(?=\s*[A-Za-z_][\w.]*\s*=[^=])", word)]
    found = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not (name.strip() and equals):
            raise InputError(f"{flag} takes NAME=VALUE, not {word!r}")
        found[name.strip()] = value.strip()
    return found


def _parameters(command: str, packages: Sequence[str]) -> list[inspect.Parameter]:
    panels = {entry.name: "Options" for entry in fields(CommonOptions)} | {
        "each": "Options",
        "out": "Options",
    }
    for kind in KINDS:
        if kind.package in packages or not packages:
            for entry in fields(kind.options):
                panels.setdefault(entry.name, f"For {kind.title}")
    declared, types = {entry.name: entry for entry in fields(Options)}, get_type_hints(Options)
    parameters = []
    for name, panel in panels.items():
        entry = declared[name]
        option = entry.metadata["option"]
        if option.commands and command not in option.commands:
            continue
        default = DEFAULT_FOLDER if name == "out" else entry.default
        if not isinstance(default, str | int | float):
            default = None
        flag = typer.Option(
            *(option.flags or (flag_of(name, option),)),
            help=option.help,
            metavar=option.metavar or "|".join(option.choices) or None,
            rich_help_panel=panel,
            show_default=bool(default),
        )
        annotation = Annotated[_plain(types[name]), flag]  # type: ignore[valid-type]
        parameters.append(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
        )
    return parameters


def _plain(hint: Any) -> Any:
    """The type that Typer parses for a field's type."""
    if get_origin(hint) in (Sequence, Mapping):
        return list[str] | None
    return next(plain for plain in (str, float, int, bool) if plain in (hint, *get_args(hint))) | None
