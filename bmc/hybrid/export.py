"""`bmc export`: the search for an unsafe run, as SMT-LIB."""

from bmc.hybrid.model import Archive
from bmc.hybrid.options import HybridOptions
from bmc.hybrid.proof.to_z3 import script
from encoders.hybrid.logic.formulas import both, either
from encoders.hybrid.logic.syntax import loops
from encoders.hybrid.programs.unrolling import Unrolling


def export(archive: Archive, options: HybridOptions) -> dict[str, str]:
    model = archive.only()
    unrolling = Unrolling(model.program, options.depth, genuine=False, at_most=True)
    failures = either(*(both(*path.facts) for path in unrolling.failures(model.init, model.safe)))
    runs = f"no run of up to {options.depth} iterations" if loops(model.program) else "no run"
    caveat = "\nAn ODE has no polynomial solution, so sat shows nothing." if unrolling.unsolved else ""
    return {".smt2": script([failures], f"unsat means that {runs} is unsafe.{caveat}")}
