"""Circuits of the Hardware Model Checking Competitions, beside ABC's `pdr`.

    python -m benchmarks.hardware FOLDER [tuning]

FOLDER holds hwmcc08/, hwmcc11/single/ and hwmcc20/aig-1.8/, as github.com/gipsyh/mc-benchmark does. Two
seeded samples leave out the corpus's circuits and each other: one for tuning, and one set aside. Each run is
stopped after 20 CPU seconds of all its processes together. bmc is run without ABC, and then with it if the
`abc` extra is installed.
"""

import random
import sys
from pathlib import Path

from benchmarks.measure import CORPUS, Measure, bmc, measure_peer, print_table

YEARS = ("hwmcc08", "hwmcc11/single", "hwmcc20/aig-1.8")
GATES = range(500, 15_001)
SIZE, LIMIT = 40, 20
TUNING_SEED, ASIDE_SEED = 2027, 2028


def population(folder: Path) -> list[Path]:
    """Some circuits were entered in several years, and count once."""
    known = {path.name for path in (CORPUS / "hardware").glob("*.aig")}
    named = {
        path.name: path for year in YEARS for path in (folder / year).glob("*.aig") if not path.is_symlink()
    }
    return [path for name, path in sorted(named.items()) if name not in known and gates(path) in GATES]


def gates(path: Path) -> int:
    with path.open("rb") as stream:
        return int(stream.readline().split()[5])


def sample(folder: Path, tuning: bool) -> list[Path]:
    everything = population(folder)
    tuned = random.Random(TUNING_SEED).sample(everything, SIZE)
    others = [path for path in everything if path not in tuned]
    return sorted(tuned if tuning else random.Random(ASIDE_SEED).sample(others, SIZE))


def has_resets(path: Path) -> bool:
    with path.open("rb") as stream:
        latches = int(stream.readline().split()[3])
        return any(stream.readline().split()[1:] for _ in range(latches))


def pdr(path: Path) -> tuple[str, Measure]:
    # Left to itself, `pdr` starts an uninitialised latch at 0, which is another question.
    prepare = "logic; undc; strash; zero; " if has_resets(path) else ""
    run = measure_peer(["berkeley-abc", "-c", f"read {path}; {prepare}pdr"], path, LIMIT)
    verdicts = {"Property proved": "holds", "was asserted": "violated"}
    return next((verdict for words, verdict in verdicts.items() if words in run.output), "unknown"), run


def ours(path: Path, engine: str) -> tuple[str, Measure]:
    run = bmc("check", path, "--engine", engine, "--timeout", 3600, limit=3600, cpu_limit=LIMIT)
    return "unknown" if run.status is None else run.results[0]["verdict"], run


def report(paths: list[Path], sides: dict[str, list[tuple[str, Measure]]]) -> None:
    rows = (
        [path.stem, gates(path), *(f"{verdict} {run.cpu:.2f}" for verdict, run in runs)]
        for path, *runs in zip(paths, *sides.values(), strict=True)
    )
    print_table("Verdict and CPU seconds", ["circuit", "gates", *sides], rows)
    totals = (
        [
            name,
            sum(verdict != "unknown" for verdict, _ in runs),
            sum(run.cpu for _, run in runs),
            sum(run.wall for _, run in runs),
            max(run.megabytes for _, run in runs),
        ]
        for name, runs in sides.items()
    )
    print_table("Totals", ["", "decided", "CPU s", "wall s", "peak MB"], totals)


def main(folder: Path, tuning: bool) -> None:
    paths = sample(folder, tuning)
    sides = {"ABC pdr": [pdr(path) for path in paths]}
    for name, engine in (("bmc without ABC", "smt"), ("bmc", "auto")):
        sides[name] = [ours(path, engine) for path in paths]
    report(paths, sides)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] == ["tuning"])
