"""From the models and options of one call to the requests that are run apart from each other."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, runtime_checkable

from bmc.errors import InputError
from bmc.kinds import DECLARED, ENDINGS, Kind, Options, kind_of
from bmc.options import CommonOptions
from bmc.source import Inputs, Source


@runtime_checkable
class Built(Protocol):
    """A model built in Python."""

    def to_source(self) -> Source: ...


class LinearSystem(Protocol):
    """A python-control or SciPy system."""

    @property
    def dt(self) -> Any: ...


Model: TypeAlias = str | os.PathLike[str] | Source | Built | LinearSystem | tuple[Any, ...]
"""A path, a text, a model built in Python, or a controller's arrays: `(A, B, C, D)` or `(num, den)`."""

Models: TypeAlias = Model | Sequence[Model]
File: TypeAlias = str | Source


@dataclass(frozen=True)
class Request:
    """One command on one model, with all that another machine needs to run it."""

    kind: Kind
    command: str
    inputs: Inputs
    options: CommonOptions

    def read(self) -> Any:
        return self.kind.module("read").read(self.inputs, self.options)


def files_of(models: Models) -> list[File]:
    named = isinstance(models, tuple) and all(
        isinstance(m, str | os.PathLike | Source | Built) for m in models
    )
    several = isinstance(models, list) or named
    return [_file_of(model) for model in (models if several and isinstance(models, Sequence) else [models])]


def _file_of(model: object) -> File:
    if isinstance(model, Source):
        return model
    if isinstance(model, str | os.PathLike):
        return str(os.fspath(model))
    if isinstance(model, Built):
        return model.to_source()
    from bmc.controller.language.from_python import source_of

    return source_of(model)


def name_of(file: File) -> str:
    return file if isinstance(file, str) else file.name


def load(file: File) -> Source:
    return Source.load(file) if isinstance(file, str) else file


def grouped(files: Sequence[File], options: Options) -> list[list[File]]:
    """The files of each model. Automata compose, and a HyperLTL formula takes one model a quantifier."""
    if not files:
        raise InputError("no model was given")
    relational = os.fspath(options.spec or "").lower().endswith(".hq")
    groups: dict[object, list[File]] = {}
    for place, file in enumerate(files):
        kind = ENDINGS.get(os.path.splitext(name_of(file))[1].lower())
        together = kind is not None and (kind.composes or relational) and not options.each
        groups.setdefault(kind if together else place, []).append(file)
    return list(groups.values())


def request_for(files: Sequence[File], command: str, options: Options) -> Request:
    models = tuple(load(file) for file in files)
    kind = kind_of(models[0].name)
    if not kind.offers(command):
        raise InputError(f"`bmc {command}` does not apply to {kind.title}", models[0].name)
    attached = {name: Source.load(path) for name, path in options.given().items() if DECLARED[name].attach}
    return Request(kind, command, Inputs(models, attached), options.of_kind(kind, command))
