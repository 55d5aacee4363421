"""Counterexample files: the model's text, the options and the evidence, in one versioned JSON object.

Every later release must open these. `schemas/counterexample.json` describes them, and `tests/stored/` holds
files of each version.
"""

import base64
import hashlib
import json
import os
import re
from dataclasses import fields
from importlib.resources import files
from pathlib import Path
from typing import Any

from bmc.errors import InputError
from bmc.kinds import DECLARED, Options, kind_of
from bmc.output import atomic
from bmc.report.json import result_from_json, result_to_json
from bmc.request import Request
from bmc.result import Result
from bmc.source import MAX_BYTES, Inputs, Source

FORMAT, VERSION = "bmc-counterexample", 1
_MAX_BYTES = 8 * MAX_BYTES


def save(request: Request, result: Result, folder: str | os.PathLike[str]) -> str:
    """The name holds part of the digest, so that one run does not overwrite another's evidence."""
    defaults = request.kind.options()
    options = {
        entry.name: value
        for entry in fields(defaults)
        if DECLARED[entry.name].saved
        and (value := getattr(request.options, entry.name)) != getattr(defaults, entry.name)
    }
    stored = result_to_json(result) | {"evidence": dict(result.evidence)}
    document: dict[str, Any] = {
        "format": FORMAT,
        "version": VERSION,
        "command": request.command,
        "options": options,
        "result": {
            key: value for key, value in stored.items() if key not in ("seconds", "replayed", "saved")
        },
        "models": [_source_to_json(source) for source in request.inputs.models],
        "attached": {name: _source_to_json(source) for name, source in request.inputs.attached.items()},
    }
    # Through JSON first, so that the digest is of what will be read back.
    document = json.loads(json.dumps(document, default=os.fspath))
    document["digest"] = digest(document)
    words = (Path(request.inputs.models[0].name).stem, result.property)
    label = "-".join(re.sub(r"\W+", "-", word, flags=re.ASCII)[:40].strip("-") or "x" for word in words)
    path = Path(folder, f"{label}-{document['digest'][:8]}.json")
    with atomic(path) as stream:
        stream.write(json.dumps(document) + "\n")
    return str(path)


def load(path: str | os.PathLike[str]) -> tuple[Request, Result]:
    source = Source.load(path, _MAX_BYTES)
    try:
        document = json.loads(source.text)
    except json.JSONDecodeError as error:
        raise source.error(f"is not a counterexample file: {error.msg}", error.pos) from None
    except (RecursionError, ValueError):
        raise InputError("is not a counterexample file", source.name) from None
    _validate(document, source.name)
    try:
        models = tuple(map(_source_from_json, document["models"]))
        attached = {name: _source_from_json(stored) for name, stored in document["attached"].items()}
        kind = kind_of(models[0])
        options = Options(**document["options"]).of_kind(kind, document["command"])
    except (InputError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"is damaged: {error}", source.name) from None
    request = Request(kind, document["command"], Inputs(models, attached), options)
    return request, result_from_json(document["result"])


def digest(document: dict[str, Any]) -> str:
    """Covers what replay cannot recheck, such as the wording. Laying the file out anew does not change it."""
    content = {key: value for key, value in document.items() if key != "digest"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _validate(document: Any, name: str) -> None:
    import fastjsonschema

    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError("is not a counterexample file saved by bmc", name)
    if isinstance(version := document.get("version"), int) and version > VERSION:
        raise InputError(f"has format version {version}, which needs a later release of bmc", name)
    schema = json.loads(files("bmc").joinpath("schemas/counterexample.json").read_bytes())
    try:
        fastjsonschema.validate(schema, document)
    except fastjsonschema.JsonSchemaValueException as error:
        raise InputError(f"is damaged: {error.message.removeprefix('data.')}", name) from None
    if document["digest"] != digest(document):
        raise InputError("was changed after it was saved; to try another model, use --model or --set", name)


def _source_to_json(source: Source) -> dict[str, str]:
    try:
        return {"name": source.name, "text": source.data.decode()}
    except UnicodeDecodeError:
        return {"name": source.name, "base64": base64.b64encode(source.data).decode()}


def _source_from_json(stored: dict[str, str]) -> Source:
    data = stored["text"].encode() if "text" in stored else base64.b64decode(stored["base64"], validate=True)
    return Source(stored["name"], data)
