"""Read a controller: a script or `.ss` file, a `.mat` file, or DSVerifier's C initializers."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from fractions import Fraction

from bmc.controller.language import frequency, settings
from bmc.controller.language.choice import choose
from bmc.controller.language.matlab import values
from bmc.controller.language.matlab.script import evaluate_expression, evaluate_script
from bmc.controller.language.matlab.values import (
    ScriptError,
    Value,
    as_int,
    exact,
    exact_rows,
    exact_vector,
    scalar,
)
from bmc.controller.language.matlab.workspace import Variable, Workspace, ancestry
from bmc.controller.language.settings import SETTINGS, not_negative, one_of, positive
from bmc.controller.language.systems import COUNTS, Names, channels_of, system_named
from bmc.controller.language.uncertainty import plant_bounds
from bmc.controller.model import Controller
from bmc.controller.options import ControllerOptions
from bmc.errors import InputError, suggest
from bmc.source import Inputs, Source
from encoders.controller import presets
from encoders.controller.design import Cascade, Design, Matrix, Realization, StateSpace, System, Unrealizable
from encoders.controller.frequency import FrequencySpec

_MOST_NEEDED_SINGLY = 4


def read(inputs: Inputs, options: ControllerOptions) -> Controller:
    """Simulations and responses are left out at first, and computed only if the controller needs them."""
    needed: set[object] = set()

    def is_needed(at: int) -> bool:
        return at in needed or len(needed) > _MOST_NEEDED_SINGLY

    while True:
        try:
            return _controller(_workspace(inputs.models[0], options.settings, is_needed), options)
        except values.Needed as need:
            needed.update(need.args)


def _controller(workspace: Workspace, options: ControllerOptions) -> Controller:
    settings.refuse_misspellings(workspace)
    names = choose(workspace, options.system, options.closed_loop and "K" in workspace)
    others = {name for name in workspace.variables if name.isidentifier()} - {*names, *SETTINGS, *COUNTS}
    facts = [f"checking {' '.join(names)}"] if others else []
    design = _design(workspace, names, options, facts)
    tsr = workspace.optional("tsr", not_negative)
    limit = workspace.optional("error_limit", not_negative)
    plant = design.system if design.gain is not None else design.plant
    return Controller(
        workspace.source.name,
        design,
        error_limit=limit if options.limit is None else Fraction(repr(options.limit)),
        sample_time=_sample_time(workspace, names, design) if tsr is not None else None,
        settling_time=tsr,
        # Scripts also call their poles p, so it is a setting only beside tsr.
        settling_band=workspace.optional("p", positive) if tsr is not None else None,
        overshoot_limit=workspace.optional("overshoot_limit", not_negative),
        frequency=frequency.frequency_spec(workspace, _sample_time(workspace, names, design))
        if frequency.is_wanted(workspace, options.properties)
        else FrequencySpec(),
        plant_bounds=plant_bounds(workspace, plant),
        missing_format=None if "preset" in workspace else settings.missing_format(workspace),
        facts=tuple(facts),
        places=_places(workspace),
    )


def _workspace(
    source: Source, changes: Mapping[str, str | float], is_needed: Callable[[int], bool]
) -> Workspace:
    """The file's variables, with `--set` applied."""
    overrides = {name: _override(name, value) for name, value in changes.items()}
    if source.ending in (".mat", ".c"):
        from bmc.controller.language import initializers, matfile

        variables = (matfile if source.ending == ".mat" else initializers).read_variables(source)
        given = {name: Variable(value, overridden=True) for name, value in overrides.items()}
        workspace, known = Workspace(source, variables | given), set(variables)
    else:
        workspace = evaluate_script(source, overrides, is_needed)
        known = {name for name, variable in workspace.variables.items() if variable.at is not None}
    known |= {*SETTINGS, *workspace.used, "controller", "plant"}
    for name in overrides.keys() - known:
        raise InputError(
            f"--set {name}: there is no such setting or variable{suggest(name, known)}", source.name
        )
    return workspace


def _override(name: str, value: str | float) -> Value:
    if not isinstance(value, str):
        return scalar(
            value if isinstance(value, int) else Fraction(repr(value)) if value - value == 0 else value
        )
    if name in settings.WORDS:
        return value.strip("'\" ")
    try:
        return evaluate_expression(Source.of(name, value))
    except InputError as error:
        raise InputError(f"--set {name}: {error.message}") from None


def _design(workspace: Workspace, names: Names, options: ControllerOptions, facts: list[str]) -> Design:
    system = _with_initial_state(workspace, system_named(workspace, names))
    if names == ("sos",) and isinstance(system, Cascade):
        _refuse_idle_gain(workspace)
    plant = system_named(workspace, ("plant",)) if "plant" in workspace and names != ("plant",) else None
    gain = _gain(workspace, system) if options.closed_loop and plant is None else None
    if plant is not None:
        _check_periods(workspace, names)
    elif gain is None and "K" in workspace and "K" not in workspace.used and isinstance(system, StateSpace):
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
    preset = workspace.get("preset", one_of(presets.PRESETS))
    if design.realization not in (None, Realization.DFI, Realization.CDFI):
        raise workspace.error("preset", f"{preset} is a cascade of DFI sections, not {design.realization}")
    try:
        chosen = presets.with_preset(design, preset, workspace.optional("post_shift", as_int))
    except Unrealizable as fault:
        raise workspace.error(fault.setting if fault.setting in workspace else "preset", str(fault)) from None
    # A preset from --set replaces the file's arithmetic. Anything else beside a preset would be ignored.
    variables = workspace.variables
    for name in settings.ARITHMETIC:
        if name in variables and (variables[name].overridden or not variables["preset"].overridden):
            raise workspace.error(name, f"{name} cannot be set: preset {preset} fixes the arithmetic")
    facts.append(f"preset {preset} with post_shift = {chosen.arithmetic.coefficient.int_bits - 1}")
    return chosen


def _with_initial_state(workspace: Workspace, system: System) -> System:
    if "x0" in workspace.used and not isinstance(system, StateSpace):
        return system  # It starts one of the script's own simulations.
    x0 = workspace.optional("x0", exact_vector)
    if not x0 or not any(x0):
        return system
    if not isinstance(system, StateSpace):
        raise workspace.error("x0", "x0 is for a state-space system; a filter starts from rest")
    if len(x0) != system.states:
        raise workspace.error("x0", f"x0 has {len(x0)} elements, but the system has {system.states} states")
    return replace(system, x0=x0)


def _gain(workspace: Workspace, system: System) -> Matrix:
    if "K" not in workspace:
        raise InputError(
            "--closed-loop needs a gain K, or a plant beside the controller", workspace.source.name
        )
    if not isinstance(system, StateSpace):
        raise workspace.error("K", "the gain K needs a plant in state space")
    gain, size = workspace.get("K", exact_rows), workspace.get("K", values.as_matrix).size
    if size != (wanted := f"{system.inputs}x{system.states}"):
        raise workspace.error("K", f"K is {size}, but must be {wanted}: a row an input, and a column a state")
    return gain


def _refuse_idle_gain(workspace: Workspace) -> None:
    """MATLAB's filter tools give the gain apart from the sections; without it this is another filter."""
    applied = workspace.get("sos", values.as_matrix).gain or 1
    used = ancestry([workspace.variables["sos"].origin])
    returned = [parts[-1] for parts in workspace.filters if getattr(parts[0], "gain", None) is not None]
    for name, gain in workspace.variables.items():
        if name not in ("g", "G") and not any(gain.value is value for value in returned):
            continue
        if isinstance(gain.value, values.Skipped) and gain.value.deferred:
            raise values.Needed(gain.value.at)
        if (
            isinstance(gain.value, values.Matrix)
            and gain.origin not in used
            and gain.value.data != (applied,)
        ):
            advice = f"--system sos,{name} applies it, and `clear {name}` leaves it out"
            raise workspace.error(name, f"it is not clear whether {name} is the gain of sos: {advice}")


def _period(workspace: Workspace, name: str) -> Fraction | None:
    value = workspace.variables[name].value
    return exact(value.ts) if isinstance(value, values.System) and value.ts > 0 else None


def _differ(first: Fraction | None, second: Fraction | None) -> bool:
    return first is not None and second is not None and abs(first - second) > first / 10**9


def _check_periods(workspace: Workspace, names: Names) -> None:
    ours, theirs = _period(workspace, names[0]), _period(workspace, "plant")
    if ours and theirs and _differ(ours, theirs):
        raise workspace.error(
            "plant",
            f"the plant is sampled every {float(theirs):g} s, but the controller every {float(ours):g} s",
        )


def _sample_time(workspace: Workspace, names: Names, design: Design) -> Fraction | None:
    own = _period(workspace, names[0]) or (_period(workspace, "plant") if design.plant else None)
    stated = workspace.optional("ts", positive)
    if own and _differ(own, stated):
        raise workspace.error("ts", f"ts is the sample time, but the system's own is {float(own):g} s")
    return own or stated or workspace.optional("Ts", positive)


def _places(workspace: Workspace) -> dict[str, tuple[int, int]]:
    errors = {name: workspace.error(name, "") for name in (*SETTINGS, "plant") if name in workspace}
    return {name: (error.line, error.column) for name, error in errors.items() if error.line and error.column}
