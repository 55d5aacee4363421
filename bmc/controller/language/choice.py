"""Which of a script's variables is the system to check.

It is `controller`, or else the only discrete system. Among equal ones, `A B C D`, `num den` and `sos` come
first. Scripts also use those names for a continuous-time prototype or for the plant, so what the script goes
on to do with them counts. Where two readings remain, the message gives the option for each.
"""

import math
import re
from collections.abc import Iterable, Sequence
from fractions import Fraction

from bmc.controller.language import candidates
from bmc.controller.language.candidates import PLANTS, WORD_SCALE, feeds, is_prototype
from bmc.controller.language.matlab.script import with_expressions
from bmc.controller.language.matlab.systems import is_continuous
from bmc.controller.language.matlab.values import Matrix, Needed, System, Unknown, first_unknown
from bmc.controller.language.matlab.workspace import (
    CLOSED_LOOP,
    NO_POLES,
    Names,
    Workspace,
    refusal,
    system_option,
)
from bmc.controller.language.systems import continuous_advice, system_named
from bmc.errors import InputError, suggest
from encoders.algebra.polynomials import value_at
from encoders.controller import convert, design

_GROUPS: tuple[Names, ...] = (("A", "B", "C", "D"), ("num", "den"), ("sos",))
_MOST_LISTED = 12
_SOME_POINT = 0.6 - 0.5j


def chosen_by_option(workspace: Workspace, wanted: str) -> tuple[Workspace, Names]:
    """`--system` takes names, or expressions in the script's variables, which become variables themselves."""
    names, depth = [""], 0
    for character in re.sub(r"^[\w\s]+$", lambda match: ",".join(match[0].split()), wanted):
        depth += (character in "([{") - (character in ")]}")
        names[-1:] = [names[-1], ""] if character == "," and not depth else [names[-1] + character]
    names = [name.strip() for name in names if name.strip()]
    if len(names) not in (1, 2, 4):
        raise InputError("--system takes one name, or two as in b,a, or four as in Ad,Bd,Cd,Dd")
    texts = [name for name in names if not name.isidentifier() and (name != NO_POLES or len(names) == 4)]
    if earlier := [name for name in texts if re.fullmatch(r"\w+@[0-9.]+", name)]:
        workspace, _ = candidates.with_passing(workspace)
        if not all(name in workspace for name in earlier):
            parts = (part.value for passing in workspace.usage.passing for part in passing.parts.values())
            if deferred := first_unknown(parts):
                raise Needed(deferred.at)
            raise InputError(f"--system {wanted}: the script has no such system in that line")
        texts = [name for name in texts if name not in earlier]
    return with_expressions(workspace, texts, "--system"), tuple(names)


def choose(workspace: Workspace, wanted: str | None, state_feedback: bool) -> tuple[Workspace, Names]:
    """With `state_feedback`, the system sought is a plant, and may be the variable `plant`."""
    if wanted is not None:
        return chosen_by_option(workspace, wanted)
    controller = workspace.variables.get("controller")
    if controller and (not state_feedback or "plant" in workspace) and not _is_discretized(workspace):
        if (
            isinstance(controller.value, Matrix)
            and len(controller.value.data) == 1
            and not workspace.first_release
        ):
            # The number may only choose among the script's controllers.
            rivals = [x for x in candidates.objects(workspace) if not feeds(workspace, ("controller",), x)]
            if rivals := [names for names in rivals if not _is_plant(workspace, names)]:
                raise _unclear(workspace, [("controller",), *rivals])
        return workspace, ("controller",)
    inner = [] if workspace.first_release else candidates.nested(workspace)
    workspace = with_expressions(workspace, [*inner, "0"], "--system")  # 0 is a D that the script leaves out.
    groups = [group for group in _GROUPS if all(name in workspace for name in group)]
    if not workspace.first_release:
        groups = [group for group in groups if not any(_is_system(workspace, name) for name in group)]
        groups = [
            candidates.sections_named(workspace, "sos") if group == ("sos",) else group for group in groups
        ]
    named = _usable(workspace, groups)
    if state_feedback and "plant" in workspace and not named:
        return workspace, ("plant",)
    objects = [names for names in candidates.objects(workspace) if not _is_plant(workspace, names)]
    sure = _usable(workspace, candidates.designed(workspace))
    if workspace.first_release and (found := [*named, *objects, *sure]):
        return workspace, found[0]
    likely = _usable(workspace, candidates.by_name(workspace))
    # Parts that the script only builds something else from are no candidates of their own.
    wholes = [*named, *objects, *sure, *likely]
    likely = [
        names
        for names in likely
        if names in workspace.usage.filtered
        or not any(names[0] not in whole and feeds(workspace, names, whole[:2]) for whole in wholes)
    ]
    parts = {name for names in (*named, *sure, *likely) for name in names}
    others = [*(names for names in objects if names[0] not in parts), *sure, *likely]
    # `[a, b] = butter(...)` with `filter(a, b, x)` leaves no doubt, whatever the letters suggest.
    filtered = workspace.usage.filtered.keys()
    upside_down = {names[::-1] for names in filtered & workspace.usage.design_names.keys()} - filtered
    others = [names for names in others if names not in upside_down]
    if named:
        others = [names for names in others if _is_rival(workspace, named[0], names, state_feedback)]
    returned = [names for names in (*named, *others) if names[0] in workspace.usage.returned]
    found = _distinct(workspace, returned or [*named, *others])
    with_earlier, passing = candidates.with_passing(workspace)
    if not found:
        if readings := _distinct(with_earlier, sorted(passing, key=lambda names: not passing[names])):
            raise _unclear(
                with_earlier, [x for names in readings for x in _readings(with_earlier, names, [])]
            )
        raise _nothing_to_check(workspace, groups)
    readings = [reading for names in found for reading in _readings(workspace, names, found)]
    is_guess = found[0] not in (*named, *objects, *sure) and not candidates.says_discrete(workspace, found[0])
    if controller and is_continuous(controller.value):
        is_guess = not feeds(workspace, ("controller",), found[0])
    if not (returned or state_feedback):
        used = [names for names, is_used in passing.items() if is_used]
        readings += _passing_rivals(with_earlier, found, used, [*named, *objects, *sure, *likely])
    if readings != found[:1] or is_guess or candidates.is_unsampled(workspace, found[0]):
        raise _unclear(with_earlier, readings)
    return workspace, found[0]


def _is_discretized(workspace: Workspace) -> bool:
    """Whether `controller` is only the continuous-time design, from which the script makes a discrete one."""
    return is_continuous(workspace.variables["controller"].value) and any(
        feeds(workspace, ("controller",), names) for names in candidates.objects(workspace)
    )


def _is_system(workspace: Workspace, name: str) -> bool:
    """Scripts also call their controller C."""
    return isinstance(workspace.variables[name].value, System)


def _usable(workspace: Workspace, found: Iterable[Names]) -> list[Names]:
    return [
        names for names in found if not is_prototype(workspace, names) and not _is_plant(workspace, names)
    ]


def _is_plant(workspace: Workspace, names: Names) -> bool:
    if "plant" not in workspace:
        return False
    return feeds(workspace, names, ("plant",)) or _meaning(workspace, names) == _meaning(
        workspace, ("plant",)
    )


def _meaning(workspace: Workspace, names: Names) -> object:
    """Equal for two ways of writing the same coefficients."""
    try:
        system = system_named(workspace, names)
    except (InputError, Needed):
        return names  # It is reported, or computed, if it is chosen.
    return convert.normalized(system) if isinstance(system, design.TransferFunction) else system


def _response(system: object) -> complex | None:
    """At one point, which is enough to recognize a filter in another form."""
    if isinstance(system, design.Cascade):
        return math.prod(_response(section) or 0 for section in system.sections)
    if not isinstance(system, design.TransferFunction):
        return None
    try:
        above, below = (
            value_at([complex(x) for x in p[::-1]], _SOME_POINT) for p in (system.num, system.den)
        )
        return above / below
    except ArithmeticError:
        return None


def _is_rival(workspace: Workspace, group: Names, names: Names, state_feedback: bool) -> bool:
    """Whether `names` may be meant, although the script has set `group`."""
    if state_feedback:
        return len(names) == 4 and feeds(workspace, group, names[:1])
    if isinstance(value := workspace.variables[names[0]].value, Unknown):
        return not value.deferred and names not in workspace.usage.filtered
    ours, theirs = workspace.ancestry(*group), workspace.ancestry(*names)
    if feeds(workspace, names, group) and CLOSED_LOOP not in ours - theirs and names != group[::-1]:
        return False  # A step on the way to it.
    if (
        CLOSED_LOOP in theirs
        and "plant" in workspace
        and all(feeds(workspace, x, names) for x in (group, ("plant",)))
    ):
        return False  # The loop that is checked anyway.
    return not _respond_alike(workspace, group, names)


def _passing_rivals(
    workspace: Workspace, found: list[Names], used: list[Names], seen: list[Names]
) -> list[Names]:
    """Other systems that the script runs or keeps, such as the first of two filters both called `b a`."""
    if not (used := [names for names in used if names not in seen]):
        return []
    cause = first_unknown(workspace.variables[name].value for name in found[0] if name in workspace)
    if cause and cause.deferred and len(found) == 1:
        raise Needed(cause.at)
    sources = workspace.ancestry(*(name for names in found for name in names))
    wholes = [*found, *[("plant",)] * ("plant" in workspace)]
    own = {workspace.variables[name].origin for whole in wholes for name in whole if name in workspace}
    rivals = [
        names
        for names in used
        if not all(workspace.variables[name].origin in sources for name in names if name != NO_POLES)
        and not (len(names) == 1 and own & workspace.ancestry(*names))
        and not any(_respond_alike(workspace, whole, names) for whole in wholes)
    ]
    return _distinct(workspace, [*found, *rivals])[len(found) :]


def _respond_alike(workspace: Workspace, names: Names, others: Names) -> bool:
    first, second = (_response(_meaning(workspace, x)) for x in (names, others))
    return first is not None and second is not None and abs(first - second) <= 1e-7 * abs(first)


def _distinct(workspace: Workspace, found: Iterable[Names]) -> list[Names]:
    kept: dict[object, Names] = {}
    for names in found:
        if not any(_is_rounded_copy(workspace, names, other) for other in kept.values()):
            kept.setdefault(_meaning(workspace, names), names)
    return list(kept.values())


def _is_rounded_copy(workspace: Workspace, names: Names, original: Names) -> bool:
    """The same coefficients in fixed point, or as words for a header. Rounding them is bmc's own job."""
    if (
        len(names) > 2
        or len(original) > 2
        or not workspace.ancestry(*names) & {workspace.variables[original[0]].origin}
    ):
        return False
    try:
        ours, theirs = (_rows(system_named(workspace, x)) for x in (names, original))
    except (InputError, Needed):
        return False
    return len(ours) == len(theirs) > 0 and all(map(_is_rounded, ours, theirs))


def _rows(system: design.System) -> list[design.Vector]:
    sections = system.sections if isinstance(system, design.Cascade) else [system]
    return [p for part in sections if isinstance(part, design.TransferFunction) for p in (part.num, part.den)]


def _is_rounded(copy: Sequence[Fraction], original: Sequence[Fraction]) -> bool:
    if len(copy) != len(original) or not any(copy) or not any(original):
        return tuple(copy) == tuple(original)
    ratio = max(map(abs, copy)) / max(map(abs, original))
    scale = 2 ** round(math.log2(ratio)) if WORD_SCALE - 1 <= ratio < 2**64 else 1
    grid = math.lcm(*(x.denominator for x in copy))
    step = Fraction(1, grid) if grid.bit_count() == 1 and grid * scale >= WORD_SCALE else 0
    slack = max(map(abs, copy)) / 2**14  # Some scale by 2^n - 1.
    return all(abs(a - b * scale) <= (step and step + slack) for a, b in zip(copy, original, strict=True))


def _readings(workspace: Workspace, names: Names, found: Sequence[Names]) -> list[Names]:
    """Words need their scale. `tf` counts powers of z, and `num den` powers of z^-1, which matters if their
    lengths differ."""
    if "@" not in names[0] and (scale := candidates.word_scale(workspace, names)):
        return [(f"{names[0]}/{scale}", *names[1:])]
    if len(names) == 2 and names[1] in workspace:
        variables = [workspace.variables[name] for name in names]
        lengths = {len(getattr(variable.value, "data", ())) for variable in variables}
        is_in_z = (variables[0].origin, variables[1].origin) in workspace.usage.in_powers_of_z
        if (
            is_in_z
            and len(lengths) > 1
            and "@" not in names[0]
            and not any(len(x) == 1 and feeds(workspace, names, x) for x in found)
        ):
            return [names, (f"tf({names[0]},{names[1]},-1)",)]
    return [names]


def _unclear(workspace: Workspace, readings: Sequence[Names]) -> Exception:
    def cause(names: Names) -> Unknown | None:
        return first_unknown(workspace.variables[name].value for name in names if name in workspace)

    def remark(names: Names) -> str:
        if names[0].startswith("tf("):
            return " (in powers of z, as the script uses them)"
        if unknown := cause(names):
            return "" if unknown.deferred else f" (not computed: {unknown.reason})"
        if "@" in names[0]:
            return f" (as in line {names[0].partition('@')[2].partition('.')[0]})"
        return " (words, if that is their scale)" * ("/" in names[0])

    causes = [unknown for names in readings if (unknown := cause(names)) and not unknown.deferred]
    asked = [unknown for unknown in causes if unknown.variable in workspace.usage.asked]
    if asked or len(causes) == len(readings):
        return refusal("The system", (asked or causes)[0], workspace.source, workspace.usage)
    listed = [
        system_option(names) + remark(names) for names in sorted(readings, key=lambda x: bool(cause(x)))
    ]
    more = f"; and {len(listed) - _MOST_LISTED} more" * (len(listed) > _MOST_LISTED)
    question = "which system to check" if listed[1:] else "that this is the discrete system to check"
    return InputError(
        f"it is not clear {question}. Name it controller, or give {' or '.join(listed[:_MOST_LISTED])}{more}",
        workspace.source.name,
    )


def _nothing_to_check(workspace: Workspace, groups: list[Names]) -> Exception:
    variables = workspace.variables
    objects = [
        (name,) for name in variables if isinstance(variables[name].value, System) and name not in PLANTS
    ]
    continuous = [
        names for names in (*groups, *candidates.designed(workspace)) if is_prototype(workspace, names)
    ]
    continuous += [
        names
        for names in objects
        if is_continuous(value := variables[names[0]].value) and not candidates.is_operator(value)
    ]
    if continuous:
        names = continuous[-1]
        is_sure = any(is_continuous(variables[name].value) for name in names if name in variables)
        other = "" if is_sure else f"; if they are discrete already, give {system_option(names)}"
        return workspace.error(names[0], continuous_advice(names) + other)
    if "plant" in workspace:
        return workspace.error("plant", "there is a plant but no controller; --system plant checks it alone")
    for group in _GROUPS:
        present = [name for name in group if name in workspace]
        if 0 < len(group) <= 2 * len(present) and len(present) < len(group):
            missing = next(name for name in group if name not in workspace)
            hint = suggest(missing, set(variables) - set(group))
            return workspace.error(present[-1], f"{' '.join(present)} must come with {missing}{hint}")
    holders = {id(variable.value): name for name, variable in variables.items()}
    for results in workspace.usage.designs:
        if len(results) == 3 and all(id(part) in holders and not is_continuous(part) for part in results):
            return _unclear(workspace, [(f"zp2sos({','.join(holders[id(part)] for part in results)})",)])
    if taps := candidates.linear_phase(workspace):
        return _unclear(workspace, taps)
    for variable in variables.values():
        cause = variable.value
        if isinstance(cause, Unknown) and not cause.deferred and "passed over" not in cause.reason:
            return refusal("No system is found; perhaps it", cause, workspace.source, workspace.usage)
    return InputError(
        "there is no system to check: set controller, or A B C D, or num den, or sos", workspace.source.name
    )
