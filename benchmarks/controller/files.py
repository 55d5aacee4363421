"""Reading design scripts beside Octave, the algebraic properties of large systems, and the suite."""

import shutil
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measure import BMC, bmc, measure, print_table

FORMAT = "int_bits = 4; frac_bits = 28;\n"
LIMITS = FORMAT + "ts = 1; tsr = 100; p = 2; overshoot_limit = 10;\n"
SCRIPTS = {
    "plain matrices": "A = [0.9 0.1; 0 0.8]; B = [0; 1]; C = [1 0]; D = 0;",
    "PID, `c2d` by tustin": "controller = c2d(pid(1, 2, 0.1, 0.05), 0.01, 'tustin');",
    "observer, `c2d` and `dlqr`": "[F, G, C, D] = ssdata(c2d(ss([0 1; -4 -1], [0; 1], [1 0], 0), 0.1));"
    " B = dlqr(F', C', eye(2), 1)'; A = F - B*C;",
    "`butter`": "[num, den] = butter(4, 0.2);",
}


def dense(states, path, more=""):
    rng = np.random.default_rng(states)
    a = rng.normal(size=(states, states))
    parts = (
        a * 0.95 / max(abs(np.linalg.eigvals(a))),
        rng.normal(size=(states, 1)),
        rng.normal(size=(1, states)),
    )
    rows = ("; ".join(" ".join(map(str, row)) for row in part) for part in parts)
    path.write_text("A = [{}]; B = [{}]; C = [{}]; D = 0;\n".format(*rows) + LIMITS + more)
    return path


def scripts(path):
    for name, text in SCRIPTS.items():
        path.write_text(f"pkg load control; pkg load signal;\n{text}\n{FORMAT}")
        ours = bmc("check", path, "--property", "stability")
        peer = (
            measure(["octave-cli", "-q", "--norc", "--no-history", path]).cpu
            if shutil.which("octave-cli")
            else "absent"
        )
        yield f"{name}: {ours.results[0]['verdict']}", ours.cpu, ours.megabytes, peer


def algebra(path):
    for name in ("stability", "controllability", "minimum-phase", "settling-time", "overshoot"):
        yield name, *(bmc("check", dense(states, path), "--property", name).cpu for states in (8, 30))


def others(path):
    for states in (4, 8):
        dense(states, path, f"K = 0.01 * ones(1, {states}); plant_uncertainty = 1;")
        run = bmc("check", path, "--closed-loop", "--property", "robust-stability")
        label = f"robust stability, {states * (states + 1)} intervals: {run.results[0]['verdict']}"
        yield label, run.cpu, run.megabytes
    run = measure([*BMC, "emit", dense(30, path), "--out", "-"])
    yield "`emit`, 30 states", run.cpu, run.megabytes
    run = measure([*BMC, "suite"])
    yield f"`suite` (target: 30 s): {run.output.splitlines()[-1]}", run.cpu, run.megabytes


def main():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "design.m")
        columns = ["script", "bmc reads and checks stability, CPU s", "MB", "Octave runs it, CPU s"]
        print_table("Controllers: design scripts", columns, scripts(path))
        columns = ["property", "8 states, CPU s", "30 states, CPU s"]
        print_table("Controllers: exact algebra on dense 32-bit systems", columns, algebra(path))
        print_table("Controllers: further commands", ["command", "CPU s", "MB"], others(path))


if __name__ == "__main__":
    main()
