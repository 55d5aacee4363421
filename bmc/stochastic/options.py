"""The options of this kind of model. Imported at start-up, so it imports nothing heavy."""

from dataclasses import dataclass, field

from bmc.options import CommonOptions, about

DEFAULT_DELTA = 0.01


@dataclass(frozen=True, kw_only=True)
class StochasticOptions(CommonOptions):
    alpha: float = field(
        default=0.01,
        metadata=about(
            "The greatest chance of calling a true property violated, or of an interval missing its value.",
            metavar="CHANCE",
            least=1e-100,
            most=0.5,
        ),
    )
    beta: float = field(
        default=0.01,
        metadata=about(
            "The greatest chance of saying that a false property holds.",
            metavar="CHANCE",
            least=1e-100,
            most=0.5,
        ),
    )
    delta: float | None = field(
        default=None,
        metadata=about(
            f"Half the width of an interval, or of the indifference region around a threshold (default "
            f"{DEFAULT_DELTA}; less for a threshold near 0 or 1).",
            metavar="WIDTH",
            least=1e-12,
            most=0.5,
        ),
    )
    relative_error: float | None = field(
        default=None,
        metadata=about(
            "Sample until an interval is within this share of its estimate; a rare event by splitting.",
            metavar="SHARE",
            least=1e-9,
            most=0.9,
        ),
    )
    seed: int = field(
        default=0, metadata=about("One seed gives one answer, for any --jobs.", metavar="N", least=0)
    )
    max_steps: int = field(
        default=1_000_000,
        metadata=about(
            "How far to follow a path of a formula that has no time bound.", metavar="N", least=1, most=1e15
        ),
    )
