"""The options of this kind of model. Imported at start-up, so it imports nothing heavy."""

import os
from dataclasses import dataclass, field

from bmc.errors import InputError
from bmc.options import CommonOptions, about

_DERIVING = ("monitor", "emit")
_MONITOR = ("monitor",)


@dataclass(frozen=True, kw_only=True)
class HybridOptions(CommonOptions):
    entry: str | None = field(
        default=None,
        metadata=about("The archive entry: its name, or a part that only it has.", metavar="NAME"),
    )
    kind: str = field(
        default="model",
        metadata=about(
            "What a step is: a whole cycle, a control decision, or a decision that must keep the plant safe. "
            "A sandbox adds a fallback to either of the last two.",
            choices=("model", "controller", "prediction", "sandbox", "prediction-sandbox"),
            commands=_DERIVING,
        ),
    )
    fallback: str | None = field(
        default=None,
        metadata=about(
            "What a sandbox does in place of a rejected decision, as in 'a := -B;'.",
            metavar="PROGRAM",
            commands=_DERIVING,
        ),
    )
    disturbance: str | None = field(
        default=None,
        metadata=about(
            "How far rates may stray in a prediction, as in v=0.2,x=0.1.",
            metavar="BOUNDS",
            commands=_DERIVING,
        ),
    )
    tolerance: str | float | None = field(
        default=None,
        metadata=about(
            "The error of each reading, or of what is proposed to a sandbox: one number, or some as in "
            "x=0.01,v=0.05.",
            metavar="ERROR",
            commands=_DERIVING,
        ),
    )
    sensor_error: str | float | None = field(
        default=None,
        metadata=about(
            "How far the state given to a sandbox may be from the true one, as in x=0.1.",
            metavar="ERROR",
            commands=_DERIVING,
        ),
    )
    unmeasured: str | None = field(
        default=None,
        metadata=about("Variables that have no reading, as in v,a.", metavar="NAMES", commands=_DERIVING),
    )
    candidate: str | None = field(
        default=None,
        metadata=about(
            "Check this monitor of your own; xpost is x after the step.", metavar="FORMULA", commands=_MONITOR
        ),
    )
    log: str | os.PathLike[str] | None = field(
        default=None,
        metadata=about(
            "Run the monitor over this CSV file.",
            in_place=True,
            metavar="FILE",
            commands=_MONITOR,
            saved=False,
        ),
    )
    margins: str | os.PathLike[str] | None = field(
        default=None,
        metadata=about(
            "Write the margin of each step of the log as CSV.",
            in_place=True,
            metavar="FILE",
            commands=_MONITOR,
            saved=False,
        ),
    )
    tests: int | None = field(
        default=None,
        metadata=about(
            "Make this many test cases: safe, unsafe and boundary steps of each branch.",
            metavar="N",
            least=1,
            most=10_000,
            commands=_MONITOR,
            saved=False,
        ),
    )
    cases: str | os.PathLike[str] | None = field(
        default=None,
        metadata=about(
            "Write the test cases as CSV.", in_place=True, metavar="FILE", commands=_MONITOR, saved=False
        ),
    )

    @property
    def sandboxed(self) -> bool:
        return self.kind.endswith("sandbox")

    @property
    def predicts(self) -> bool:
        return self.kind.startswith("prediction")


def refuse_unused(options: HybridOptions, command: str) -> None:
    """For the commands that derive a monitor: an option that would have no effect is an error."""
    idle = {
        "--bound applies only to `bmc check`": options.bound is not None,
        "--property applies only to `bmc check`": bool(options.properties),
        "--disturbance needs --kind prediction": options.disturbance and not options.predicts,
        "--fallback needs --kind sandbox": options.fallback is not None and not options.sandboxed,
        "--sensor-error needs --kind sandbox; the error of a monitor's readings is its --tolerance": (
            options.sensor_error is not None and not options.sandboxed
        ),
        "--log, --tests and --candidate apply to monitors, and not to a sandbox": (
            options.sandboxed and (options.log or options.tests or options.candidate)
        ),
        "--unmeasured does not apply to --candidate or --tests": (
            options.unmeasured is not None and (options.candidate or options.tests)
        ),
        "--margins needs --log": options.margins is not None and options.log is None,
        "--cases needs --tests": options.cases is not None and options.tests is None,
        "--tolerance needs --log or --tests": (
            command == "monitor"
            and not options.sandboxed
            and options.tolerance is not None
            and not (options.log or options.tests)
        ),
    }
    for message in (message for message, applies in idle.items() if applies):
        raise InputError(message)
