"""What the readers produce, and every check starts from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction

from bmc.errors import InputError
from encoders.controller.datapath import Datapath
from encoders.controller.design import Design, Limits, Range, System, Unrealizable
from encoders.controller.frequency import FrequencySpec
from encoders.controller.realize import realize


@dataclass(frozen=True)
class Controller:
    """A file with `--set`, `--limit`, `--realization`, `--closed-loop` and `--system` applied."""

    name: str
    design: Design
    error_limit: Fraction | None = None
    sample_time: Fraction | None = None
    """`ts`, in seconds."""
    settling_time: Fraction | None = None
    """`tsr`, in seconds."""
    settling_band: Fraction | None = None
    """`p`, in percent."""
    overshoot_limit: Fraction | None = None
    """In percent."""
    response_limits: tuple[Range, ...] = ()
    """Empty, or a range for each output."""
    frequency: FrequencySpec = field(default_factory=FrequencySpec)
    plant_bounds: tuple[System, System] | None = None
    """The least and the greatest value of each coefficient of the plant, in systems of one shape."""
    missing_format: InputError | None = None
    """Why the file has no usable format: none is stated, or it is too small for the inputs."""
    facts: tuple[str, ...] = ()
    """What the reader chose or assumed, for the report: the variable checked, a default range."""
    places: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """The line and column at which each variable was set."""

    def error(self, message: str, setting: str) -> InputError:
        return InputError(message, self.name, *self.places.get(setting, (None, None)))

    def without_limits(self) -> "Controller":
        """The linear design, with the same coefficients. It is what runs while no limit acts."""
        return replace(self, design=replace(self.design, limits=Limits()))

    def datapath(self) -> Datapath:
        if self.missing_format:
            raise self.missing_format
        try:
            return realize(self.design)
        except Unrealizable as fault:
            raise self.error(str(fault), fault.setting) from None
