"""SMV models beside NuSMV, in CPU seconds: `python -m benchmarks.smv.nusmv [tuning] [aside]`.

NuSMV must be on PATH, and gets the better of its default and `-dynamic -coi -df`. bmc gets only a
timeout that it never reaches, so that the limit on CPU time is what stops it, however busy the machine.
NUSMV_EXAMPLES names the `examples` folder of NuSMV 2.7.0, for the public files that the corpus lacks.

The models were split, by family, before the engines were tuned. A family set aside has the first size, of a
few fixed in advance, at which NuSMV or release 0.1.0 needed 1 s.
"""

import os
import re
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from benchmarks.measure import CORPUS, Measure, bmc, measure_peer, print_table
from benchmarks.smv import families, models

SMV = CORPUS / "smv"
EXAMPLES = Path(os.environ.get("NUSMV_EXAMPLES", SMV / "nusmv"))
LIMIT = 10
"""CPU seconds. A run that is stopped counts as having taken that long."""

Model: TypeAlias = Path | tuple[Callable[[int], str], int]

HALVES: dict[str, list[Model]] = {
    "tuning": [
        *sorted((SMV / "large").glob("*.smv")),
        *(SMV / "nusmv" / name for name in ("guidance/guidance.smv", "msi/msi_wtrans.smv")),
        (families.fifo, 5),
        (families.buffer, 12),
        (families.hanoi, 14),
        (families.bubble_sort, 6),
        (families.bakery, 5),
        (families.square_root, 12),
        (families.jugs, 60),
        (families.accounts, 8),
        (families.scrambler, 40),
        (families.lights_out, 5),
        (models.filter_lock, 5),
        (models.philosophers, 20),
        (models.lift, 16),
        (models.timer, 20_000),
        (models.token_ring, 50),
        (models.repeated_addition, 8),
        (models.collatz, 11),
        (models.bridge, 6),
    ],
    "aside": [
        (families.leader_election, 12),
        (families.stabilising_ring, 8),
        (families.arbiter, 200),
        (families.euclid, 10),
        (families.divider, 8),
        (families.kanban, 6),
        (families.fischer, 10),
        (families.solitaire, 6),
        (families.snooping, 10),
        (families.bypass, 3),
        (families.queens, 10),
        (families.readers_writers, 15),
        (families.cryptographers, 14),
        *(EXAMPLES / f"deadlock/{name}.smv" for name in ("ftp3", "mmgt20", "dartes", "furnace17", "gas-nq7")),
    ],
}


def nusmv(path: Path) -> Measure:
    best = measure_peer(["NuSMV", "-dynamic", "-coi", "-df", path], path, LIMIT)
    plain = measure_peer(["NuSMV", path], path, best.cpu)
    return plain if plain.status == 0 and plain.cpu < best.cpu else best


def ours(path: Path) -> tuple[Measure, list[bool]]:
    """With the truth of each specification; none if any is undecided."""
    run = bmc("check", path, "--timeout", 600, cpu_limit=LIMIT)
    results = [] if run.status is None else run.results
    results = [result for result in results if result["property"] not in ("consistency", "deadlock")]
    if not results or any(result["verdict"] == "unknown" for result in results):
        return replace(run, status=None, cpu=LIMIT), []
    return run, [result["verdict"] == "holds" for result in results]


def rows(half: Sequence[Model], folder: Path) -> Iterator[Sequence[object]]:
    ratios, wall_ratios = [], []
    for model in half:
        if isinstance(model, Path):
            name, path = model.stem, model
        else:
            name, path = f"{model[0].__name__} {model[1]}", folder / "model.smv"
            path.write_text(model[0](model[1]))
        if not path.is_file():
            continue
        (run, truths), peer = ours(path), nusmv(path)
        theirs = [word == "true" for word in re.findall(r" is (true|false)$", peer.output, re.MULTILINE)]
        differs = truths and peer.status == 0 and sorted(truths) != sorted(theirs)
        ratios.append(peer.cpu / run.cpu)
        wall_ratios.append(peer.wall / run.wall)
        times = (f"over {LIMIT}" if each.status is None else f"{each.cpu:.2f}" for each in (run, peer))
        yield name, *times, "DIFFERS" if differs else ratios[-1], run.wall, peer.wall, run.megabytes
    if ratios:
        means = statistics.geometric_mean(ratios), statistics.geometric_mean(wall_ratios)
        yield f"geometric mean of {len(ratios)}", "", "", means[0], f"{means[1]:.2f} times", "", ""


def main(halves: Sequence[str] = tuple(HALVES)) -> None:
    if shutil.which("NuSMV") is None:
        print("\nThere is no NuSMV on PATH, so the SMV tables are skipped.")
        return
    columns = ("model", "CPU s", "NuSMV CPU s", "times faster", "wall s", "NuSMV wall s", "MB")
    for half in halves:
        with tempfile.TemporaryDirectory() as folder:
            print_table(f"SMV: {half}", columns, rows(HALVES[half], Path(folder)))


if __name__ == "__main__":
    main(sys.argv[1:] or tuple(HALVES))
