"""The options of this kind of model. Imported at start-up, so it imports nothing heavy."""

from dataclasses import dataclass, field

from bmc.options import CommonOptions, about


@dataclass(frozen=True, kw_only=True)
class LimitOptions(CommonOptions):
    """Those that scripts and C code share."""

    limit: float | None = field(
        default=None,
        metadata=about(
            "The largest error allowed; overrides error_limit.", metavar="ERROR", least=0, most=1e300
        ),
    )
    system: str | None = field(
        default=None, metadata=about("The script's variable that holds the controller.", metavar="NAME")
    )


@dataclass(frozen=True, kw_only=True)
class ControllerOptions(LimitOptions):
    closed_loop: bool = field(
        default=False, metadata=about("Take A, B, C, D as the plant, under the control u = r - K x.")
    )
    realization: str | None = field(
        default=None,
        metadata=about(
            "DFI, DFII, TDFII; the delta forms DDFI, DDFII, TDDFII; any of them after C for a cascade.",
            metavar="FORM",
        ),
    )
    objective: str | None = field(
        default=None,
        metadata=about(
            "What tune minimises: the word length (default), or the bits of all words together.",
            choices=("word", "total-bits"),
            commands=("tune",),
        ),
    )
    solver: str | None = field(
        default=None,
        metadata=about("Give the queries to this installed solver, not to z3.", metavar="NAME", saved=False),
    )
