"""Which of a script's variables is the system to check.

It is `controller`; else `A B C D`, `num den` or `sos`; else the only discrete system. Scripts also use those
names for a continuous-time prototype or for the plant, so what the script goes on to do with them counts.
"""

import re
from collections.abc import Iterable

from bmc.controller.language.matlab.systems import is_continuous
from bmc.controller.language.matlab.values import Matrix, Skipped, System, is_discrete
from bmc.controller.language.matlab.workspace import NO_POLES, Workspace, ancestry
from bmc.controller.language.systems import Names, continuous_advice, system_named
from bmc.errors import InputError, suggest
from encoders.controller import convert, design

PLANTS = ("plant", "plant_min", "plant_max")
_GROUPS: tuple[Names, ...] = (("A", "B", "C", "D"), ("num", "den"), ("sos",))
NAMES = ("controller", *PLANTS, *(name for group in _GROUPS for name in group))


def choose(workspace: Workspace, wanted: str | None, state_feedback: bool) -> Names:
    """With `state_feedback`, the system sought is a plant, and may be the variable `plant`."""
    if wanted is not None:
        names = tuple(re.findall(r"[^\s,]+", wanted))
        if len(names) not in (1, 2, 4):
            raise InputError("--system takes one name, or two as in b,a, or four as in Ad,Bd,Cd,Dd")
        return names
    if "controller" in workspace and (not state_feedback or "plant" in workspace):
        return ("controller",)
    groups = [group for group in _GROUPS if all(name in workspace for name in group)]
    candidates = [
        group for group in groups if not _is_prototype(workspace, group) and not _is_plant(workspace, group)
    ]
    if state_feedback and "plant" in workspace and not candidates:
        return ("plant",)
    if len(candidates) == 1 and not state_feedback:
        candidates += _rivals(workspace, candidates[0])
    candidates = candidates or _distinct(workspace, _discrete(workspace))
    if len(candidates) > 1:
        listed = "; ".join(",".join(names) for names in candidates)
        raise InputError(
            f"it is not clear which system to check. The candidates are: {listed}."
            " Choose with --system, or name it controller",
            workspace.source.name,
        )
    if not candidates:
        raise _nothing_to_check(workspace, groups)
    return candidates[0]


def _feeds(workspace: Workspace, group: Names, name: str) -> bool:
    return _key(workspace, group) in ancestry([workspace.variables[name].origin])


def _key(workspace: Workspace, group: Names) -> object:
    """The assignment that gives the poles. A continuous system and its discrete form share C and D."""
    return workspace.variables[group[1] if len(group) == 2 and NO_POLES not in group else group[0]].origin


def _is_prototype(workspace: Workspace, group: Names) -> bool:
    analog = any(is_continuous(workspace.variables[name].value) for name in group if name != NO_POLES)
    return analog or _key(workspace, group) in ancestry(workspace.continuous)


def _is_plant(workspace: Workspace, group: Names) -> bool:
    if "plant" not in workspace:
        return False
    return _feeds(workspace, group, "plant") or _meaning(workspace, group) == _meaning(workspace, ("plant",))


def _meaning(workspace: Workspace, names: Names) -> object:
    """Equal for two ways of writing the same coefficients."""
    try:
        system = system_named(workspace, names)
    except InputError:
        return names  # It is reported if it is chosen.
    return convert.normalized(system) if isinstance(system, design.TransferFunction) else system


def _rivals(workspace: Workspace, group: Names) -> list[Names]:
    """The systems built from these matrices, unless one of them is just what the matrices say.

    `tf(num, den, Ts)` is not, if the lengths differ: it counts powers of z, and `num den` powers of z^-1.
    """
    built = [names for names in _objects(workspace) if _feeds(workspace, group, names[0])]
    if built and any(_meaning(workspace, names) == _meaning(workspace, group) for names in built):
        return []
    return built


def _objects(workspace: Workspace) -> list[Names]:
    return [
        (name,)
        for name, variable in workspace.variables.items()
        if is_discrete(variable.value) and name not in PLANTS and not _is_operator(variable.value)
    ]


def _is_operator(system: object) -> bool:
    """`z = tf('z', Ts)`."""
    return (getattr(system, "num", None), getattr(system, "den", None)) == ((1, 0), (1,))


def _discrete(workspace: Workspace) -> list[Names]:
    """Discrete systems, designed filters, and the `b a` of the signal processing books."""
    holders = {id(variable.value): name for name, variable in workspace.variables.items()}
    holders[id(NO_POLES)] = NO_POLES
    groups = [
        tuple(holders[id(part)] for part in results)
        for results in workspace.filters
        if len(results) != 3 and all(id(part) in holders for part in results)
    ]
    if "b" in workspace and "a" in workspace:
        pair = [workspace.variables[name].value for name in "ba"]
        widths = [part.width for part in pair if isinstance(part, Matrix) and part.height == 1]
        if (len(widths) == 2 and max(widths) > 1) or any(isinstance(part, Skipped) for part in pair):
            groups = [group for group in groups if group != ("b", NO_POLES)]
            groups.append(("b", "a"))
    groups = [group for group in groups if not _is_prototype(workspace, group)]
    return [names for names in _objects(workspace) + groups if not _is_plant(workspace, names)]


def _distinct(workspace: Workspace, candidates: Iterable[Names]) -> list[Names]:
    found: dict[object, Names] = {}
    for names in candidates:
        found.setdefault(_meaning(workspace, names), names)
    return list(found.values())


def _nothing_to_check(workspace: Workspace, groups: list[Names]) -> InputError:
    variables = workspace.variables
    objects = [
        (name,) for name in variables if isinstance(variables[name].value, System) and name not in PLANTS
    ]
    continuous = [group for group in groups if _is_prototype(workspace, group)]
    continuous += [names for names in objects if is_continuous(variables[names[0]].value)]
    if continuous:
        return workspace.error(continuous[-1][0], continuous_advice(continuous[-1]))
    if "plant" in workspace:
        return workspace.error("plant", "there is a plant but no controller; --system plant checks it alone")
    for group in _GROUPS:
        present = [name for name in group if name in workspace]
        if 0 < len(group) <= 2 * len(present):
            missing = next(name for name in group if name not in workspace)
            hint = suggest(missing, set(variables) - set(group))
            return workspace.error(present[-1], f"{' '.join(present)} must come with {missing}{hint}")
    return InputError(
        "there is no system to check: set controller, or A B C D, or num den, or sos", workspace.source.name
    )
