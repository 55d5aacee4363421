"""Read a controller: a script or `.ss` file, a `.mat` file, or DSVerifier's C initializers."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from fractions import Fraction

from bmc.controller.language import frequency, initializers, limits, loop, numbers, settings, stated
from bmc.controller.language.choice import choose
from bmc.controller.language.matlab import values
from bmc.controller.language.matlab.folder import Folder
from bmc.controller.language.matlab.matfile import read_mat
from bmc.controller.language.matlab.script import evaluate_expression, evaluate_script
from bmc.controller.language.matlab.values import ScriptError, Value, as_int, exact_vector, scalar
from bmc.controller.language.matlab.workspace import (
    CHOSEN_STATES,
    SAVE_ADVICE,
    Names,
    Variable,
    Workspace,
    system_option,
)
from bmc.controller.language.settings import SETTINGS, not_negative, one_of, positive
from bmc.controller.language.systems import COUNTS, channels_of, system_named
from bmc.controller.language.uncertainty import plant_bounds
from bmc.controller.model import Controller
from bmc.controller.options import ControllerOptions
from bmc.errors import InputError, suggest
from bmc.source import Inputs, Source
from encoders.controller import presets
from encoders.controller.design import (
    MAX_STATES,
    Cascade,
    Design,
    Realization,
    StateSpace,
    System,
    Unrealizable,
)
from encoders.controller.frequency import FrequencySpec

_MOST_NEEDED_SINGLY = 4


def read(inputs: Inputs, options: ControllerOptions) -> Controller:
    """Simulations and responses are left out at first, and computed only if the controller needs them."""
    needed: set[object] = set()

    def is_needed(at: int) -> bool:
        return at in needed or len(needed) > _MOST_NEEDED_SINGLY

    while True:
        try:
            return _controller(_workspace(inputs, options.settings, is_needed), options)
        except values.Needed as need:
            needed.update(need.args)


def _controller(workspace: Workspace, options: ControllerOptions) -> Controller:
    if not workspace.first_release:
        workspace = stated.with_aliases(workspace, options.limit is not None)
        stated.refuse_dropped(workspace, options.realization)
    workspace, names = choose(workspace, options.system, options.closed_loop and "K" in workspace)
    others = {name for name in workspace.variables if name.isidentifier()} - {*names, *SETTINGS, *COUNTS}
    facts = [f"checking {' '.join(names)}"] if others - {*stated.ALIASES} else []
    if not workspace.first_release:
        workspace = stated.without_own_variables(
            workspace, frequency.is_wanted(workspace, options.properties), facts
        )
    design = limits.with_limits(workspace, names, _design(workspace, names, options, facts), facts)
    tsr = workspace.optional("tsr", not_negative)
    limit = workspace.optional("error_limit", not_negative)
    plant = design.system if design.gain is not None else design.plant
    return Controller(
        workspace.source.name,
        design,
        error_limit=limit if options.limit is None else Fraction(repr(options.limit)),
        sample_time=loop.sample_time(workspace, names, design.plant is not None) if tsr is not None else None,
        settling_time=tsr,
        # Scripts also call their poles p, so it is a setting only beside tsr.
        settling_band=workspace.optional("p", positive) if tsr is not None else None,
        overshoot_limit=workspace.optional("overshoot_limit", not_negative),
        response_limits=limits.response_limits(workspace, design),
        frequency=frequency.frequency_spec(
            workspace, loop.sample_time(workspace, names, design.plant is not None)
        )
        if frequency.is_wanted(workspace, options.properties)
        else FrequencySpec(),
        plant_bounds=plant_bounds(workspace, plant),
        missing_format=settings.format_fault(workspace, design),
        facts=tuple(facts),
        places=_places(workspace),
    )


def _workspace(
    inputs: Inputs, changes: Mapping[str, str | float], is_needed: Callable[[int], bool]
) -> Workspace:
    """The file's variables, with `--set` applied."""
    source, first_release = inputs.models[0], inputs.from_first_release
    folder = Folder(source, inputs.attached)
    overrides = {name: _override(name, value, first_release) for name, value in changes.items()}
    if source.ending in (".mat", ".c"):
        if source.ending == ".c":
            variables = initializers.read_variables(source, first_release)
        else:
            variables = {name: Variable(value) for name, value in read_mat(source).items()}
        given = {name: Variable(value, overridden=True) for name, value in overrides.items()}
        workspace, known = Workspace(folder, variables | given, first_release=first_release), set(variables)
    else:
        workspace = evaluate_script(folder, overrides, is_needed, first_release)
        known = {name for name, variable in workspace.variables.items() if variable.at is not None}
    known |= {
        *SETTINGS,
        *stated.ALIASES,
        *workspace.usage.read,
        *workspace.usage.shown,
        "controller",
        "plant",
        "Ts",
    }
    for name in {name for name in overrides if not name.startswith("formats.")} - known:
        raise InputError(
            f"--set {name}: there is no such setting or variable{suggest(name, known)}", source.name
        )
    return workspace


def _override(name: str, value: str | float, first_release: bool) -> Value:
    if not isinstance(value, str):
        return scalar(
            value if isinstance(value, int) else Fraction(repr(value)) if value - value == 0 else value
        )
    if name in settings.WORDS:
        return value.strip("'\" ")
    try:
        return evaluate_expression(Source.of(name, value), first_release)
    except InputError as error:
        raise InputError(f"--set {name}: {error.message}") from None


def _design(workspace: Workspace, names: Names, options: ControllerOptions, facts: list[str]) -> Design:
    system = system_named(workspace, names)
    if isinstance(system, StateSpace) and not workspace.first_release:
        _refuse_chosen_states(workspace, names, system)
    system = _with_initial_state(workspace, system, facts)
    is_guessed = options.system is None and len(names) == 1 and not workspace.first_release
    if isinstance(system, Cascade) and (names == ("sos",) or is_guessed):
        _refuse_idle_gain(workspace, names[0])
    plant = loop.plant_of(workspace, names, facts)
    gain = loop.gain_of(workspace, system) if options.closed_loop and plant is None else None
    if plant is not None:
        system = loop.with_sign(workspace, names, system, plant, facts)
    elif "feedback_sign" in workspace and not workspace.first_release:
        raise workspace.error("feedback_sign", "feedback_sign needs a variable plant beside the controller")
    elif (
        gain is None
        and "K" in workspace
        and "K" not in workspace.usage.read
        and isinstance(system, StateSpace)
    ):
        facts.append("K is not used: --closed-loop closes the loop with it")
    inputs = channels_of(system)[0] if plant is None else channels_of(plant)[1]
    ranges = settings.input_ranges(workspace, inputs)
    if ranges is None:
        facts.append("no input_range is given, so every input is taken to lie in [-1, 1]")
    realization = _realization(workspace, options)
    delta = workspace.optional("delta", positive) if realization and realization.is_delta else None
    design = Design(
        system,
        settings.arithmetic_of(workspace),
        ranges or ((Fraction(-1), Fraction(1)),) * inputs,
        realization,
        delta or Fraction(1),
        gain,
        plant,
    )
    design = numbers.with_number_formats(workspace, design)
    if "preset" in workspace:
        return _with_preset(workspace, design, facts)
    if "post_shift" in workspace:
        raise workspace.error("post_shift", "post_shift belongs to a preset, such as preset = 'cmsis-q15'")
    return design


def _realization(workspace: Workspace, options: ControllerOptions) -> Realization | None:
    if options.realization is None:
        return workspace.optional("realization", one_of(Realization))
    try:
        return one_of(Realization)(options.realization)
    except ScriptError as error:
        raise InputError(f"--realization: {error}") from None


def _with_preset(workspace: Workspace, design: Design, facts: list[str]) -> Design:
    preset = presets.PRESETS[workspace.get("preset", one_of(presets.PRESETS))]
    if design.realization not in (None, form := preset.realization.form, preset.realization):
        what = f"a cascade of {form} sections" if preset.realization.is_cascade else form
        raise workspace.error("preset", f"{preset.name} is {what}, not {design.realization}")
    try:
        chosen = presets.with_preset(design, preset, workspace.optional("post_shift", as_int))
    except Unrealizable as fault:
        raise workspace.error(fault.setting if fault.setting in workspace else "preset", str(fault)) from None
    # A preset from --set replaces the file's arithmetic. Anything else beside a preset would be ignored.
    variables = workspace.variables
    own = ("number_type", "formats", "coefficient_bits", "error_feedback") * (not workspace.first_release)
    own += ("fused",) * design.arithmetic.fused
    for name in (*settings.ARITHMETIC, *own, *(name for name in variables if name.startswith("formats."))):
        if name in variables and (variables[name].overridden or not variables["preset"].overridden):
            raise workspace.error(name, f"{name} cannot be set: preset {preset.name} fixes the arithmetic")
    shift = f" with post_shift = {chosen.arithmetic.coefficient.int_bits - 1}" * preset.has_post_shift
    facts.append(f"preset {preset.name}{shift}, the arithmetic of {preset.function}")
    return chosen


def _refuse_chosen_states(workspace: Workspace, names: Names, system: StateSpace) -> None:
    if CHOSEN_STATES in workspace.ancestry(*names):
        whole = names[0] if len(names) == 1 else f"ss({','.join(names)},-1)"
        advice = f"{system_option([f'tf({whole})'])} checks its transfer function; or use tf2ss, or "
        raise workspace.error(
            names[0],
            f"the states of {' '.join(names)} come from a transfer function, for which tools each choose"
            f" their own: {advice * (channels_of(system) == (1, 1))}{SAVE_ADVICE}",
        )


def _with_initial_state(workspace: Workspace, system: System, facts: list[str]) -> System:
    """Scripts also start their own simulations from an `x0`."""
    usage, is_filter = workspace.usage, not isinstance(system, StateSpace)
    if "x0" not in workspace or (is_filter and "x0" in usage.read | usage.shown):
        return system
    value = workspace.variables["x0"].value
    if "x0" in usage.read | usage.shown and not (
        workspace.variables["x0"].overridden or workspace.first_release
    ):
        start = value.data if isinstance(value, values.Matrix) else ()
        between = "; " if getattr(value, "width", 1) == 1 else " "
        option = f'--set "x0=[{between.join(f"{float(x.real):.12g}" for x in start[:MAX_STATES])}]"'
        if any(start) and len(start) == getattr(system, "states", 0) and "x0" in usage.read:
            choice = f"{option} starts it there, and an x0 of zeros from rest"
            raise workspace.error("x0", f"x0 could be the checked system's, or only a simulation's: {choice}")
        if any(start):
            facts.append(f"x0 is the start of the script's own simulation; {option} starts the check there")
        return system
    x0 = workspace.optional("x0", exact_vector)
    if not x0 or not any(x0):
        return system
    if not isinstance(system, StateSpace):
        raise workspace.error("x0", "x0 is for a state-space system; a filter starts from rest")
    if len(x0) != system.states:
        raise workspace.error("x0", f"x0 has {len(x0)} elements, but the system has {system.states} states")
    return replace(system, x0=x0)


def _refuse_idle_gain(workspace: Workspace, sections: str) -> None:
    """MATLAB's filter tools give the gain apart from the sections; without it this is another filter."""
    applied = workspace.get(sections, values.as_matrix).gain or 1
    used, usage = workspace.ancestry(sections), workspace.usage
    returned = [parts[-1] for parts in usage.designs if getattr(parts[0], "gain", None) is not None]
    likely = {"g", "G"} if sections == "sos" else set()
    if not workspace.first_release:
        likely |= {"g", "G", "gain", "ScaleValues", re.sub("(?i)sos", "G", sections)} - usage.read
        likely |= {names[-1] for names in usage.design_names if names[0] == sections}
    for name, gain in workspace.variables.items():
        if name not in likely and not (sections == "sos" and any(gain.value is value for value in returned)):
            continue
        if isinstance(gain.value, values.Unknown) and gain.value.deferred:
            raise values.Needed(gain.value.at)
        if (
            isinstance(gain.value, values.Matrix)
            and gain.origin not in used
            and gain.value.data != (applied,)
        ):
            advice = f"--system {sections},{name} applies it, and `clear {name}` leaves it out"
            raise workspace.error(name, f"it is not clear whether {name} is the gain of {sections}: {advice}")


def _places(workspace: Workspace) -> dict[str, tuple[int, int]]:
    errors = {name: workspace.error(name, "") for name in (*SETTINGS, "plant") if name in workspace}
    own = {name: error for name, error in errors.items() if error.file == workspace.source.name}
    return {name: (error.line, error.column) for name, error in own.items() if error.line and error.column}
