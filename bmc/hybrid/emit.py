"""`bmc emit`: a proved monitor or sandbox as dependency-free Python or C99."""

from collections.abc import Sequence
from pathlib import Path

from bmc.engines.budget import Budget
from bmc.errors import InputError
from bmc.hybrid.check import facts
from bmc.hybrid.language.numbers import bounds
from bmc.hybrid.model import Archive, Model
from bmc.hybrid.modelplex.derive import Derived, NotDerived, derive, promises
from bmc.hybrid.modelplex.emit_c import c_files
from bmc.hybrid.modelplex.emit_python import python_file
from bmc.hybrid.modelplex.readings import acceptance, tracking
from bmc.hybrid.options import HybridOptions, refuse_unused
from bmc.hybrid.proof.prover import Prover
from bmc.hybrid.sandbox import emit_c as sandbox_c
from bmc.hybrid.sandbox import emit_python as sandbox_python
from bmc.hybrid.sandbox.design import design
from bmc.output import c_identifier
from bmc.result import Result
from encoders.hybrid.logic.text import formula_lines, formula_text, number_text


def emit(archive: Archive, options: HybridOptions, counterexample: Result | None) -> dict[str, str]:
    if counterexample is not None:
        raise InputError(
            "`bmc emit` writes a hybrid program's monitor: give it the model, not a counterexample"
        )
    if options.name is not None and options.language == "python":
        raise InputError("--name applies only to C: a Python module's names need no prefix")
    model = archive.only()
    refuse_unused(options, "emit")
    prefix = c_identifier(options.name or Path(model.source.name).stem)
    try:
        return (_sandbox if options.sandboxed else _monitor)(model, options, prefix)
    except NotDerived as reason:
        raise model.error(f"no monitor was derived: {reason}") from None


def _monitor(model: Model, options: HybridOptions, prefix: str) -> dict[str, str]:
    errors = bounds("--tolerance", options.tolerance, model.measured)
    derived = derive(model, options, Prover(Budget()))
    tolerance = ", ".join(f"{name} {number_text(error)}" for name, error in errors.items())
    summary, *notes = promises(derived, options)
    notes = [f"Proved {summary}.", *notes]
    notes.append(f"Each reading may be off by: {tolerance}" if errors else "Readings are taken to be exact.")
    remarks = _remarks(model, f"{options.kind} monitor", notes, derived)
    monitor = acceptance(model, derived.formula, errors)
    history = tracking(model, derived.with_unmeasured or derived.formula, errors)
    if options.language == "python":
        return {"_monitor.py": python_file(model, monitor, history, remarks)}
    header, code = c_files(model, monitor, history, remarks, prefix)
    return {"_monitor.h": header, "_monitor.c": f"{header}\n{code}"}


def _sandbox(model: Model, options: HybridOptions, prefix: str) -> dict[str, str]:
    found = design(model, options, Prover(Budget()))
    remarks = _remarks(
        model, "sandbox", [*found.notes, f"Its fallback is {found.fallback_text}"], found.derived
    )
    if options.language == "python":
        return {"_sandbox.py": sandbox_python.python_file(found, remarks)}
    header, code = sandbox_c.c_files(found, remarks, prefix)
    return {"_sandbox.h": header, "_sandbox.c": f"{header}\n{code}"}


def _remarks(model: Model, title: str, notes: Sequence[str], derived: Derived) -> list[str]:
    return [
        f"Written by bmc: the {title} of {Path(model.source.name).name}.",
        *facts(model),
        *notes,
        f"It checks the assumptions: {formula_text(model.assumptions)}",
        "",
        *formula_lines(derived.formula),
    ]
