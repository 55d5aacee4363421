"""The properties that depend on the coefficients alone, decided in exact rationals with no solver."""

from bmc.controller.model import Controller
from bmc.controller.properties.algebra import robust
from bmc.controller.properties.algebra.poles import ROOTS
from bmc.controller.properties.algebra.question import Question
from bmc.controller.properties.algebra.ranks import RANK
from bmc.controller.properties.algebra.steps import STEP
from bmc.engines.budget import Budget
from bmc.result import Replay, Result, Scope, Verdict
from encoders.controller.datapath import Datapath
from encoders.controller.design import MAX_STATES, StateSpace

_PROPERTIES = {
    "stability": ROOTS,
    "controllability": RANK,
    "observability": RANK,
    "minimum-phase": ROOTS,
    "settling-time": STEP,
    "overshoot": STEP,
    "robust-stability": robust.ROBUST,
}
PROPERTIES = tuple(_PROPERTIES)


def defaults(model: Controller) -> list[str]:
    """Those that are checked when none is asked for."""
    design = model.design
    as_written = isinstance(design.system, StateSpace) and design.realization is None and design.plant is None
    wanted = {
        "stability": True,
        "controllability": as_written,
        "observability": as_written,
        "settling-time": model.settling_time is not None,
        "overshoot": model.overshoot_limit is not None,
        "robust-stability": model.plant_bounds is not None,
    }
    return [name for name, is_wanted in wanted.items() if is_wanted]


def require(name: str, model: Controller) -> None:
    """Raises `InputError` if the model lacks a setting that the property needs."""
    needs = {
        "settling-time": {
            "tsr, the time allowed in seconds": model.settling_time,
            "p, the band around the final value in percent": model.settling_band,
            "ts, the sample time in seconds": model.sample_time,
        },
        "overshoot": {"overshoot_limit, in percent": model.overshoot_limit},
    }
    for setting, value in needs.get(name, {}).items():
        if value is None:
            raise model.error(f"{name} needs {setting}: set it in the file or with --set", "tsr")
    if name == "robust-stability":
        robust.require(model)
    if name in ("controllability", "observability", "minimum-phase") and _is_long(model.datapath()):
        raise model.error(f"{name} has a limit of {2 * MAX_STATES} delays", "realization")


def _is_long(datapath: Datapath) -> bool:
    """Only a FIR may have so many delays."""
    return len(datapath.delays) > 2 * MAX_STATES


def decide(name: str, model: Controller, datapath: Datapath, budget: Budget) -> Result:
    if name == "stability" and _is_long(datapath):
        return Result(name, Verdict.HOLDS, Scope.UNBOUNDED, "there is no feedback, so every pole is at zero")
    return _PROPERTIES[name].decide(Question(name, model, datapath), budget)


def recheck(model: Controller, datapath: Datapath, result: Result, edited: bool) -> Replay:
    if result.verdict is not Verdict.VIOLATED:
        return Replay(None, "this verdict has no counterexample")
    require(result.property, model)
    entry = _PROPERTIES[result.property]
    evidence = None if edited and not entry.evidence_outlives_edits else result.evidence
    return entry.recheck(Question(result.property, model, datapath), evidence)
