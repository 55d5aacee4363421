"""A model checker for control and verification engineers."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bmc.api import Replayed, check, emit, export, monitor, replay, states, tune
    from bmc.des.builder import Automaton
    from bmc.errors import InputError, InternalError
    from bmc.kinds import Options
    from bmc.report.model import Status
    from bmc.report.report import Report
    from bmc.result import Result, Scope, Trace, Verdict
    from bmc.source import Source

__all__ = [
    "Automaton",
    "InputError",
    "InternalError",
    "Options",
    "Replayed",
    "Report",
    "Result",
    "Scope",
    "Source",
    "Status",
    "Trace",
    "Verdict",
    "check",
    "emit",
    "export",
    "monitor",
    "replay",
    "states",
    "tune",
]
_MODULES = ("errors", "result", "source", "report.report", "kinds", "api", "des.builder")


def __getattr__(name: str) -> object:
    """Names load on first use, so that the program can catch Ctrl-C before its slow imports begin."""
    for module in _MODULES if name in __all__ else ():
        if hasattr(found := import_module(f"bmc.{module}"), name):
            return getattr(found, name)
    raise AttributeError(f"module 'bmc' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
