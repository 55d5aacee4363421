"""Counterexample and certificate files: the model's text, the options and the evidence, as versioned JSON.

Every later release must open these. `schemas/` describes them, and `tests/stored/` holds files of each
version.
"""

import base64
import hashlib
import json
import os
import re
from collections.abc import Sequence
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

COUNTEREXAMPLE, CERTIFICATE = "bmc-counterexample", "bmc-certificate"
VERSIONS = {COUNTEREXAMPLE: 2, CERTIFICATE: 1}
_MAX_BYTES = 8 * MAX_BYTES


def save_counterexample(request: Request, result: Result, folder: str | os.PathLike[str]) -> str:
    """The name holds part of the digest, so that one run does not overwrite another's evidence."""
    document = _document(COUNTEREXAMPLE, request, result=_stored(result))
    words = (Path(request.inputs.models[0].name).stem, result.property)
    label = "-".join(re.sub(r"\W+", "-", word, flags=re.ASCII)[:40].strip("-") or "x" for word in words)
    return _write(document, Path(folder, f"{label}-{document['digest'][:8]}.json"))


def save_certificate(request: Request, proofs: Sequence[Result], path: str | os.PathLike[str]) -> str:
    results = [_stored(proof) | {"certificate": dict(proof.certificate)} for proof in proofs]
    return _write(_document(CERTIFICATE, request, results=results), path)


def _stored(result: Result) -> dict[str, Any]:
    passing = ("seconds", "replayed", "certified", "saved")
    stored = {key: value for key, value in result_to_json(result).items() if key not in passing}
    return stored | {"evidence": dict(result.evidence)}


def _document(format: str, request: Request, **content: object) -> dict[str, Any]:
    defaults = request.kind.options()
    options = {
        entry.name: value
        for entry in fields(defaults)
        if DECLARED[entry.name].saved
        and (value := getattr(request.options, entry.name)) != getattr(defaults, entry.name)
    }
    document: dict[str, Any] = {
        "format": format,
        "version": VERSIONS[format],
        "command": request.command,
        "options": options,
        **content,
        "models": [_source_to_json(source) for source in request.inputs.models],
        "attached": {name: _source_to_json(source) for name, source in request.inputs.attached.items()},
    }
    # Through JSON first, so that the digest is of what will be read back.
    written = json.loads(json.dumps(document, default=os.fspath))
    return {**written, "digest": digest(written)}


def _write(document: dict[str, Any], path: str | os.PathLike[str]) -> str:
    with atomic(path) as stream:
        stream.write(json.dumps(document) + "\n")
    return str(path)


def load(path: str | os.PathLike[str]) -> tuple[Request, list[Result]]:
    """A counterexample has one result. A certificate has one for each proof, with its `certificate`."""
    source = Source.load(path, _MAX_BYTES)
    try:
        document = json.loads(source.text)
    except json.JSONDecodeError as error:
        raise source.error(f"is not a counterexample or a certificate: {error.msg}", error.pos) from None
    except (RecursionError, ValueError):
        raise InputError("is not a counterexample or a certificate", source.name) from None
    _validate(document, source.name)
    try:
        models = tuple(map(_source_from_json, document["models"]))
        attached = {name: _source_from_json(stored) for name, stored in document["attached"].items()}
        kind = kind_of(models[0])
        options = Options(**document["options"]).of_kind(kind, document["command"])
    except (InputError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"is damaged: {error}", source.name) from None
    from_first_release = (document["format"], document["version"]) == (COUNTEREXAMPLE, 1)
    request = Request(kind, document["command"], Inputs(models, attached, from_first_release), options)
    stored = document["results"] if document["format"] == CERTIFICATE else [document["result"]]
    return request, list(map(result_from_json, stored))


def digest(document: dict[str, Any]) -> str:
    """Covers what replay cannot recheck, such as the wording. Laying the file out anew does not change it."""
    content = {key: value for key, value in document.items() if key != "digest"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _validate(document: Any, name: str) -> None:
    import fastjsonschema

    if not isinstance(document, dict) or (format := str(document.get("format"))) not in VERSIONS:
        raise InputError("is not a counterexample or a certificate saved by bmc", name)
    if isinstance(version := document.get("version"), int) and version > VERSIONS[format]:
        raise InputError(f"has format version {version}, which needs a later release of bmc", name)
    try:
        # One schema refers to the other by its bare name, which has no URI scheme.
        fastjsonschema.validate(_schema(f"{format.removeprefix('bmc-')}.json"), document, {"": _schema})
    except fastjsonschema.JsonSchemaValueException as error:
        raise InputError(f"is damaged: {error.message.removeprefix('data.')}", name) from None
    if document["digest"] != digest(document):
        raise InputError("was changed after it was saved; to try another model, use --model or --set", name)


def _schema(name: str) -> Any:
    return json.loads(files("bmc").joinpath("schemas", name).read_bytes())


def _source_to_json(source: Source) -> dict[str, str]:
    try:
        return {"name": source.name, "text": source.data.decode()}
    except UnicodeDecodeError:
        return {"name": source.name, "base64": base64.b64encode(source.data).decode()}


def _source_from_json(stored: dict[str, str]) -> Source:
    data = stored["text"].encode() if "text" in stored else base64.b64decode(stored["base64"], validate=True)
    return Source(stored["name"], data)
