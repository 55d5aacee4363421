"""From the models and options of one call to the requests that are run apart from each other."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Number
from typing import Any, Protocol, TypeAlias, runtime_checkable

from bmc.errors import InputError
from bmc.kinds import DECLARED, PROPERTY_ENDINGS, Kind, Options, ending_of, kind_of
from bmc.options import CommonOptions, python_number
from bmc.source import Inputs, Source


@runtime_checkable
class Built(Protocol):
    """A model built in Python."""

    def to_source(self) -> Source: ...


class LinearSystem(Protocol):
    """A python-control or SciPy system."""

    @property
    def dt(self) -> Any: ...


class Array(Protocol):
    """A NumPy array."""

    @property
    def ndim(self) -> int: ...


Model: TypeAlias = str | os.PathLike[str] | Source | Built | LinearSystem | Array | tuple[Any, ...]
"""A path, a text, a model built in Python, or a controller's arrays, such as `(num, den)` or FIR taps."""

Models: TypeAlias = Model | Sequence[Model]
File: TypeAlias = str | Source


@dataclass(frozen=True)
class Request:
    """One command on one model, with all that another machine needs to run it."""

    kind: Kind
    command: str
    inputs: Inputs
    options: CommonOptions
    point: Mapping[str, str] = field(default_factory=dict)
    """In a sweep, the settings that differ from one request to the next."""

    @property
    def name(self) -> str:
        values = ", ".join(f"{name}={value}" for name, value in self.point.items())
        return f"{self.inputs.name} ({values})" if values else self.inputs.name

    def read(self) -> Any:
        return self.kind.module("read").read(self.inputs, self.options)


def files_of(models: Models) -> list[File]:
    named = isinstance(models, tuple) and all(
        isinstance(m, str | os.PathLike | Source | Built) for m in models
    )
    several = (isinstance(models, list) and not _is_array(models)) or named
    return [_file_of(model) for model in (models if several and isinstance(models, Sequence) else [models])]


def _is_array(items: Sequence[object]) -> bool:
    """Taps, or rows of sections. `[b, a]` must not be taken for two FIR filters."""
    return bool(items) and all(
        isinstance(x, Number)
        or (_is_array(x) if isinstance(x, list) else items[1:] and getattr(x, "ndim", 0) == 1)
        for x in items
    )


def plain_settings(settings: Mapping[str, Any]) -> dict[str, str | float]:
    """Arrays and systems become the text that `--set` would take, so that they can be saved."""

    def plain(name: str, value: Any) -> str | float:
        if isinstance(value := python_number(value), str | int | float):
            return value
        from bmc.controller.language.from_python import expression_of

        try:
            return expression_of(value, is_system=name.startswith(("plant", "controller")))
        except InputError as error:
            raise InputError(f"the setting {name}: {error.message}") from None

    return {name: plain(name, value) for name, value in settings.items()}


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


def with_property_file(files: Sequence[File], options: Options) -> tuple[list[File], Options]:
    """A property file among the models is the `--spec`, as in `bmc check queue.sm queue.csl`."""
    specs = [file for file in files if isinstance(file, str) and ending_of(file) in PROPERTY_ENDINGS]
    models = [file for file in files if file not in specs]
    if not specs or not models:
        return list(files), options
    if len(specs) > 1 or options.spec is not None:
        raise InputError("is a second file of properties; give one at a time", specs[-1])
    return models, replace(options, spec=specs[0])


def grouped(files: Sequence[File], options: Options) -> list[list[File]]:
    """The files of each model. Automata compose, and a HyperLTL formula takes one model a quantifier."""
    if not files:
        raise InputError("no model was given")
    relational = ending_of(options.spec or "") == ".hq"
    groups: dict[object, list[File]] = {}
    for place, file in enumerate(files):
        key: object = place
        with contextlib.suppress(InputError):  # A bad file stands alone, and is reported in its turn.
            if len(files) > 1 and not options.each and ((kind := kind_of(file)).composes or relational):
                key = kind
        groups.setdefault(key, []).append(file)
    return list(groups.values())


def request_for(files: Sequence[File], command: str, options: Options) -> Request:
    models = tuple(load(file) for file in files)
    kind = kind_of(models[0])
    if not kind.offers(command):
        raise InputError(f"`bmc {command}` does not apply to {kind.title}", models[0].name)
    attached = {name: Source.load(path) for name, path in options.given().items() if DECLARED[name].attach}
    # A worker is kept from call to call, and stays in the folder where it started.
    places: dict[str, Any] = {
        name: os.path.abspath(path) for name, path in options.given().items() if DECLARED[name].in_place
    }
    options = replace(options, **places)
    return gathered(Request(kind, command, Inputs(models, attached), options.of_kind(kind, command)))


def gathered(request: Request) -> Request:
    """With the files that the model refers to. Only the caller's process knows where those are."""
    if not request.kind.offers("gather"):
        return request
    return replace(request, inputs=request.kind.module("gather").gather(request.inputs, request.options))
