"""Settings that a file states under another name or in the wrong place. Each is honoured or refused."""

import re
from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches

from bmc.controller.language import frequency
from bmc.controller.language.matlab.values import Matrix, Struct, System, Unknown, Value, are_equal
from bmc.controller.language.matlab.workspace import Workspace
from bmc.controller.language.settings import SETTINGS, WORDS
from bmc.errors import InputError
from encoders.controller.design import Realization

ALIASES = {
    "range": "input_range",
    "max_error": "error_limit",
    "_POr": "overshoot_limit",
    "default_realization": "realization",
}
"""DSVerifier's names."""
_ORDINARY = ("delta", "x0", "K", "ts", "p", "band")
"""Settings whose names scripts also use for other things."""
_ALSO_CALCULATED_WITH = ("adc_bits", "adc_range", "decimation", "coefficient_bits", "error_feedback", "fused")
"""A script may have these for calculations of its own."""
_LIKE_OTHER_NAMES = ("feedback_sign", "delta", "formats", "adc_bits", "adc_range", "decimation")
"""A near miss, such as `dac_bits`, is no misspelling of these."""
_SHORT = {"X0": "x0", "Tsr": "tsr", "TSR": "tsr", "Range": "input_range"}
_SYNONYMS = {
    **dict.fromkeys(("max_error", "error_max", "error_bound"), "error_limit"),
    **dict.fromkeys(("input_min", "input_max", "max_input"), "input_range"),
    **dict.fromkeys(("output_min", "output_max"), "output_limit"),
    **dict.fromkeys(("max_overshoot", "por"), "overshoot_limit"),
}
_SETTING_OF_WORD = {
    **dict.fromkeys((form.lower() for form in Realization), "realization"),
    **dict.fromkeys(("floor", "nearest"), "rounding"),
    **dict.fromkeys(("saturate", "wrap"), "overflow"),
    **dict.fromkeys(("float32", "float64"), "number_type"),
    **dict.fromkeys(("clamp", "conditional", "back-calculation"), "anti_windup"),
}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
_FILLERS = ("mode", "method", "action", "factor")
_DEEPEST_FIELD = 4
_MOST_FIELDS = 10_000


def states_format(workspace: Workspace) -> bool:
    """Whether the file is written for bmc. In any other, a name like a setting's is more likely chance."""
    names = ("int_bits", "frac_bits", "preset", "number_type")
    stated = (workspace.variables[name] for name in names if name in workspace)
    return any(variable.at is not None or not variable.overridden for variable in stated)


def without_own_variables(workspace: Workspace, needs_band: bool, facts: list[str]) -> Workspace:
    """A script may count overflows in `overflow`, or compute a rate from its `decimation`."""
    variables, usage, is_for_bmc = dict(workspace.variables), workspace.usage, states_format(workspace)
    stated = {name: variable.value for name, variable in variables.items() if not variable.overridden}
    for name in (*_ALSO_CALCULATED_WITH, *("band",) * needs_band):
        if name in stated and name in usage.read:
            if is_for_bmc:
                raise _unclear(workspace, name, name)
            facts.append(
                f"{name} is the script's own variable, as it computes with it; --set makes it a setting"
            )
            del variables[name]
    for name in ("overflow", "accumulator"):
        if name in stated and not is_for_bmc and not isinstance(stated[name], str):
            del variables[name]
    if "tsr" in variables and "p" in stated and "p" in usage.roots:
        raise workspace.error("p", "p holds poles here, but tsr needs it as a percentage: rename the poles")
    return replace(workspace, variables=variables)


def _unclear(workspace: Workspace, variable: str, name: str) -> InputError:
    advice = f"--set {name}=VALUE states it, and `clear {variable}` leaves it out"
    question = (
        f"is the setting {name}" if variable != name else "is a setting, as the script computes with it"
    )
    return workspace.error(variable, f"it is not clear whether {variable} {question}: {advice}")


def with_aliases(workspace: Workspace, limit_is_given: bool) -> Workspace:
    """Scripts also have a `max_error` of their own, which they compute from a simulation."""
    variables, usage = dict(workspace.variables), workspace.usage
    settings = {variables[name].origin for name in SETTINGS if name in variables}
    for alias, name in ALIASES.items():
        if alias not in variables or (
            isinstance(value := variables[alias].value, Unknown) and not value.deferred
        ):
            continue
        stated, own = variables[alias], variables.get(name)
        if alias == "range" and (alias in usage.read | usage.shown or not _is_range(value)):
            is_idle = alias not in usage.read | usage.shown
            if (is_idle or _is_range(value)) and not own and states_format(workspace):
                raise _unclear(workspace, alias, name)
            continue
        if (own and own.overridden and not stated.overridden) or (name == "error_limit" and limit_is_given):
            continue
        is_plain = (
            set(stated.origin.sources) <= settings
            and alias not in usage.read
            and not isinstance(value, Unknown)
        )
        if own and is_plain and not stated.overridden and not are_equal(own.value, value):
            raise workspace.error(alias, f"{alias} is DSVerifier's name for {name}, and the two differ")
        if stated.overridden or (is_plain and not own):
            variables[name] = stated
        elif not own and not isinstance(value, Unknown):
            raise _unclear(workspace, alias, name)
    return replace(workspace, variables=variables)


def _is_range(value: object) -> bool:
    return isinstance(value, Matrix) and (value.width == 2 or value.shape == (2, 1))


def refuse_dropped(workspace: Workspace, realization: str | None) -> None:
    """`roundng = 'floor'` would otherwise be an idle variable, and the wrong arithmetic would be checked."""
    variables, usage, is_for_bmc = workspace.variables, workspace.usage, states_format(workspace)
    form = realization or (variables["realization"].value if "realization" in variables else "")
    is_needed = {
        "delta": any(each.is_delta and each == str(form).upper() for each in Realization),
        "band": frequency.is_wanted(workspace, ()),
        "p": "tsr" in variables,
    }
    telling = [name for name in SETTINGS if name not in _ORDINARY or is_needed.get(name)]
    missing = [name for name in telling if name not in variables]
    for name in missing:
        if name in usage.cleared:
            raise workspace.source.error(
                f"this clears the setting {name}; state it afterwards", usage.cleared[name]
            )
    for name, at in usage.undefined.items():
        if ALIASES.get(name, name) in missing and (name != "range" or workspace.source.main.ending == ".ss"):
            raise workspace.source.error(f"this does not set {name}; write {name} = VALUE", at)
    for name, at in usage.idle_locals.items():
        if is_for_bmc and name in missing:
            raise workspace.source.error(
                f"{name} is lost when this function returns; state it in the script", at
            )
    for name, variable in variables.items():
        if name in SETTINGS or name in ALIASES or not name.isidentifier():
            continue
        is_idle = name not in usage.read
        for label, key, value in _fields(name, variable.value) if is_idle or is_for_bmc else ():
            if key == "range" and not (is_for_bmc and is_idle and _is_range(value)):
                continue
            setting = ALIASES.get(key, key)
            if is_for_bmc and is_idle and setting not in SETTINGS:
                setting = misspelt(key, value, missing, is_plain=True) or key
            if setting in missing or (setting in telling and _contradicts(workspace, setting, value)):
                raise workspace.error(name, f"{label} is no setting; write {setting} alone")
        for setting in missing if is_for_bmc and not is_idle else ():
            is_alike = name.lower().replace("_", "") == setting.replace("_", "")
            if is_alike and "_" in setting and setting not in _ALSO_CALCULATED_WITH:
                raise _unclear(workspace, name, setting)
        if is_idle and not (name in _SHORT and name in usage.shown):
            is_plain = is_for_bmc and set(variable.origin.sources) <= {
                variables[each].origin for each in SETTINGS if each in variables
            }
            meant = misspelt(name, variable.value, missing, is_plain) or _SHORT.get(name)
            if is_for_bmc and name.lower() == "plant" and isinstance(variable.value, System):
                meant = "plant"
            if meant and meant not in variables and not isinstance(variable.value, Unknown):
                raise workspace.error(
                    name, f"{name} is not a setting, and nothing uses it; did you mean {meant}?"
                )


def _fields(name: str, value: Value) -> Iterator[tuple[str, str, Value]]:
    """The full name, the last name and the value of each field, in inner structs too."""
    pending = [(name, value)]
    for label, struct in pending:
        if isinstance(struct, Struct) and label.count(".") < _DEEPEST_FIELD and len(pending) < _MOST_FIELDS:
            for key, part in struct.fields.items():
                pending.append((f"{label}.{key}", part))
                yield f"{label}.{key}", key, part


def _contradicts(workspace: Workspace, name: str, value: Value) -> bool:
    """Whether a field gives another value to a setting that was not taken from any struct."""
    stated = workspace.variables[name]
    if stated.overridden or stated.origin.sources or name in _ORDINARY:
        return False
    return all(isinstance(x, Matrix | str) for x in (value, stated.value)) and not are_equal(
        stated.value, value
    )


def misspelt(name: str, value: Value, missing: list[str], is_plain: bool) -> str | None:
    """The setting that is meant. For a constant in a file written for bmc, less likeness is enough."""
    near = get_close_matches(name.lower().removesuffix("_mode"), SETTINGS, n=1, cutoff=0.83) * (len(name) > 5)
    if near and near[0] not in _LIKE_OTHER_NAMES:
        return near[0] if near[0] in missing else None
    if not is_plain:
        return None
    words = [word for word in map(str.lower, _WORD.findall(name)) if word not in _FILLERS]
    for spelling, setting in ({each: each for each in missing} | _SYNONYMS).items():
        if setting in missing and _abbreviates(words, spelling.split("_")):
            return setting if setting not in WORDS or isinstance(value, str) else None
    if near and near[0] in missing and near[0] != "feedback_sign" and near[0][0] == name[0].lower():
        return near[0] if near[0] != "formats" or isinstance(value, Struct) else None
    meant = _SETTING_OF_WORD.get(value.lower()) if isinstance(value, str) else None
    return meant if meant in missing else None


def _abbreviates(words: list[str], parts: list[str]) -> bool:
    """As `coef_bits` and `CoefficientBits` do `coefficient_bits`, and `bands` does `band`."""
    if "".join(words) in ("".join(parts), "".join(parts) + "s"):
        return True
    shortest = 3 if parts[1:] else 5
    return len(words) == len(parts) and all(
        part == word or (len(word) >= shortest and part.startswith(word))
        for word, part in zip(words, parts, strict=True)
    )
