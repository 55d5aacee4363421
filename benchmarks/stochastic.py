"""The exact engine beside stormpy, sampling beside Ymer, rare events, and how often the statistics err."""

import math
import re
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

from benchmarks.measure import CORPUS, bmc, measure, print_table, read_table
from bmc.engines.budget import Budget
from bmc.source import Inputs, Source
from bmc.stochastic.check import plan, sampler_from
from bmc.stochastic.kernel.native import CompiledModel
from bmc.stochastic.options import StochasticOptions
from bmc.stochastic.read import read
from bmc.stochastic.sampling import batches, findings
from bmc.stochastic.sampling.decide import decide
from bmc.stochastic.sampling.sampler import Sampler

TMR = Path(__file__).parents[1] / "examples" / "tmr.sm"
LINKS = TMR.with_name("links.sm")
SECONDS_A_ROW = 0.3
PATIENCE = 300
STORM_CPU_SECONDS = 30

CHAINS = (
    ("ctmc/cluster.sm", "N=16", 'S=? [ "premium" ]'),
    ("ctmc/cluster.sm", "N=16", 'R{"time_not_min"}=? [ C<=1000 ]'),
    ("ctmc/embedded.sm", "MAX_COUNT=8", 'R{"up"}=? [ F "down" ]'),
    ("ctmc/embedded.sm", "MAX_COUNT=8", 'P=? [ F<=86400 "down" ]'),
    ("ctmc/fms.sm", "n=3", 'R{"productivity"}=? [ S ]'),
    ("ctmc/tandem.sm", "c=63", 'R{"customers"}=? [ S ]'),
    ("dtmc/brp.pm", "N=64,MAX=5", "P=? [ F s=5 ]"),
    ("ctmc/cluster.sm", "N=180", 'S=? [ "premium" ]'),
    ("ctmc/cluster.sm", "N=180", 'R{"percent_op"}=? [ I=10 ]'),
    ("ctmc/fms.sm", "n=7", 'R{"productivity"}=? [ C<=1 ]'),
    ("ctmc/kanban.sm", "t=5", 'R{"throughput"}=? [ S ]'),
    ("ctmc/mapk_cascade.sm", "N=6", 'R{"activated"}=? [ I=0.1 ]'),
    ("ctmc/tandem.sm", "c=720", "R=? [ I=0.2 ]"),
    ("dtmc/crowds.pm", "TotalRuns=5,CrowdSize=20", "P=? [ F observe0>1 ]"),
    ("dtmc/nand.pm", "N=40,K=1", "P=? [ F s=4 & z/N<0.1 ]"),
)

STORM = f"""
import resource, sys, stormpy
resource.setrlimit(resource.RLIMIT_CPU, ({STORM_CPU_SECONDS}, {STORM_CPU_SECONDS}))
path, constants, text = sys.argv[1:]
program = stormpy.parse_prism_program(path, prism_compatibility=True)
program, asked = stormpy.instantiate_constants(program, constants, stormpy.parse_properties(text, program))
model = stormpy.build_model(program, asked)
value = stormpy.model_checking(model, asked[0], only_initial_states=True)[model.initial_states[0]]
print(str(value).split()[0])
"""

# Unequal, so that a budget given to the wrong side shows.
ALPHA, BETA, DELTA = 0.03, 0.1, 0.05

# Every chance is at an edge of the region around 0.5. After tails a path takes longer, which would bias a
# test that took paths in the order in which they end.
COINS = """dtmc
const double p;
module coins
  first : [0..2];
  second : [0..2];
  wait : [0..20];
  [] first=0 -> p : (first'=1) + 1-p : (first'=2);
  [] first=1 & second=0 -> 0.55 : (second'=1) + 0.45 : (second'=2);
  [] first=2 & second=0 -> 0.45 : (second'=1) + 0.55 : (second'=2);
  [] second>0 & wait<20 -> (wait'=wait+1);
endmodule"""
HEADS, FEW_HEADS = "P>=0.5 [ F<=20 first=1 ]", "P<0.5 [ F<=20 first=1 ]"
NESTED = "P>=0.5 [ X P>=0.5 [ X second=1 ] ]"


@dataclass(frozen=True)
class EdgeCase:
    title: str
    property: str
    heads: float
    is_true: bool


EDGE_CASES = (
    EdgeCase("flat, true", HEADS, 0.55, True),
    EdgeCase("flat, false", HEADS, 0.45, False),
    EdgeCase("negated, true", FEW_HEADS, 0.45, True),
    EdgeCase("four conjuncts, true", " & ".join([HEADS] * 4), 0.55, True),
    EdgeCase("two conjuncts, false", f"{HEADS} & P>=0.5 [ X true ]", 0.45, False),
    EdgeCase("three disjuncts, false", " | ".join([HEADS] * 3), 0.45, False),
    EdgeCase("nested, true", NESTED, 0.55, True),
    EdgeCase("nested, false", NESTED, 0.45, False),
)


def wrong_verdicts(case: EdgeCase, runs: int, jobs: int = 1) -> int:
    """With more than one job, every batch after the first goes to a worker."""
    settings = {"p": case.heads}
    options = StochasticOptions(
        properties=case.property, settings=settings, alpha=ALPHA, beta=BETA, delta=DELTA, jobs=jobs
    )
    study = read(Inputs((Source.of("coins.pm", COINS),)), options)
    system, wrong = CompiledModel(study.model, options.max_steps), 0
    with mock.patch.object(batches, "SECONDS_ALONE", 0):
        for seeded in (replace(options, seed=seed) for seed in range(runs)):
            recipe = partial(sampler_from, study.inputs, seeded, 0)
            result = decide(Sampler(system, study.properties[0], seeded), recipe, Budget())
            wrong += result.verdict != ("holds" if case.is_true else "violated")
    return wrong


def error_rates() -> Iterator[list[object]]:
    # A single test comes closest to its bound, so it takes the most runs to tell the two apart.
    alone = [(case, 10_000 if case.property == HEADS else 2000, 1) for case in EDGE_CASES]
    for case, runs, jobs in [*alone, (EDGE_CASES[1], 2000, 2)]:
        rate = wrong_verdicts(case, runs, jobs) / runs
        share = f"{rate:.4f} ± {math.sqrt(rate * (1 - rate) / runs):.4f}"
        yield [case.title, jobs, runs, share, f"alpha {ALPHA}" if case.is_true else f"beta {BETA}"]


@dataclass(frozen=True)
class Estimate:
    title: str
    property: str
    relative_error: float | None = None
    delta: float | None = None


QUEUES = """ctmc module m a : [0..12]; b : [0..12]; broken : bool;
[] a<12 -> 1 : (a'=a+1);
[] a>0 & b<12 -> 3 : (a'=a-1) & (b'=b+1);
[] b>0 -> 4 : (b'=b-1);
[] a+b>=9 -> 0.1 : (broken'=true);
endmodule
rewards a>=3 : a; [] true : 0.01; endrewards"""
ESTIMATES = (
    Estimate("near a half", "P=? [ F<=3 a=2 ]", delta=0.02),
    Estimate("stopped early", "P=? [ F<=3 a=4 ]", delta=0.02),
    Estimate("a relative error", "P=? [ F<=3 a=4 ]", relative_error=0.3),
    Estimate("a skewed reward", "R=? [ C<=2 ]", relative_error=0.3),
    Estimate("splitting, within a time", "P=? [ F<=4 a=12 ]", relative_error=0.3),
    Estimate("splitting, through a guard", "P=? [ F<=2 broken ]", relative_error=0.3),
    Estimate("splitting, against the clock", "P=? [ F<=0.5 a=7 ]", relative_error=0.3),
)


def missed_intervals(case: Estimate, runs: int) -> int:
    """Against the exact engine's value."""
    options = StochasticOptions(
        properties=case.property, alpha=ALPHA, delta=case.delta, relative_error=case.relative_error, jobs=1
    )
    study = read(Inputs((Source.of("queues.sm", QUEUES),)), options)
    value = float(plan(study, options).tasks[0].attempts[0].run(Budget()).values["estimate"])
    system, missed = CompiledModel(study.model, options.max_steps), 0
    for seeded in (replace(options, seed=seed) for seed in range(runs)):
        recipe = partial(sampler_from, study.inputs, seeded, 0)
        with mock.patch.object(findings, "with_sample_path", lambda result, *_: result):
            result = decide(Sampler(system, study.properties[0], seeded), recipe, Budget())
        assert ("splitting" in result.summary) == ("splitting" in case.title), result.summary
        missed += not float(result.values["low"]) <= value <= float(result.values["high"])
    return missed


def beside_storm(chains: Iterable[tuple[str, str, str]] = CHAINS) -> Iterator[list[object]]:
    for name, constants, property in chains:
        model = CORPUS / "csl" / name
        ours = bmc("check", model, "--set", constants, "--property", property, "--timeout", PATIENCE)
        theirs = measure([sys.executable, "-c", STORM, model, constants, property], PATIENCE, quiet=True)
        values = ours.results[0]["values"]
        row = [f"{name} {constants}", f"`{property}`", f"{int(values.get('states', 0)):,}"]
        if theirs.status != 0:
            yield [
                *row,
                ours.wall,
                ours.cpu,
                ours.megabytes,
                f"stopped at {theirs.cpu:.0f}",
                "",
                "",
            ]
            continue
        differs = abs(float(theirs.output.split()[-1]) / float(values["estimate"]) - 1)
        yield [*row, ours.wall, ours.cpu, ours.megabytes, theirs.cpu, theirs.cpu / ours.cpu, f"{differs:.0e}"]


def rare_events() -> Iterator[list[object]]:
    for path in ('F<=10 "overflow"', "F<=30 q1+q2+q3>=25", "F<=30 q2=20"):
        run = bmc("check", LINKS, "--property", f"P=? [ {path} ]", "--relative-error", 0.1)
        yield [f"`{path}`", run.results[0]["summary"], run.wall, run.cpu]


def our_rate(model: Path, constants: str, path: str) -> float:
    """In this process, after a first estimate has compiled the model."""
    settings = dict(pair.split("=") for pair in constants.split(",") if pair)
    options = StochasticOptions(properties=f"P=? [ {path} ]", settings=settings, delta=0.1, jobs=1)
    recipe = partial(sampler_from, Inputs((Source.load(model),)), options, 0)
    sampler = recipe()
    decide(sampler, recipe, Budget())
    start, paths = time.process_time(), 0
    for drawn in batches.batches(sampler, recipe, 0, 0, Budget()):
        paths += len(drawn.batch.outcomes)
        if time.process_time() - start > SECONDS_A_ROW:
            break
    return paths / (time.process_time() - start)


def ymer_rate(model: Path, constants: str, path: str, paths: int, folder: Path) -> float:
    # Ymer has no G; the dual F follows the same paths.
    (folder / "row.csl").write_text("P>=0.5 [ {} ]".format(re.sub(r"^G(\S+) (.*)", r"F\1 !(\2)", path)))
    words = [*(["--const", constants] if constants else []), model, folder / "row.csl"]
    idle, busy = (measure(["ymer", "-N", count, *words]) for count in (1, paths + 1))
    if busy.status != 0:
        raise RuntimeError(f"Ymer failed on {model}: {busy.output}")
    return paths / (busy.cpu - idle.cpu)


def speeds(folder: Path) -> Iterator[list[object]]:
    rows = read_table(CORPUS / "csl" / "expected.tsv")
    ratios = []
    for row in (row for row in rows if row["peer"] == "ymer"):
        path = row["property"].split("[", 1)[1].removesuffix("]").strip()
        case = CORPUS / "csl" / row["file"], row["constants"], path
        ours, theirs = our_rate(*case), float(row["peer_paths_per_cpu_s"])
        if shutil.which("ymer"):
            theirs = ymer_rate(*case, math.ceil(theirs * SECONDS_A_ROW), folder)
        ratios.append(ours / theirs)
        yield [
            f"{row['file']} {row['constants']}",
            "`{}`".format(path.replace("|", r"\|")),
            ours,
            theirs,
            ratios[-1],
        ]
    yield ["geometric mean", "", "", "", statistics.geometric_mean(ratios)]
    yield ["least", "", "", "", min(ratios)]


def ring(stations: int) -> str:
    first = f"""ctmc module m0 x0 : [0..5] init 2;
    [a0] x0>0 -> 1.5*x0 : (x0'=x0-1); [a{stations - 1}] x0<5 -> 1 : (x0'=x0+1);
    [] x0<5 -> 0.1 : (x0'=x0+1); [] x0>0 -> 0.1 : (x0'=x0-1); endmodule """
    copy = "module m{0} = m0 [x0=x{0}, a0=a{0}, a{1}=a{2}] endmodule\n"
    return first + "".join(copy.format(i, stations - 1, i - 1) for i in range(1, stations))


def commands(folder: Path) -> Iterator[list[object]]:
    def row(title: str, *words: object, repeats: int = 1) -> list[object]:
        run = min(
            (bmc("check", *words, "--engine", "sampling") for _ in range(repeats)), key=lambda run: run.wall
        )
        return [title, f"{int(run.results[0]['values']['samples']):,}", run.wall, run.cpu, run.megabytes]

    yield row("an easy test on tmr.sm", TMR, "--property", "P>=0.1 [ up U<=120 down ]", repeats=5)
    for stations in (10, 100, 300):
        (folder / "ring.sm").write_text(ring(stations))
        yield row(
            f"an easy test, ring of {stations}", folder / "ring.sm", "--property", "P<0.5 [ F<=1 x0=5 ]"
        )
    estimate = TMR, "--property", "P=? [ F<=120 down ]", "--delta"
    yield row("a short estimate, one core", *estimate, 0.001, "--jobs", 1)
    yield (one := row("a long estimate, one core", *estimate, 0.00012, "--jobs", 1))
    yield (two := row("a long estimate, two cores", *estimate, 0.00012, "--jobs", 2))
    yield ["speed-up on two cores", "", one[2] / two[2], "", ""]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        if (CORPUS / "csl").is_dir():
            if find_spec("stormpy"):
                columns = [
                    "model",
                    "property",
                    "states",
                    "s",
                    "CPU s",
                    "MB",
                    "stormpy CPU s",
                    "ratio",
                    "values differ by",
                ]
                print_table("The exact engine, whole command against whole script", columns, beside_storm())
            peer = "Ymer, run here" if shutil.which("ymer") else "Ymer, recorded on another machine"
            columns = ["model", "path formula", "bmc", peer, "ratio"]
            print_table("Paths per CPU second, without start-up", columns, speeds(Path(name)))
        else:
            print(f"\nNo corpus at {CORPUS}: the comparisons with stormpy and Ymer are skipped.")
        print_table("Whole commands", ["run", "paths", "seconds", "CPU seconds", "MB"], commands(Path(name)))
    columns = ["property", "jobs", "runs", "wrong verdicts ± standard error", "bound"]
    print_table("Errors at the edge of the indifference region", columns, error_rates())
    print_table("Rare events in links.sm", ["path formula", "result", "s", "CPU s"], rare_events())
    sized = [(case, 1000 if "splitting" in case.title else 2000) for case in ESTIMATES]
    missed = ([case.title, runs, missed_intervals(case, runs)] for case, runs in sized)
    print_table(f"Intervals that miss, with alpha {ALPHA}", ["estimate", "seeds", "missed"], missed)


if __name__ == "__main__":
    main()
