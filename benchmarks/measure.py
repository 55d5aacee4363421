"""Time a whole command, with the processes it starts."""

import contextlib
import csv
import hashlib
import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import psutil

BMC = (sys.executable, "-m", "bmc")
CORPUS = Path(os.environ.get("BMC_CORPUS", Path(__file__).parents[2] / "shared" / "corpus"))


@dataclass(frozen=True)
class Measure:
    wall: float
    cpu: float
    megabytes: float
    """The peak, sampled, of the memory of all its processes together; shared pages count once."""
    status: int | None
    """None if it was stopped at the limit."""
    output: str

    @property
    def results(self) -> list[dict[str, Any]]:
        return list(json.loads(self.output)["results"])

    @property
    def is_proof(self) -> bool:
        """Whether the one property checked holds for all time."""
        if self.status != 0:
            return False
        result = self.results[0]
        return (result["verdict"], result["scope"]) == ("holds", "unbounded")


def measure(
    command: Sequence[object], limit: float = 600, quiet: bool = False, cpu_limit: float | None = None
) -> Measure:
    """`quiet` drops standard error. A limit on CPU seconds, unlike one on wall time, is fair under load."""
    errors = subprocess.DEVNULL if quiet else None
    before, start, peak = _children_cpu(), time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(
            [str(word) for word in command], stdout=output, stderr=errors, start_new_session=True
        )
        status, sample_at = None, 0.0
        while (status := process.poll()) is None and (spent := time.perf_counter() - start) < limit:
            if spent >= sample_at:
                peak, sample_at = max(peak, _memory(process.pid)), spent + min(0.25, 0.03 + spent / 10)
                if cpu_limit is not None and _cpu(process.pid) >= cpu_limit:
                    limit = cpu_limit
                    break
            time.sleep(0.003)
        wall = time.perf_counter() - start
        if status is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        output.seek(0)
        cpu = limit if status is None else _children_cpu() - before
        return Measure(wall, cpu, peak / 1e6, status, output.read())


def measure_peer(command: Sequence[object], model: Path, cpu_limit: float) -> Measure:
    """Another tool's run on a model. If BMC_PEER_RUNS names a folder, it is made once and kept there."""
    words = [str(word).replace(str(model), "") for word in command]
    key = hashlib.sha256(repr((words, cpu_limit, model.read_bytes())).encode()).hexdigest()
    kept = Path(folder, f"{key}.json") if (folder := os.environ.get("BMC_PEER_RUNS")) else None
    if kept and kept.exists():
        return Measure(**json.loads(kept.read_text()))
    run = measure(command, limit=3600, quiet=True, cpu_limit=cpu_limit)
    if kept:
        kept.write_text(json.dumps(asdict(run)))
    return run


def bmc(*words: object, command: Sequence[object] = BMC, **how: Any) -> Measure:
    """`bmc WORDS --json`, with its counterexamples saved out of the way. `how` goes to `measure`."""
    with tempfile.TemporaryDirectory() as out:
        return measure([*command, *words, "--json", "--out", out], **how)


def read_table(path: Path) -> list[dict[str, str]]:
    """One of the corpus's tables, in which a quotation mark is part of its cell."""
    with path.open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE))


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, each row as soon as it is measured."""
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)
    for row in rows:
        cells = (
            f"{cell:,.{2 if cell < 100 else 0}f}" if isinstance(cell, float) else str(cell) for cell in row
        )
        print(f"| {' | '.join(cells)} |", flush=True)


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _family(pid: int) -> list[psutil.Process]:
    parent = psutil.Process(pid)
    return [parent, *parent.children(recursive=True)]


def _cpu(pid: int) -> float:
    with contextlib.suppress(psutil.Error):
        return sum(sum(process.cpu_times()[:4]) for process in _family(pid))
    return 0.0


def _memory(pid: int) -> int:
    total = 0
    with contextlib.suppress(psutil.Error):
        for process in _family(pid):
            info = process.memory_full_info()
            total += getattr(info, "pss", info.rss)
    return total
