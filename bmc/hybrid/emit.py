"""`bmc emit`: a proved monitor as dependency-free Python or C99."""

from pathlib import Path

from bmc.engines.budget import Budget
from bmc.errors import InputError
from bmc.hybrid.check import facts
from bmc.hybrid.language.numbers import bounds
from bmc.hybrid.model import Archive
from bmc.hybrid.modelplex.derive import NotDerived, derive, promises
from bmc.hybrid.modelplex.emit_c import c_files
from bmc.hybrid.modelplex.emit_python import python_file
from bmc.hybrid.modelplex.readings import acceptance
from bmc.hybrid.options import HybridOptions, refuse_unused
from bmc.hybrid.proof.prover import Prover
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
    errors = bounds("--tolerance", options.tolerance, model.state)
    try:
        derived = derive(model, options, Prover(Budget()))
    except NotDerived as reason:
        raise model.error(f"no monitor was derived: {reason}") from None
    path = Path(model.source.name)
    tolerance = ", ".join(f"{name} {number_text(error)}" for name, error in errors.items())
    summary, *notes = promises(derived, options)
    remarks = [
        f"Written by bmc: the {options.kind} monitor of {path.name}.",
        *facts(model),
        f"Proved {summary}.",
        *notes,
        f"It checks the assumptions: {formula_text(model.assumptions)}",
        f"Each reading may be off by: {tolerance}" if errors else "Readings are taken to be exact.",
        "",
        *formula_lines(derived.formula),
    ]
    monitor = acceptance(model, derived.formula, errors)
    if options.language == "python":
        return {"_monitor.py": python_file(model, monitor, remarks)}
    prefix = c_identifier(options.name or path.stem)
    header, code = c_files(model, monitor, remarks, prefix)
    return {"_monitor.h": header, "_monitor.c": f"{header}\n{code}"}
