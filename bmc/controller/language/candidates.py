"""The variables of a script that may hold a discrete system, alone or together."""

import itertools
import math
import re
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import replace

from bmc.controller.language.matlab.systems import is_continuous
from bmc.controller.language.matlab.values import (
    Cell,
    Matrix,
    Number,
    Struct,
    Unknown,
    Value,
    is_discrete,
    modulus,
)
from bmc.controller.language.matlab.workspace import (
    ANALOG,
    NO_POLES,
    SAMPLED,
    Names,
    Origin,
    Passing,
    Variable,
    Workspace,
    ancestry,
)
from bmc.controller.language.systems import are_sections
from encoders.controller.design import MAX_TAPS

PLANTS = ("plant", "plant_min", "plant_max")
WORD_SCALE = 64
"""Taps that were multiplied by at least this, to whole numbers, are taken for words."""

_PARTNERS = (
    *(("numerator", "denominator"), ("num", "den")),
    *(("Numerator", "Denominator"), ("Num", "Den"), ("NUM", "DEN")),
    *(("^bb", "aa"), ("^b", "a"), ("^B", "A"), ("(?<=_)b$", "a"), ("^n", "d"), ("^N", "D")),
)
_INPUT_MATRICES = (
    *(("A", "B"), ("^a", "b"), ("^F$", "G"), ("^G$", "H")),
    *(("Phi", "Gamma"), ("phi", "gamma"), ("PHI", "GAMMA"), ("Phi", "Gam")),
)
_SAYS_DISCRETE = re.compile(
    r"(?i:num|numerator|b|n|a)_?(?i:d|z|disc|discrete|dig|digital)(?:\d+|_\w+)?|\w+_[dz]|(?i:phi)"
)
_MOST_NESTED = 10_000
_PERIODS = ("Ts", "ts", "T", "dt", "h", "Tsamp", "fs", "Fs")


def key_of(workspace: Workspace, names: Names) -> Origin:
    """The assignment that gives the poles. A continuous system and its discrete form share C and D."""
    is_pair = (
        len(names) == 2 and NO_POLES not in names and not are_sections(names[0], _value(workspace, names[0]))
    )
    return workspace.variables[names[is_pair]].origin


def feeds(workspace: Workspace, names: Names, others: Names) -> bool:
    return key_of(workspace, names) in workspace.ancestry(*others)


def is_prototype(workspace: Workspace, names: Names) -> bool:
    """Whether they are continuous-time data."""
    telling = names[:1] if len(names) == 4 and not workspace.first_release else names
    analog = any(is_continuous(_value(workspace, name)) for name in telling if name != NO_POLES)
    return analog or key_of(workspace, names) in ancestry(workspace.usage.continuous)


def is_unsampled(workspace: Workspace, names: Names) -> bool:
    """Whether the poles come from a continuous-time system, with no sign of a sample time on the way."""
    if len(names) == 1 and not isinstance(_value(workspace, names[0]), Matrix):
        return False
    if "Ts" in workspace and getattr(_value(workspace, "Ts"), "data", None) == (0,):
        return True  # As MATLAB marks continuous time.
    sources, periods = ancestry([key_of(workspace, names)]), _periods(workspace)
    return ANALOG in sources and not sources & {SAMPLED, *periods} and names not in workspace.usage.filtered


def with_passing(workspace: Workspace) -> tuple[Workspace, dict[Names, bool]]:
    """With variables such as `b@12`, for what `b` held in line 12; and whether each system is used."""
    variables, found = dict(workspace.variables), dict[Names, bool]()
    for passing in workspace.usage.passing:
        names = tuple(passing.parts)
        if not _holds(workspace.variables, passing, ""):
            line = workspace.source.error("", passing.at).line
            places = (f"@{line}" + f".{k}" * (k > 1) for k in itertools.count(1))
            place = next(x for x in places if _holds(variables, passing, x, if_set=True))
            names = tuple(name + place for name in names)
            variables.update(zip(names, passing.parts.values(), strict=True))
        if len(names) == 1 and not is_discrete(variables[names[0]].value):
            names = (*names, NO_POLES)
        found[names] = found.get(names, False) or passing.is_used
    return replace(workspace, variables=variables), found


def _holds(variables: Mapping[str, Variable], passing: Passing, place: str, if_set: bool = False) -> bool:
    return all(
        variables[name + place].value is part.value if name + place in variables else if_set
        for name, part in passing.parts.items()
    )


def linear_phase(workspace: Workspace) -> list[Names]:
    """Symmetric vectors, but not those that another is made from; and the filter designer's `Num`."""
    found = [
        (name, NO_POLES)
        for name, variable in workspace.variables.items()
        if isinstance(taps := variable.value, Matrix)
        and min(taps.shape) == 1
        and (_is_symmetric(taps.data) or name == "Num")
    ]
    sources = ancestry(x for name, _ in found for x in workspace.variables[name].origin.sources)
    return [names for names in found if key_of(workspace, names) not in sources]


def _is_symmetric(taps: tuple[Number, ...]) -> bool:
    if not 4 < len(taps) <= MAX_TAPS or any(isinstance(x, complex) for x in taps):
        return False
    size = max(map(modulus, taps))
    return 0 < size < 1 and all(modulus(x - y) < size / 10**9 for x, y in zip(taps, taps[::-1], strict=True))


def objects(workspace: Workspace) -> list[Names]:
    return [
        (name,)
        for name, variable in workspace.variables.items()
        if is_discrete(variable.value) and name not in PLANTS and not is_operator(variable.value)
    ]


def nested(workspace: Workspace) -> list[str]:
    """An expression for each discrete system inside a struct or a cell array."""
    found: list[str] = []
    pending = deque((name, variable.value) for name, variable in workspace.variables.items())
    for _ in range(_MOST_NESTED):
        if not pending:
            break
        name, value = pending.popleft()
        if isinstance(value, Struct):
            pending += [(f"{name}.{key}", part) for key, part in value.fields.items()]
        elif isinstance(value, Cell):
            pending += [(f"{name}{{{k}}}", part) for k, part in enumerate(value.items[:100], 1)]
        elif name not in workspace and is_discrete(value):
            found.append(name)
    return found


def designed(workspace: Workspace) -> list[Names]:
    """What `butter`, `c2dm` and their like returned, and the `b a` of the signal processing books."""
    variables, usage = workspace.variables, workspace.usage
    holders = {id(variable.value): name for name, variable in variables.items()}
    found = [
        (*(holders[id(part)] for part in results), *[NO_POLES] * _is_fir(results))
        for results in usage.designs
        if len(results) != 3 and all(id(part) in holders for part in results)
    ]
    found += _still_held(workspace, usage.design_names)
    if "b" in workspace and "a" in workspace:
        pair = [_value(workspace, name) for name in "ba"]
        widths = [part.width for part in pair if isinstance(part, Matrix) and part.height == 1]
        unknown = [part for part in pair if isinstance(part, Unknown)]
        is_filter = len(widths) == 2 and max(widths) > 1 and any(getattr(pair[1], "data", ())[:1])
        if getattr(pair[0], "peak", None) and getattr(pair[1], "data", None) != (1,):
            # `a` may be left over from another filter.
            is_filter = is_filter and _is_pair(workspace, ("b", "a"))
            found += [("b", NO_POLES)] * (("b", "a") not in usage.filtered) + [("b", "a")] * is_filter
        elif is_filter or any(part.system or part.deferred for part in unknown):
            found = [*(names for names in found if names != ("b", NO_POLES)), ("b", "a")]
    taps = [name for name, variable in variables.items() if getattr(variable.value, "peak", None)]
    return found + [(name, NO_POLES) for name in taps if not any(names[0] == name for names in found)]


def by_name(workspace: Workspace) -> list[Names]:
    """Parts that belong together by their names, or because the script filters with them."""
    found = [
        names for names in _still_held(workspace, workspace.usage.filtered) if _is_pair(workspace, names)
    ]
    for name, variable in workspace.variables.items():
        if "sos" in name.lower() and are_sections(name, variable.value):
            found.append(sections_named(workspace, name))
        else:
            found += [pair for pair in _partners(workspace, name, _PARTNERS) if _is_pair(workspace, pair)][:1]
    return found + state_spaces(workspace)


def says_discrete(workspace: Workspace, names: Names) -> bool:
    """Whether more than a likeness of names speaks for a discrete system."""
    if names in workspace.usage.filtered or are_sections(names[0], _value(workspace, names[0])):
        return True
    return _SAYS_DISCRETE.fullmatch(names[0]) is not None


def sections_named(workspace: Workspace, name: str) -> Names:
    """MATLAB's filter designer exports `SOS`, and in `G` a gain for each section and one for the output."""
    sections = _value(workspace, name)
    for gain in (re.sub("(?i)sos", letter, name) for letter in "Gg"):
        if (
            gain in workspace
            and isinstance(gains := _value(workspace, gain), Matrix)
            and isinstance(sections, Matrix)
        ):
            applied = workspace.variables[gain].origin in workspace.ancestry(name)
            if min(gains.shape) == 1 and len(gains.data) == sections.height + 1 and not applied:
                return name, gain
    return (name,)


def state_spaces(workspace: Workspace) -> list[Names]:
    """Such as `Ad Bd C D`, and whatever was computed from `A` and a sample time."""
    found: list[Names] = []
    periods = _periods(workspace)
    for name, variable in workspace.variables.items():
        if not isinstance(a := variable.value, Matrix) or a.height != a.width or not a.data or name == "A":
            continue
        inputs = [
            b for _, b in _partners(workspace, name, _INPUT_MATRICES) if _height(workspace, b) == a.height
        ]
        from_a = (
            "A" in workspace and _height(workspace, "A") == a.height and feeds(workspace, ("A",), (name,))
        )
        if (
            a.height > 1
            and not inputs
            and from_a
            and "B" in workspace
            and _is_sampled(workspace, name, periods)
        ):
            shape = getattr(_value(workspace, "B"), "shape", None)
            alike = [b for b in workspace.variables if getattr(_value(workspace, b), "shape", ()) == shape]
            inputs = [b for b in alike if b not in ("B", name) and feeds(workspace, ("B",), (b,))] or ["B"]
        if inputs and (a.height > 1 or from_a or _SAYS_DISCRETE.fullmatch(name)):
            outputs, direct = (_output_matrix(workspace, name, letter) for letter in "CD")
            if outputs:
                found.append((name, inputs[0], outputs, direct or "0"))
    return found


def _output_matrix(workspace: Workspace, states: str, letter: str) -> str | None:
    """The C or D that goes with this A. Tustin's method changes them too, and one book calls them H and J."""
    own, size = states.replace("A", letter, 1), _height(workspace, states)
    for name in (own, own.removesuffix("d"), "HJ"[letter == "D"] * states.lower().startswith("phi"), letter):
        if name == states or name not in workspace:
            continue
        if letter == "D" or size in getattr(_value(workspace, name), "shape", (size,)):
            return name
    return None


def word_scale(workspace: Workspace, names: Names) -> int | None:
    """The power of two by which designed taps seem to have been scaled, to make words of them."""
    taps = _value(workspace, names[0])
    if (
        not isinstance(taps, Matrix)
        or not taps.peak
        or not (largest := max(map(modulus, taps.data))) < math.inf
    ):
        return None
    is_scaled = largest >= taps.peak * (WORD_SCALE - 1) and largest > 2
    return 2 ** round(math.log2(largest / taps.peak)) if is_scaled else None


def _periods(workspace: Workspace) -> set[Origin]:
    return {workspace.variables[name].origin for name in _PERIODS if name in workspace}


def _value(workspace: Workspace, name: str) -> Value:
    return workspace.variables[name].value


def _height(workspace: Workspace, name: str) -> int | None:
    return value.height if isinstance(value := _value(workspace, name), Matrix) else None


def _is_fir(results: tuple[Value, ...]) -> bool:
    return len(results) == 1 and getattr(results[0], "gain", None) is None


def is_operator(system: object) -> bool:
    """`z = tf('z', Ts)` or `s = tf('s')`."""
    return (getattr(system, "num", None), getattr(system, "den", None)) == ((1, 0), (1,))


def _still_held(workspace: Workspace, noted: dict[Names, Origin]) -> list[Names]:
    """Those whose variables have at most been changed since, and not replaced."""
    return [
        names
        for names, origin in noted.items()
        if all(name in workspace or name == NO_POLES for name in names)
        and origin in workspace.ancestry(*names)
    ]


def _partners(workspace: Workspace, name: str, table: tuple[tuple[str, str], ...]) -> Iterator[Names]:
    for pattern, replacement in table:
        if (other := re.sub(pattern, replacement, name, count=1)) != name and other in workspace:
            yield name, other


def _is_pair(workspace: Workspace, names: Names) -> bool:
    parts = [_value(workspace, name) for name in names if name != NO_POLES]
    parts = [part.items[0] if isinstance(part, Cell) and len(part.items) == 1 else part for part in parts]
    if names in workspace.usage.filtered and any(isinstance(part, Unknown) for part in parts):
        return not any(isinstance(part, Unknown) and part.deferred for part in parts)
    vectors = [part for part in parts if isinstance(part, Matrix) and min(part.shape) == 1]
    if len(vectors) != len(parts) or (len(vectors) == 2 and not vectors[1].data[0]):
        return False
    if len(vectors) == 2 and vectors[0].peak and feeds(workspace, names, names[:1]):
        return False  # The gains of the bands, as in `b = firpm(n, f, a)`.
    return max(len(part.data) for part in vectors) > 1


def _is_sampled(workspace: Workspace, name: str, periods: set[Origin]) -> bool:
    """Whether it comes from A and a sample time, or is I + h A for some h."""
    if (periods & workspace.ancestry(name)) - workspace.ancestry("A"):
        return True
    a, sampled = (_value(workspace, x) for x in ("A", name))
    assert isinstance(a, Matrix) and isinstance(sampled, Matrix)
    steps = [x - (k % (a.height + 1) == 0) for k, x in enumerate(sampled.data)]
    h = next((step / x for step, x in zip(steps, a.data, strict=False) if x), 0)
    return 0 < h.real < 1 and all(
        modulus(step - h * x) < 1e-12 for step, x in zip(steps, a.data, strict=False)
    )
