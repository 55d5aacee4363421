"""The whole product: start-up, every command on a usual and a tenfold input, and a batch of 1,000 files."""

import statistics
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import bmc as library
from benchmarks import product_models as models
from benchmarks.cluster import dask_cluster
from benchmarks.measure import BMC, bmc, measure, print_table
from bmc.kinds import DECLARED
from bmc.options import flag_of

EXAMPLE = Path(__file__).parents[1] / "examples" / "controller.m"
BATCH = 1000
REPEATS = 11


@dataclass(frozen=True)
class Job:
    command: str
    model: Path
    options: dict = field(default_factory=dict)

    def words(self):
        if self.command == "states":
            return [self.command, self.model, *self.options["properties"]]
        words = [self.command, self.model]
        for name, value in self.options.items():
            for each in value if isinstance(value, list) else [value]:
                words += [flag_of(name, DECLARED[name]), each]
        return words

    def call(self):
        return getattr(library, self.command)(self.model, **self.options)


def jobs(folder, scale):
    """(the input, the job) for every command of every kind."""

    def write(name, text):
        (path := folder / f"{scale}-{name}").write_text(text)
        return path

    def replay(job):
        results = library.check(job.model, **job.options, out=folder).results
        return Job("replay", Path(next(result.saved for result in results if result.saved)))

    def each(what, model, options, *commands):
        yield what, (check := Job("check", model, options))
        for command in commands:
            yield what, replay(check) if command == "replay" else Job(command, model, options)

    controller = write("c.m", models.controller(3 * scale))
    yield from each(f"controller, {3 * scale} states", controller, {}, "replay", "tune", "export", "emit")
    conveyor, what = write("c.smv", models.conveyor(4 * scale)), f"SMV, {4 * scale} stations"
    yield from each(what, conveyor, {}, "replay")
    yield what, Job("export", conveyor, {"index": 2})
    yield what, Job("states", conveyor, {"properties": ["EX s1.state = busy"]})
    pipeline, spec = write("p.smv", models.pipeline(4 * scale)), write("p.hq", models.NONINTERFERENCE)
    yield from each(f"HyperLTL, {8 * scale} registers", pipeline, {"spec": spec})
    plant, options = write("p.fsm", models.plant(500 * scale)), {"fault": ["f"]}
    yield from each(f"automaton, {500 * scale:,} states", plant, options, "replay", "export")
    tanks, what = write("t.kyx", models.tanks(scale)), f"hybrid, {scale} tank{'s' * (scale > 1)}"
    yield from each(what, tanks, {}, "monitor", "export", "emit")
    log = {"log": write("t.csv", models.tank_log(20_000 * scale))}
    yield f"hybrid, {20_000 * scale:,} rows", Job("monitor", write("one.kyx", models.tanks(1)), log)
    workshop = write("w.sm", models.workshop(4 * scale))
    what = f"CTMC, {4 * scale} machines"
    yield what, Job("check", workshop, {"properties": [f"P=? [ F<=30 broken > {2 * scale} ]"]})
    yield what, replay(Job("check", workshop, {"properties": ["P<=0 [ F<=30 broken > 2 ]"]}))


def timed(job):
    """Seconds for the whole command, its megabytes, and seconds for a second call of the library."""
    # Apart from the inputs, since an export can have the name of one.
    with tempfile.TemporaryDirectory() as folder:
        out = [] if job.command == "replay" else ["--out", folder]
        run = measure([*BMC, *job.words(), *out])
    if run.status not in (0, 1):
        return f"status {run.status}", "", ""
    job.call()
    start = time.perf_counter()
    job.call()
    return run.wall, round(run.megabytes), time.perf_counter() - start


def commands(folder):
    for (usual, small), (tenfold, large) in zip(jobs(folder, 1), jobs(folder, 10), strict=True):
        what = f"{usual}; {tenfold.partition(', ')[2]}"
        yield f"`{small.command}`", what, *timed(small), *timed(large)


def start_up(folder):
    cases = {
        "`import z3, pysmt, numpy, typer`": [
            sys.executable,
            "-c",
            "import z3, pysmt, numpy, typer",
        ],
        "`bmc --help`": [*BMC, "--help"],
        "`bmc check --bound 20 examples/controller.m`": [
            *BMC,
            "check",
            "--bound",
            20,
            EXAMPLE,
            "--out",
            folder,
        ],
    }
    rounds = [[measure(command) for command in cases.values()] for _ in range(REPEATS)]
    walls = [statistics.median(run.wall for run in runs) for runs in zip(*rounds, strict=True)]
    for name, wall in zip(cases, walls, strict=True):
        yield name, wall, wall / walls[0]


def batch(folder):
    paths = [folder / f"batch{k:04}.m" for k in range(BATCH)]
    for k, path in enumerate(paths):
        bits = (12, 16, 24, 32)[k // 8 % 4]
        path.write_text(models.controller(1 + k % 8, k, bits, limit=(0.1, 1e-3, 1e-5)[k % 3]))

    def row(name, files, *words):
        run = bmc("check", *files, *words)
        verdicts[name] = [(r["model"], r["property"], r["verdict"], r["scope"]) for r in run.results]
        tally = Counter(verdict for _, _, verdict, _ in verdicts[name])
        counts = ", ".join(f"{count:,} {verdict}" for verdict, count in sorted(tally.items()))
        return name, run.wall, round(run.megabytes), counts

    verdicts = {}
    yield row(f"{BATCH // 10} files", paths[: BATCH // 10])
    yield row(local := f"{BATCH:,} files (target: 120 s)", paths)
    with dask_cluster(folder) as (address, _):
        name, wall, _, counts = row(f"{BATCH:,} files, two Dask workers", paths, "--cluster", address)
    differing = len(set(verdicts[name]) - set(verdicts[local]))
    same = "the same verdicts, in the same order" if verdicts[name] == verdicts[local] else ""
    yield name, wall, "", same or f"{counts}; {differing} differ"


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        columns = ["command", f"s, median of {REPEATS}", "times the imports (target: 2.5)"]
        print_table("Start-up", columns, start_up(folder))
        columns = ["command", "usual input; tenfold", "s", "MB", "library s"]
        print_table("Every command", [*columns, *(f"tenfold {c}" for c in columns[2:])], commands(folder))
        print_table("A batch of controllers", ["batch", "s", "MB", "verdicts"], batch(folder))
