"""How many proved entries of a folder of KeYmaera X archives `bmc` proves too.

    python -m benchmarks.hybrid.archive FOLDER [--match RE] [--seconds 10] [--unannotated] [--mutants]

An entry counts if it has a tactic that is meant to succeed, and is neither a game nor an exercise. A file
ending in `_v463` repeats another for an older KeYmaera X, and is left out. Each entry gets a process, which
reads it, proves it and has the certificate checked; time is that process's CPU seconds, after imports. An
entry with no proof is searched for a run that breaks it.

With `--mutants`, seeded mutants of each entry are simulated until one is unsafe, and that one must not be
proved.
"""

import argparse
import importlib
import itertools
import json
import multiprocessing
import random
import re
import resource
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.hybrid.mutants import mutants
from benchmarks.measure import print_table
from bmc.engines.budget import Budget, OutOfTime
from bmc.errors import InputError
from bmc.hybrid.certify import certify
from bmc.hybrid.check import plan
from bmc.hybrid.language.archive import entries_of
from bmc.hybrid.model import Archive, Model
from bmc.hybrid.options import HybridOptions
from bmc.hybrid.proof.counterexamples import Simulation
from bmc.hybrid.proof.prover import Prover
from bmc.hybrid.read import read
from bmc.source import Inputs, Source

Outcome = tuple[str, str]
"""A verdict, and a line about it."""

_MUTANTS = 3


@dataclass(frozen=True)
class Entry:
    file: str
    name: str
    source: Source

    def __str__(self) -> str:
        return f"{self.file}: {self.name}"

    def read(self) -> Archive:
        return read(Inputs((self.source,)), HybridOptions(entry=self.name or None))


def entries(folder: Path, annotated: bool = True) -> Iterator[Entry]:
    for path in sorted(folder.rglob("*.ky[xa]")):
        source = Source.load(path)
        source = source if annotated else Source.of(source.name, unannotated(source.text))
        try:
            found = [] if path.stem.endswith("_v463") else entries_of(source)
        except InputError:
            found = []
        ends = [*(entry.start for entry in found[1:]), len(source.text)]
        for entry, end in zip(found, ends, strict=False):
            text = re.sub(r"/\*.*?\*/", "", source.text[entry.start : end], flags=re.DOTALL)
            if re.search(r'\bTactic\s*"(?!Proof should fail)', text) and not re.search(
                r"\AExercise|_____|\^\s*@|[;}]\s*--", text
            ):
                yield Entry(str(path.relative_to(folder)), entry.name, source)


def unannotated(text: str) -> str:
    kept, *rest = re.split(r"@invariant\s*(?=\()", text)
    for piece in rest:
        depths = itertools.accumulate((sign == "(") - (sign == ")") for sign in piece)
        kept += piece[next((k for k, depth in enumerate(depths, 1) if not depth), 0) :]
    return kept


def attempted(archive: Archive, attempt: int, seconds: float) -> Outcome:
    """One of the attempts that `bmc check` races: 0 seeks a proof, and 1 a counterexample."""
    options, budget, outcomes = HybridOptions(), Budget().of_cpu(seconds), []
    for task in (task for task in plan(archive, options).tasks if not task.fault):
        try:
            result = task.attempts[min(attempt, len(task.attempts) - 1)].run(budget)
            if result.certificate and certify(archive, options, result, budget).reproduced is False:
                return "bad certificate", ""
        except OutOfTime:
            outcomes.append(("unknown", "out of time"))
        else:
            outcomes.append(("proved" if result.is_proof() else result.verdict.value, result.summary))
            if not result.is_final():
                outcomes[-1] = "unknown", "; ".join([result.summary, *result.notes])
    return max(outcomes, key=lambda outcome: ("proved", "unknown", "violated").index(outcome[0]))


def isolated(job: Callable[[], Outcome], seconds: float) -> tuple[str, str, float]:
    """In a process of its own, since a nonlinear query can ignore its time limit."""
    ours, theirs = multiprocessing.Pipe()

    def work() -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (int(seconds) + 1,) * 2)
        try:
            outcome = job()
        except InputError as error:
            outcome = "refused", error.message
        theirs.send((*outcome, time.process_time()))

    (process := multiprocessing.get_context("fork").Process(target=work)).start()
    theirs.close()
    try:
        found: tuple[str, str, float] = ours.recv()
    except EOFError:
        process.join()
        return ("crashed", "", 0.0) if process.exitcode == 1 else ("unknown", "out of time", seconds)
    process.join()
    return found


def judged(entry: Entry, seconds: float) -> dict[str, Any]:
    def run(attempt: int, limit: float) -> Outcome:
        return attempted(entry.read(), attempt, limit)

    verdict, why, spent = isolated(partial(run, 0, seconds), seconds)
    if verdict == "unknown":
        searched = isolated(partial(run, 1, seconds / 5), seconds / 5)
        verdict, why, spent = (verdict, why, spent) if searched[0] == "unknown" else searched
    verdict = "unknown" if verdict == "proved" and spent > seconds else verdict
    return {"entry": str(entry), "verdict": verdict, "seconds": round(spent, 2), "why": why[:400]}


def judged_mutant(entry: Entry, seconds: float) -> dict[str, Any]:
    def chosen(number: int) -> Model | None:
        found = [mutant for model in entry.read().models for mutant in mutants(model)]
        random.Random(str(entry)).shuffle(found)
        return found[number] if number < len(found) else None

    def simulated() -> Outcome:
        for number in range(_MUTANTS):
            if (mutant := chosen(number)) and Simulation(mutant, Prover(Budget())).counterexample(20, 0.2):
                return "unsafe", str(number)
        return "unknown", ""

    def proved(number: int) -> Outcome:
        mutant = chosen(number)
        assert mutant is not None
        return attempted(Archive((mutant,)), 0, seconds)

    verdict, why, spent = isolated(simulated, 2)
    if verdict == "unsafe":
        verdict, _, spent = isolated(partial(proved, int(why)), seconds)
        verdict = "unsafe mutant, " + ("not proved" if verdict == "unknown" else verdict.upper())
    elif verdict != "crashed":
        verdict = "no unsafe mutant"
    return {"entry": str(entry), "verdict": verdict, "seconds": round(spent, 2), "why": why}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--match", default="", help="only entries whose file or name has this pattern")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--results", type=Path, help="JSON lines to add to; entries in it are not run again")
    parser.add_argument("--unannotated", action="store_true", help="leave out every @invariant")
    parser.add_argument("--mutants", action="store_true")
    asked = parser.parse_args()
    for module in ("numerical.falsify", "proof.synthesis", "proof.lyapunov"):
        importlib.import_module(f"bmc.hybrid.{module}")  # Once, and not in every process.
    lines = asked.results.read_text().splitlines() if asked.results and asked.results.exists() else []
    known = {row["entry"]: row for row in map(json.loads, lines)}
    rows, judge = [], judged_mutant if asked.mutants else judged
    for entry in entries(asked.folder, not asked.unannotated):
        if re.search(asked.match, str(entry)):
            rows.append(row := known.get(str(entry)) or judge(entry, asked.seconds))
            if asked.results and str(entry) not in known:
                with asked.results.open("a") as stream:
                    print(json.dumps(row), file=stream)
    counts = Counter(row["verdict"] for row in rows)
    times = [row["seconds"] for row in rows if row["verdict"] == "proved"]
    print_table(
        f"{len(rows)} entries" + (f"; the median proof takes {statistics.median(times)} s" if times else ""),
        ["verdict", "entries", "%"],
        ([verdict, count, 100 * count / len(rows)] for verdict, count in counts.most_common()),
    )


if __name__ == "__main__":
    main()
