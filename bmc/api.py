"""The library: one function for each command."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from bmc import saved
from bmc.batch.run import entries
from bmc.engines.budget import Budget
from bmc.errors import InputError
from bmc.kinds import DECLARED, Options, ending_of, kind_of
from bmc.output import atomic, refuse_foreign
from bmc.processes.workers import Failure, run_alone
from bmc.report.model import Status, gravest, status_of
from bmc.report.report import Report
from bmc.request import (
    Models,
    Request,
    files_of,
    gathered,
    grouped,
    load,
    name_of,
    plain_settings,
    request_for,
    with_property_file,
)
from bmc.result import SWEEP, Replay, Result, Scope, Verdict
from bmc.source import Inputs

_Keywords = ParamSpec("_Keywords")
_Value = TypeVar("_Value")


def _keywords_of(
    make: Callable[_Keywords, Options],
) -> Callable[[Callable[[Models, Options], _Value]], Callable[Concatenate[Models, _Keywords], _Value]]:
    """Give a function of models and `Options` the fields of `Options` as typed keywords."""

    def decorate(
        function: Callable[[Models, Options], _Value],
    ) -> Callable[Concatenate[Models, _Keywords], _Value]:
        def call(models: Models, /, *args: _Keywords.args, **keywords: _Keywords.kwargs) -> _Value:
            options = make(*args, **keywords)
            return function(models, replace(options, settings=plain_settings(options.settings)))

        call.__name__ = call.__qualname__ = function.__name__
        call.__doc__ = f"{function.__doc__} The keywords are the fields of `bmc.Options`."
        return call

    return decorate


@_keywords_of(Options)
def check(models: Models, options: Options) -> Report:
    """Check a model, or each of a list. Bad input raises `InputError`, but in a batch is in `problems`."""
    return _report(models, "check", options)


@_keywords_of(Options)
def tune(models: Models, options: Options) -> Report:
    """Find the shortest fixed-point word with which a controller meets its limits."""
    return _report(models, "tune", options)


@_keywords_of(Options)
def states(models: Models, options: Options) -> Report:
    """Count and list the states of an SMV model that satisfy each formula in `properties`."""
    return _report(models, "states", options)


@_keywords_of(Options)
def monitor(models: Models, options: Options) -> Report:
    """Derive and prove a hybrid program's runtime monitor, and run it over a `log`."""
    return _report(models, "monitor", options)


@_keywords_of(Options)
def export(models: Models, options: Options) -> dict[str, str]:
    """The queries behind a check, or a certificate's obligations, as texts by file name; saved in `out`."""
    return generate(models, "export", options)


@_keywords_of(Options)
def emit(models: Models, options: Options) -> dict[str, str]:
    """Code for a controller, a monitor or a saved counterexample's test harness, as texts by file name."""
    return generate(models, "emit", options)


def _report(models: Models, command: str, options: Options) -> Report:
    files, options = with_property_file(files_of(models), options)
    report = Report(list(entries(files, command, options)))
    # One point of a sweep, or one property of several, may be refused while the rest are answered.
    swept = any(result.property == SWEEP for result in report.results)
    fatal = [problem for problem in report.problems if not (problem.property and report.results)]
    if fatal and len(grouped(files, options)) == 1 and not swept:
        raise fatal[0].error
    return report


def generate(models: Models, command: str, options: Options) -> dict[str, str]:
    files, options = with_property_file(files_of(models), options)
    if len(grouped(files, options)) != 1:
        raise InputError(f"`bmc {command}` takes one model")
    results: list[Result] = []
    if ending_of(name := name_of(files[0])) == ".json":
        stored, results = saved.load(name)
        if bool(results[0].certificate) != (command == "export") or not stored.kind.offers(
            "certify" if results[0].certificate else command
        ):
            what = "certificate" if results[0].certificate else "counterexample"
            raise InputError(f"`bmc {command}` does not apply to a {what} for {stored.kind.title}", name)
        options.of_kind(stored.kind, command)
        given = {name: value for name, value in options.given().items() if name != "out"}
        request = replace(stored, command=command, options=replace(stored.options, **given))
    else:
        request = request_for(files, command, options)
    stem = Path(request.inputs.models[0].name).stem
    texts = {stem + end: text for end, text in _guarded(_generate, (request, results), request).items()}
    if options.out is not None:
        read = {
            Path(name_of(file)).resolve()
            for file in (*files, *request.inputs.models, *request.inputs.attached.values())
        }
        for path in (Path(options.out, name) for name in texts):
            if path.resolve() in read:
                raise InputError("is an input, and would be overwritten; choose another --out", str(path))
            refuse_foreign(path)
        for name, text in texts.items():
            with atomic(Path(options.out, name)) as stream:
                stream.write(text)
    return texts


@dataclass(frozen=True)
class Replayed:
    """A saved result, and what became of it when it was rechecked."""

    result: Result
    replay: Replay
    proofs: Sequence["Replayed"] = ()
    """For a certificate, each proof in it. `result` and `replay` are then those of the first that fails."""

    @property
    def reproduced(self) -> bool | None:
        return self.replay.reproduced

    @property
    def status(self) -> Status:
        return gravest(status_of(each.as_result()) for each in self.proofs or [self])

    def as_result(self) -> Result:
        """A violation that is gone holds for this run only; a witness that is gone shows nothing."""
        if self.result.certificate:
            word = "certified" if self.reproduced else "not confirmed"
            verdict = self.result.verdict if self.reproduced else Verdict.UNKNOWN
            summary = f"{word}: {self.replay.summary}"
            shown = replace(self.result, notes=(), tables=(), traces=(), certified=bool(self.reproduced))
            return replace(shown, verdict=verdict, summary=summary)
        traces = self.replay.traces or (self.result.traces if self.reproduced is not False else ())
        result = replace(self.result, traces=traces, notes=(), tables=(), values={})
        if self.reproduced:
            return replace(result, summary=f"reproduced: {self.replay.summary}")
        if self.reproduced is None:
            return replace(
                result, verdict=Verdict.UNKNOWN, summary=f"cannot be replayed: {self.replay.summary}"
            )
        if result.verdict is not Verdict.VIOLATED:
            return replace(
                result, verdict=Verdict.UNKNOWN, summary=f"does not reproduce: {self.replay.summary}"
            )
        summary = f"this run no longer fails: {self.replay.summary}"
        return replace(result, verdict=Verdict.HOLDS, scope=Scope.BOUNDED, bound=None, summary=summary)

    def _repr_html_(self) -> str | None:
        return self.as_result()._repr_html_()


def replay(
    path: str | os.PathLike[str],
    model: Models | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Replayed:
    """Recheck a saved counterexample or certificate; with `model` or `settings`, on an edited model."""
    request, results = saved.load(path)
    if model is not None:
        sources = tuple(map(load, files_of(model)))
        for source in sources:
            if kind_of(source) != request.kind:
                raise InputError(f"the saved file is for {request.kind.title}", source.name)
        named = {name: source for name, source in request.inputs.attached.items() if name in DECLARED}
        request = replace(request, inputs=Inputs(sources, named))
    if settings:
        changed = {**request.options.settings, **plain_settings(settings)}
        request = replace(request, options=replace(request.options, settings=changed))
    if model is not None:
        request = gathered(request)
    edited = model is not None or bool(settings)
    job = (request, results, edited, os.fspath(path))
    found = [Replayed(*pair) for pair in zip(results, _guarded(_replay, job, request), strict=True)]
    first = min(found, key=lambda each: (False, None, True).index(each.reproduced))
    if first.reproduced is False and not edited:
        failure = "does not hold for" if first.result.certificate else "does not reproduce on"
        raise InputError(f"{failure} the model saved in it: {first.replay.summary}", os.fspath(path))
    return replace(first, proofs=found) if first.result.certificate else first


def _guarded(function: Callable[[Any, Budget], _Value], job: object, request: Request) -> _Value:
    outcome: _Value | Failure = run_alone(function, job, request.options.timeout, request.options.memory)
    if isinstance(outcome, Failure):
        raise InputError(f"could not be finished: {outcome.reason}", request.inputs.name)
    return outcome


def _generate(job: tuple[Request, Sequence[Result]], budget: Budget) -> Mapping[str, str]:
    request, results = job
    model, options, kind = request.read(), request.options, request.kind
    if request.command == "emit":
        return dict(kind.module("emit").emit(model, options, results[0] if results else None))
    if not results:
        return dict(kind.module("export").export(model, options))
    with _untrusted(request.name):
        return {
            f"-proof{number}{ending}": text
            for number, proof in enumerate(results, 1)
            for ending, text in kind.module("certify").obligations(model, options, proof).items()
        }


def _replay(job: tuple[Request, Sequence[Result], bool, str], budget: Budget) -> list[Replay]:
    request, results, edited, path = job
    kind, options = request.kind, request.options
    with _untrusted(path):
        model = request.read()
        if not results[0].certificate:
            return [kind.module("replay").replay(model, options, results[0], edited)]
        if not kind.offers("certify"):
            raise InputError(f"is damaged: {kind.title} have no certificates", path)
        return [kind.module("certify").certify(model, options, proof, budget) for proof in results]


@contextmanager
def _untrusted(path: str) -> Iterator[None]:
    """The schema fixes a saved file's shape, but what its evidence holds is each kind's own affair."""
    try:
        yield
    except (LookupError, ValueError, TypeError, AttributeError, ArithmeticError) as error:
        message = f"its evidence does not fit the model ({type(error).__name__}: {error})"
        raise InputError(message, path) from None
