"""Results as JSON. `bmc/schemas/results.json` describes the form."""

import json
from collections.abc import Mapping
from typing import Any, TextIO

from bmc.errors import InputError
from bmc.report.model import Entry, Heading, Problem
from bmc.result import Result, Scope, Table, Trace, Verdict

SCHEMA = 1


def result_to_json(result: Result) -> dict[str, Any]:
    return {
        "model": result.model,
        "property": result.property,
        "verdict": result.verdict.value,
        "scope": result.scope.value,
        "bound": result.bound,
        "seconds": round(result.seconds, 3),
        "summary": result.summary,
        **({"reason": result.summary} if result.verdict is Verdict.UNKNOWN else {}),
        "values": dict(result.values),
        "notes": list(result.notes),
        "traces": [vars(trace) | {"steps": [dict(step) for step in trace.steps]} for trace in result.traces],
        "tables": [vars(table) for table in result.tables],
        "replayed": result.replayed,
        "certified": result.certified,
        "saved": result.saved,
    }


def result_from_json(stored: Mapping[str, Any]) -> Result:
    return Result(
        stored["property"],
        Verdict(stored["verdict"]),
        Scope(stored["scope"]),
        stored["summary"],
        stored["bound"],
        stored["values"],
        tuple(stored["notes"]),
        tuple(map(_trace_from_json, stored["traces"])),
        stored.get("evidence", {}),
        tuple(Table(table["title"], table["columns"], table["rows"]) for table in stored["tables"]),
        certificate=stored.get("certificate", {}),
        model=stored["model"],
    )


def _trace_from_json(stored: Mapping[str, Any]) -> Trace:
    parent = stored.get("parent")
    return Trace(
        stored["name"],
        tuple(stored["steps"]),
        stored["loop"],
        stored.get("marked"),
        stored.get("note", ""),
        (parent[0], parent[1]) if parent else None,
        stored.get("layout", "table"),
        stored.get("first", 0),
        stored.get("headings", {}),
        stored.get("widths", {}),
    )


class JsonWriter:
    """Writes the one object piece by piece, so that a batch's results need not all be kept."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._separator = "\n"
        self._facts: dict[str, list[str]] = {}
        self._errors: list[dict[str, Any]] = []
        stream.write(f'{{"schema": {SCHEMA}, "results": [')

    def add(self, entry: Entry) -> None:
        if isinstance(entry, Heading):
            self._facts[entry.model] = list(entry.facts)
        elif isinstance(entry, Problem):
            self._errors.append(_problem_to_json(entry))
        else:
            self._stream.write(self._separator + json.dumps(result_to_json(entry)))
            self._separator = ",\n"

    def close(self, interrupted: bool = False) -> None:
        rest = json.dumps({"facts": self._facts, "errors": self._errors, "interrupted": interrupted})
        self._stream.write(f"\n], {rest[1:]}\n")
        self._stream.flush()


def _problem_to_json(problem: Problem) -> dict[str, Any]:
    if isinstance(problem.error, InputError):
        return {"model": problem.model, "kind": "input", **vars(problem.error)}
    return {"model": problem.model, "kind": "internal", "message": str(problem.error)}
