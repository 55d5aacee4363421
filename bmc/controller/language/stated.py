"""Settings that a file states under another name or in the wrong place. Each is honoured or refused."""

from dataclasses import replace
from difflib import get_close_matches

from bmc.controller.language.matlab.values import Matrix, Struct, Unknown, are_equal
from bmc.controller.language.matlab.workspace import Workspace
from bmc.controller.language.settings import SETTINGS

ALIASES = {
    "range": "input_range",
    "max_error": "error_limit",
    "_POr": "overshoot_limit",
    "default_realization": "realization",
}
"""DSVerifier's names."""
_ORDINARY = ("delta", "x0", "K", "ts", "p", "band")
"""Settings whose names scripts also use for other things."""
_LIKE_OTHER_NAMES = ("feedback_sign", "delta", "formats", "adc_bits", "adc_range", "decimation")
"""A near miss, such as `dac_bits`, is no misspelling of these."""
_SHORT = {"X0": "x0", "Tsr": "tsr", "TSR": "tsr", "Range": "input_range"}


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
            advice = f"--set {name}=VALUE states it, and `clear {alias}` leaves it out"
            raise workspace.error(alias, f"it is not clear whether {alias} is the setting {name}: {advice}")
    return replace(workspace, variables=variables)


def _is_range(value: object) -> bool:
    return isinstance(value, Matrix) and (value.width == 2 or value.shape == (2, 1))


def refuse_dropped(workspace: Workspace) -> None:
    """`roundng = 'floor'` would otherwise be an idle variable, and the wrong arithmetic would be checked."""
    variables, usage = workspace.variables, workspace.usage
    missing = [name for name in SETTINGS if name not in variables and name not in _ORDINARY]
    for name in missing:
        if name in usage.cleared:
            raise workspace.source.error(
                f"this clears the setting {name}; state it afterwards", usage.cleared[name]
            )
    for name, variable in variables.items():
        if name in SETTINGS or name in ALIASES or name in usage.read or isinstance(variable.value, Unknown):
            continue
        fields = variable.value.fields if isinstance(variable.value, Struct) else {}
        for key in fields:
            if ALIASES.get(key, key) in missing and key != "range":
                raise workspace.error(
                    name, f"{name}.{key} is no setting; write {ALIASES.get(key, key)} alone"
                )
        near = [_SHORT[name]] if name in _SHORT and name not in usage.shown else []
        if len(name) > 5 and name.isidentifier():
            near = get_close_matches(name.lower().removesuffix("_mode"), SETTINGS, n=1, cutoff=0.83)
        if near and near[0] not in variables and near[0] not in _LIKE_OTHER_NAMES:
            raise workspace.error(
                name, f"{name} is not a setting, and nothing uses it; did you mean {near[0]}?"
            )
