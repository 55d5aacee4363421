"""`bmc export`: the search for an unsafe run, as SMT-LIB."""

import z3

from bmc.hybrid.model import Archive
from bmc.hybrid.options import HybridOptions
from bmc.hybrid.proof.to_z3 import Translation
from encoders.hybrid.logic.formulas import both, either
from encoders.hybrid.logic.syntax import loops
from encoders.hybrid.programs.unrolling import Unrolling


def export(archive: Archive, options: HybridOptions) -> dict[str, str]:
    model = archive.only()
    unrolling = Unrolling(model.program, options.depth, genuine=False, at_most=True)
    solver = z3.Solver()
    solver.add(
        Translation(linear=False)(
            [either(*(both(*p.facts) for p in unrolling.failures(model.init, model.safe)))]
        )
    )
    runs = f"no run of up to {options.depth} iterations" if loops(model.program) else "no run"
    caveat = "; An ODE has no polynomial solution, so sat shows nothing.\n" if unrolling.unsolved else ""
    header = f"; unsat means that {runs} is unsafe.\n{caveat}(set-logic QF_NRA)\n"
    return {".smt2": f"{header}{solver.sexpr()}(check-sat)\n"}
