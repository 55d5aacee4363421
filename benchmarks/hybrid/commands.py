"""Hybrid programs: deciding safety, deriving monitors, and running over long logs beside RTAMT."""

import importlib.util
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.hybrid import sandboxes
from benchmarks.measure import CORPUS, Measure, bmc, measure, print_table, read_table
from bmc.engines.budget import Budget
from bmc.engines.solvers.smt import Outcome
from bmc.hybrid.modelplex.derive import derive
from bmc.hybrid.options import HybridOptions
from bmc.hybrid.proof.prover import Prover
from bmc.hybrid.read import read
from bmc.source import Inputs, Source
from encoders.hybrid.logic.formulas import atoms, guarded, negation
from encoders.hybrid.logic.syntax import Formula
from encoders.hybrid.logic.terms import subterms

ROBOT = Path(__file__).parents[2] / "examples" / "hybrid" / "robot.kyx"
FOLDER = CORPUS / "modelplex"

# The robot's model monitor, read and evaluated offline. RTAMT's verdicts, in floats, are not used.
RTAMT = """
import csv, sys, rtamt
with open(sys.argv[1]) as stream:
    header, *rows = csv.reader(stream)
columns = {name: list(map(float, column)) for name, column in zip(header, zip(*rows))}
data = {"p" + name: columns[name][:-1] for name in ("wall", "A", "B", "cycle", "x", "v")}
data |= {"q" + name: columns[name][1:] for name in "xvat"}
spec = rtamt.StlDiscreteTimeOfflineSpecification()
for name in data:
    spec.declare_var(name, "float")
spec.spec = '''
  (((((px + (pv * pcycle)) + ((pA / 2) * (pcycle * pcycle)))
       + (((pv + (pA * pcycle)) * (pv + (pA * pcycle))) / (2 * pB)) <= pwall)
     and ((0 - pB) <= qa) and (qa <= pA))
    or ((pv == 0) and (qa == 0)) or (qa == (0 - pB)))
  and (pv >= 0) and (qt >= 0) and (qx == ((px + (pv * qt)) + ((qa / 2) * (qt * qt))))
  and (qv == (pv + (qa * qt))) and (qv >= 0) and (qt <= pcycle)'''
spec.parse()
print(min(margin for _, margin in spec.evaluate({"time": list(range(len(rows) - 1)), **data})))
"""


def write_log(path: Path, rows: int, noise: float = 0.0) -> None:
    """The robot speeds up and brakes by turns. Without noise every cell is an exact, short decimal."""
    chance = np.random.default_rng(1)
    with path.open("w") as stream:
        stream.write("wall,A,B,cycle,x,v,a,t\n100000000,2,2,0.5,0,0,0,0\n")
        position = 0
        for _ in range(rows // 100_000):
            tenths = np.repeat(chance.integers(1, 6, 50_000), 2)
            a = np.tile([2, -2], 50_000)
            v = np.cumsum(a * tenths)
            x = position + np.cumsum((v - a * tenths) * tenths + a * tenths**2 // 2)
            position = x[-1]
            columns = [x / 100, v / 10, a, tenths / 10]
            if noise:
                columns = [column + chance.uniform(-noise, noise, len(column)) for column in columns]
            cells = zip(*(column.tolist() for column in columns), strict=True)
            stream.writelines(f"100000000,2,2,0.5,{x},{v},{a},{t}\n" for x, v, a, t in cells)


def best(run: Callable[[], Measure], repeats: int) -> Measure:
    found = min((run() for _ in range(repeats)), key=lambda found: found.wall)
    if found.status != 0:
        raise RuntimeError(f"a run over a conforming log failed: {found.output}")
    return found


def logs(folder: Path) -> Iterator[list[object]]:
    def ours(path: Path, noise: float, repeats: int) -> Measure:
        tolerance = ["--tolerance", 2 * noise] if noise else []
        return best(partial(bmc, "monitor", ROBOT, "--log", path, "--timeout", 600, *tolerance), repeats)

    path, has_peer = folder / "run.csv", importlib.util.find_spec("rtamt") is not None
    for rows, noise, repeats in (
        (100_000, 0.0, 3),
        (100_000, 1e-6, 3),
        (1_000_000, 1e-6, 1),
        (10_000_000, 1e-6, 0),
    ):
        write_log(path, rows, noise)
        run, compared = (
            ours(path, noise, 2 * repeats + 1),
            list[object](["" if has_peer else "not installed", "", "", ""]),
        )
        if has_peer and repeats:
            peer = best(partial(measure, [sys.executable, "-c", RTAMT, path]), repeats)
            compared = [peer.wall, peer.cpu, peer.wall / run.wall, peer.cpu / run.cpu]
        title = f"{rows:,} rows, {'17 digits, --tolerance' if noise else 'exact decimals'}"
        yield [title, run.wall, run.cpu, run.megabytes, *compared]


def size(formula: Formula) -> str:
    """Its comparisons, and the names, numbers and operators in them."""
    found = list(atoms(formula))
    return f"{len(found)} / {sum(1 for a in found for side in (a.left, a.right) for _ in subterms(side))}"


def recorded_monitors() -> Iterator[list[object]]:
    for row in read_table(FOLDER / "monitors.tsv"):
        options = HybridOptions(kind=row["kind"], candidate=row["monitor"])
        model = read(Inputs((Source.load(FOLDER / row["file"]),)), options).only()
        prover = Prover(Budget(60))
        ours, theirs = derive(model, options, prover).formula, model.candidate
        assert theirs is not None
        equivalent = all(
            prover.settle([model.assumptions, guarded(one), negation(guarded(other))]).outcome
            is Outcome.UNSAT
            for one, other in ((ours, theirs), (theirs, ours))
        )
        yield [row["file"], row["kind"], "yes" if equivalent else "NO", size(ours), size(theirs)]


def corpus() -> Iterator[list[object]]:
    rows = read_table(FOLDER / "expected.tsv")
    polynomial = [row for row in rows if row["ode"] == "polynomial"]
    for title, words, chosen in (
        ("check", ["check"], rows),
        ("monitor --kind controller", ["monitor", "--kind", "controller"], polynomial),
        ("monitor --kind model", ["monitor", "--kind", "model"], polynomial),
        ("monitor --kind prediction", ["monitor", "--kind", "prediction"], polynomial),
    ):
        runs = [
            bmc(*words, FOLDER / r["file"], *(["--entry", r["entry"]] if r["entry"] else [])) for r in chosen
        ]
        decided = sum(run.status in (0, 1) and run.results[0]["scope"] == "unbounded" for run in runs)
        walls = sorted(run.wall for run in runs)
        slowest = max(zip(runs, chosen, strict=True), key=lambda pair: pair[0].wall)[1]
        yield [
            title,
            f"{decided} of {len(runs)}",
            sum(run.status == 2 for run in runs),
            walls[len(walls) // 2],
            walls[-1],
            slowest["entry"] or slowest["file"],
        ]


def main() -> None:
    if FOLDER.exists():
        columns = ["command", "decided", "refused", "median s", "slowest s", "slowest model"]
        print_table("Hybrid programs of the corpus (monitors: those with polynomial ODEs)", columns, corpus())
        columns = ["model", "kind", "equivalent, by z3", "bmc", "KeYmaera X"]
        title = "Monitors beside those that KeYmaera X's tests record (size: comparisons / symbols)"
        print_table(title, columns, recorded_monitors())
    else:
        print(f"\nNo corpus at {FOLDER}; its table is skipped.")
    with tempfile.TemporaryDirectory() as folder:
        columns = ["log", "s", "CPU s", "MB", "RTAMT s", "RTAMT CPU s", "times faster", "by CPU s"]
        title = "A model monitor over a log: whole commands, of which bmc's derives and proves the monitor"
        print_table(title, columns, logs(Path(folder)))
    sandboxes.main()


if __name__ == "__main__":
    main()
