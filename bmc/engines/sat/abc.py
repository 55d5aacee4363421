"""ABC's `pdr` as one more engine. It only proposes: its runs are simulated and its invariants rechecked.

It runs as a process of its own, which is suspended between its turns. Its files have no names, so that none
is left behind when a worker is killed.
"""

import os
import shutil
import signal
import subprocess
import tempfile
import weakref
from contextlib import ExitStack, suppress
from importlib.util import find_spec

from bmc.engines.budget import Budget
from bmc.engines.sat.aig import Aig
from bmc.engines.sat.reduction import Path
from bmc.errors import InputError
from encoders.transition.circuit import Circuit

_POLL_SECONDS = 0.01


class Failed(Exception):
    """ABC ended without an answer."""


def find_abc() -> str | None:
    """The program that BMC_ABC names, or else that of the `abc` extra."""
    if name := os.environ.get("BMC_ABC"):
        if (program := shutil.which(name)) is None:
            raise InputError(f"BMC_ABC names {name}, which is not a program that can be run")
        return program
    package = find_spec("pyosys")
    return (
        shutil.which("yosys-abc", path=os.path.dirname(package.origin))
        if package and package.origin
        else None
    )


class Abc:
    def __init__(self, program: str, circuit: Circuit) -> None:
        """The circuit is a reduced one."""
        self.invariant: list[list[int]] = []
        self.seconds = 0.0
        """Of CPU time."""
        self._graph = Aig(circuit)
        resources = ExitStack()
        self.close = weakref.finalize(self, resources.close)
        files = [resources.enter_context(tempfile.TemporaryFile()) for _ in range(4)]  # noqa: SIM115
        model, self._cubes, self._run, self._log = files
        model.write(self._graph.binary())
        model.seek(0)
        given, cubes, run = numbers = [file.fileno() for file in files[:3]]
        script = f"read_aiger /dev/fd/{given}; pdr -d -I /dev/fd/{cubes}; write_cex -a /dev/fd/{run}"
        # -s reads no start-up file, which could be any file of that name in the current folder.
        self._process = subprocess.Popen(
            [program, "-s", "-q", script],
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=subprocess.DEVNULL,
            pass_fds=numbers,
        )
        resources.callback(_end, self._process)

    def run(self, turn: Budget) -> Path | None:
        """A run to the target, or None if there is none. After `OutOfTime` it can be called again."""
        import psutil

        process = self._process
        process.send_signal(signal.SIGCONT)
        try:
            while process.poll() is None:
                self.seconds = sum(psutil.Process(process.pid).cpu_times()[:2])
                turn.check()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_SECONDS)
        finally:
            process.send_signal(signal.SIGSTOP)
        for file in (self._cubes, self._run, self._log):
            file.seek(0)
        said = self._log.read()
        if b"Property proved" in said:
            self.invariant = self._graph.clauses(self._cubes.read().decode())
            return None
        if b"was asserted" not in said:
            raise Failed
        return self._graph.path(self._run.read().decode())


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()
