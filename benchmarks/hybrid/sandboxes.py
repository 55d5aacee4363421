"""Sandboxes: the time of a step in Python and in C, and default sandboxes for KeYmaera X's public models."""

import contextlib
import os
import subprocess
import tempfile
import time
from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path

import bmc
from benchmarks.hybrid.closed_loop import (
    C_FLAGS,
    State,
    Tally,
    compiled_step,
    drive,
    initial_states,
    python_step,
)
from benchmarks.measure import print_table
from bmc.engines.budget import Budget
from bmc.errors import InputError
from bmc.hybrid.model import Model
from bmc.hybrid.modelplex.derive import NotDerived
from bmc.hybrid.options import HybridOptions
from bmc.hybrid.proof.induction import prove
from bmc.hybrid.proof.prover import Prover
from bmc.hybrid.read import read
from bmc.hybrid.runtime import Sandbox
from bmc.hybrid.sandbox import emit_c, emit_python
from bmc.hybrid.sandbox.design import Design, design
from bmc.processes.workers import run_alone
from bmc.source import Inputs, Source
from encoders.hybrid.logic.syntax import Assign, loops, statements
from encoders.hybrid.modelplex.decision import moves

EXAMPLES = Path(__file__).parents[2] / "examples" / "hybrid"
ARCHIVE = os.environ.get("BMC_KYX_ARCHIVE")
"""A checkout of LS-Lab/KeYmaeraX-projects."""

_CYCLES = 10_000
_SECONDS = 60
_TIMER = """
#include <stdio.h>
#include <time.h>
#include "model.h"

static struct { model_parameters parameters; model_state state, proposal; } steps[COUNT];

int main(void)
{
    model_state action;
    if (fread(steps, sizeof steps, 1, stdin) != 1)
        return 1;
    clock_t start = clock();
    for (int turn = 0; turn < 100; turn++)
        for (int k = 0; k < COUNT; k++)
            model_sandbox_step(&steps[k].parameters, &steps[k].state, &steps[k].proposal, &action);
    printf("%g", (double)(clock() - start) / CLOCKS_PER_SEC / (100 * COUNT) * 1e6);
    return 0;
}
"""


def step_times(path: Path, folder: Path) -> list[object]:
    """Over the steps of a closed loop, some accepted and some overruled."""
    sandbox, steps = Sandbox(path), list[tuple[State, State]]()
    model = read(Inputs((Source.load(path),)), HybridOptions()).only()

    def recorded(state: State, proposal: State) -> tuple[State, bool]:
        steps.append((dict(state), proposal))
        action = sandbox.apply(state, proposal)
        return {name: float(value) for name, value in action.state.items()}, bool(action.proposal)

    tally = drive(model, recorded, initial_states(model), _CYCLES)
    start = time.process_time()
    for state, proposal in steps:
        sandbox.apply(state, proposal)
    in_python = (time.process_time() - start) / len(steps) * 1e6
    for name, text in bmc.emit(path, kind="sandbox", name="model").items():
        (folder / "model").with_suffix(Path(name).suffix).write_text(text)
    return [path.name, f"{tally.overruled / tally.cycles:.0%}", in_python, _time_in_c(model, steps, folder)]


def _time_in_c(model: Model, steps: Sequence[tuple[State, State]], folder: Path) -> float:
    (folder / "timer.c").write_text(_TIMER)
    build = ["gcc", *C_FLAGS, f"-DCOUNT={len(steps)}", "timer.c", "model.c", "-o", "timer", "-lm"]
    subprocess.run(build, cwd=folder, check=True)
    numbers = array("d")
    for state, proposal in steps:
        numbers.extend(state[name] for name in (*model.parameters, *model.state))
        numbers.extend(proposal.get(name, state[name]) for name in model.state)
    return float(
        subprocess.run([folder / "timer"], input=bytes(numbers), capture_output=True, check=True).stdout
    )


def control_loops(archive: Path) -> list[Model]:
    """The distinct models whose loop has both an assignment and an ODE."""
    found: dict[object, Model] = {}
    for path in sorted(archive.rglob("*.kyx")):
        with contextlib.suppress(InputError):
            for model in read(Inputs((Source.load(path),)), HybridOptions()).models:
                for loop in loops(model.program)[:1] if not model.stability else ():
                    if moves(loop) and any(isinstance(s, Assign) for s in statements(loop)):
                        found.setdefault((model.init, model.program, model.safe), model)
    return list(found.values())


def closed_loops(found: Design, folder: Path) -> list[Tally]:
    """In Python and in C."""
    starts, source = initial_states(found.model), Path(tempfile.mkdtemp(dir=folder)) / "model.c"
    source.write_text("".join(emit_c.c_files(found, (), "model")))
    steps = python_step(emit_python.python_file(found, ())), compiled_step(found.model, source)
    return [drive(found.model, step, starts, _CYCLES) for step in steps]


def _is_proved(model: Model, budget: Budget) -> bool:
    return prove(model, Prover(budget)).proved


def _designed(model: Model, budget: Budget) -> Design | None:
    try:
        return design(model, HybridOptions(kind="sandbox"), Prover(budget))
    except (InputError, NotDerived):
        return None


def archive_rows(archive: Path, folder: Path) -> Iterator[list[object]]:
    proved = [model for model in control_loops(archive) if run_alone(_is_proved, model, _SECONDS) is True]
    yield ["proved safe, with a controller and a plant", len(proved)]
    designs = [
        d for d in (run_alone(_designed, model, _SECONDS) for model in proved) if isinstance(d, Design)
    ]
    yield ["with a default sandbox", len(designs)]
    runs = [closed_loops(found, folder) for found in designs]
    for language, tallies in zip(("Python", "C"), zip(*runs, strict=True), strict=True):
        yield [f"{language}: safe for {_CYCLES:,} cycles", sum(not tally.unsafe for tally in tallies)]
        least = min(tally.accepted / tally.allowed for tally in tallies if tally.allowed)
        yield [f"{language}: least share accepted of what is allowed with room", f"{least:.2%}"]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        rows = (step_times(EXAMPLES / name, Path(folder)) for name in ("robot.kyx", "rover.kyx"))
        columns = ["model", "overruled", "Sandbox.apply, microseconds", "C, microseconds"]
        print_table("A sandbox's step, in CPU time", columns, rows)
        if ARCHIVE is None:
            print("\nBMC_KYX_ARCHIVE names no checkout of KeYmaeraX-projects; its table is skipped.")
        else:
            print_table("Default sandboxes", ["models", "count"], archive_rows(Path(ARCHIVE), Path(folder)))
