"""Firmware in C and C++: the corpus's cases, beside ESBMC and Frama-C's Eva where they are on PATH.

The peers get a `main` that calls the step for ever with any inputs in range, and every check of theirs that
matches `overflow`. Neither measures an error, so they are compared on `overflow` and `assertion` alone.
"""

import re
import shlex
import shutil
import statistics
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.measure import CORPUS, bmc, measure, print_table, read_table
from bmc.controller.firmware import gather, read
from bmc.controller.firmware.options import FirmwareOptions
from bmc.controller.firmware.program.caller import Caller
from bmc.source import Inputs, Source

FOLDER = CORPUS / "firmware"
PEER_SECONDS = 10
_OUTCOMES = ("right", "wrong", "undecided")


def harness(path, options, draw):
    """`draw` gives a statement that sets `u` to any value of a type in a range."""
    span = re.search(r"input_range=(\[.*?\])", options)
    chosen = FirmwareOptions(target=_target(options), settings={"input_range": span[1]} if span else {})
    graph = read.read(gather.gather(Inputs((Source.load(path),)), chosen), chosen).graph
    lines, arguments = [], []
    for index, (entry, kind) in enumerate(graph.inputs.values()):
        ends = (repr(float(x)) if kind.kind == "float" else f"{x}LL" for x in (entry.least, entry.most))
        lines.append(draw(Caller(graph).c_type(kind), f"u{index}", *ends))
        arguments.append(f"u{index}")
    loop = f"for (;;) {{ {' '.join(lines)} step({', '.join(arguments)}); }}"
    init = "init();" * bool(graph.setup.inits)
    return f'#include "{path}"\n#include <stdint.h>\nint main(void) {{ {init} {loop} }}\n'


def _target(options):
    return "avr" if "--target avr" in options else None


def eva(path, options, scratch):
    """An alarm is no counterexample, so on a faulty case it counts as right only by courtesy."""

    def draw(kind, name, low, high):
        function = {"float": "float", "double": "double"}.get(kind, "long_long")
        return f"{kind} {name} = Frama_C_{function}_interval({low}, {high});"

    if path.suffix != ".c":
        return None
    (main := scratch / "eva.c").write_text("#include <__fc_builtin.h>\n" + harness(path, options, draw))
    machine = "x86_16" if _target(options) else "x86_32"
    flags = [
        "-eva",
        "-eva-precision",
        3,
        "-machdep",
        machine,
        "-warn-signed-downcast",
        "-no-warn-left-shift-negative",
    ]
    run = measure(["frama-c", *flags, main], quiet=True, cpu_limit=PEER_SECONDS)
    if run.status != 0:
        return None
    is_clean = " 0 alarms generated" in run.output and not re.search(r"status (unknown|invalid)", run.output)
    return "proved" if is_clean else "violated"


def esbmc(path, options, scratch):
    def draw(kind, name, low, high):
        return f"{kind} {name}; __ESBMC_assume({low} <= {name} && {name} <= {high});"

    (main := scratch / f"esbmc{path.suffix}").write_text(harness(path, options, draw))
    flags = ["--k-induction", "--overflow-check", "--nan-check", "--16" if _target(options) else "--32"]
    run = measure(["sh", "-c", '"$@" 2>&1', "sh", "esbmc", main, *flags], cpu_limit=PEER_SECONDS)
    found = re.search(r"VERIFICATION (SUCCESSFUL|FAILED)", run.output)
    return found and {"SUCCESSFUL": "proved", "FAILED": "violated"}[found[1]]


def ours(row):
    run = bmc("check", FOLDER / row["file"], *shlex.split(row["options"]))
    verdict = "proved" if run.is_proof else run.results[0]["verdict"]
    return run, verdict if verdict in ("proved", "violated") else None


def tally(tool, rows, verdicts, gives_inputs):
    counts = Counter(
        (
            row["expected"],
            "undecided" if verdict is None else "right" if verdict == row["expected"] else "wrong",
        )
        for row, verdict in zip(rows, verdicts, strict=True)
    )
    cells = [counts[expected, outcome] for expected in ("proved", "violated") for outcome in _OUTCOMES]
    return tool, *cells, counts["proved", "right"] + counts["violated", "right"] * gives_inputs


def main():
    if not FOLDER.is_dir():
        print(f"\nThe firmware benchmark needs the corpus at {FOLDER}; set BMC_CORPUS.")
        return
    rows = read_table(FOLDER / "expected.tsv")
    runs, verdicts = zip(*map(ours, rows), strict=True)
    seconds, right = (
        [run.cpu for run in runs],
        sum(row["expected"] == v for row, v in zip(rows, verdicts, strict=True)),
    )
    print_table(
        "Firmware (target: a median of 2 s, none over 10 s, 500 MB)",
        ["cases", "right", "CPU s, median", "most", "MB"],
        [(len(rows), right, statistics.median(seconds), max(seconds), round(max(r.megabytes for r in runs)))],
    )
    shared, verdicts = zip(
        *(pair for pair in zip(rows, verdicts, strict=True) if "quantization" not in pair[0]["options"]),
        strict=True,
    )
    table = [tally("bmc", shared, verdicts, True)]
    with tempfile.TemporaryDirectory() as scratch:
        for tool, program, peer in (("ESBMC", "esbmc", esbmc), ("Eva", "frama-c", eva)):
            if shutil.which(program):
                found = [peer(FOLDER / row["file"], row["options"], Path(scratch)) for row in shared]
                table.append(tally(tool, shared, found, peer is esbmc))
    columns = [f"{kind}: {outcome}" for kind in ("safe", "faulty") for outcome in _OUTCOMES]
    title = f"Overflow and assertions, with {PEER_SECONDS} CPU s for a peer (target: twice as many decided)"
    print_table(title, ["tool", *columns, "decided: a proof or an input"], table)


if __name__ == "__main__":
    main()
