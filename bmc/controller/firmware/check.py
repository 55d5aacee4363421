"""Which properties of a program are checked, and by what."""

from functools import partial

from bmc.controller.firmware.explain.facts import facts
from bmc.controller.firmware.model import Firmware
from bmc.controller.firmware.options import FirmwareOptions
from bmc.controller.firmware.properties.linear import Linear
from bmc.controller.firmware.properties.safety import Safety
from bmc.controller.firmware.question import (
    ASSERTION,
    ERROR,
    LIMIT_CYCLE,
    OVERFLOW,
    PROPERTIES,
    RESPONSE,
    STABILITY,
    Question,
)
from bmc.engines.budget import Budget
from bmc.errors import InputError, suggest
from bmc.result import Result
from bmc.task import Attempt, Plan, Task


def plan(model: Firmware, options: FirmwareOptions) -> Plan:
    linear, names = Linear(model), _properties(model, options)
    if STABILITY in names:
        linear.require()
    elif not options.properties and linear.is_unstable:
        names.append(STABILITY)
    tasks = [Task(name, [Attempt(partial(_decide, name, model, linear, options))]) for name in names]
    return Plan(tasks, [*facts(model, options), *linear.facts()])


def _decide(name: str, model: Firmware, linear: Linear, options: FirmwareOptions, budget: Budget) -> Result:
    if name == STABILITY:
        return linear.stability()
    if name == LIMIT_CYCLE:
        from bmc.controller.firmware.properties.limit_cycle import decide

        return decide(Question(model, name), options, budget)
    return Safety(Question(model, name), options, budget).decide()


def _properties(model: Firmware, options: FirmwareOptions) -> list[str]:
    """Those asked for, or the defaults. Refuses the options that do not apply."""
    if options.spec is not None:
        raise InputError("--spec does not apply to C code; use --property, or assert", model.name)
    if options.engine not in ("auto", "smt"):
        raise InputError(f"--engine takes auto or smt for C code, not {options.engine!r}", model.name)
    if options.depth < 1:
        raise InputError("--bound must be at least 1 for C code: it counts samples", model.name)
    implied = {
        OVERFLOW: True,
        ASSERTION: model.has_assertions,
        ERROR: model.error_limit is not None or model.compared is not None,
        RESPONSE: model.response_limit is not None,
    }
    names = [text.strip().lower().replace("_", "-") for text in options.properties]
    names = list(dict.fromkeys(names or [name for name, is_implied in implied.items() if is_implied]))
    for name in names:
        if name not in PROPERTIES:
            hint = suggest(name, PROPERTIES) or f"; it has {', '.join(PROPERTIES)}"
            raise InputError(f"C code has no property {name!r}{hint}", model.name)
        if name == ASSERTION and not model.graph.setup.module.declared & {
            "__assert_fail",
            "abort",
            "llvm.trap",
        }:
            raise InputError("has no assert to check, or NDEBUG is defined", model.name)
        if name == RESPONSE and model.response_limit is None:
            raise InputError("response needs --set 'response_limit=[low high]'", model.name)
        if name not in (OVERFLOW, ASSERTION) and not model.datapath.outputs:
            raise InputError(
                f"{name} needs an output: return one, or name a variable with --output", model.name
            )
        if name == LIMIT_CYCLE and options.plant is not None:
            raise InputError("limit-cycle is for the code alone, so it cannot go with --plant", model.name)
    return names
