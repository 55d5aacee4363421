"""The kinds of model, by file ending. `bmc.task` says what a kind provides."""

import os
import re
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field, fields
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from bmc.controller.firmware.options import C_ENDINGS, CPP_ENDINGS, FirmwareOptions
from bmc.controller.options import ControllerOptions
from bmc.des.options import DesOptions
from bmc.errors import InputError
from bmc.hardware.options import HardwareOptions
from bmc.hybrid.options import HybridOptions
from bmc.options import CommonOptions, about, flag_of
from bmc.smv.options import SmvOptions
from bmc.source import Source
from bmc.stochastic.options import StochasticOptions


@dataclass(frozen=True)
class Kind:
    package: str
    title: str
    endings: tuple[str, ...]
    options: type[CommonOptions]
    composes: bool = False
    """Several files are one model."""
    spreads: tuple[str, ...] = ()
    """The commands whose tasks use the executor themselves."""
    only_if: Mapping[str, str] = field(default_factory=dict, hash=False)
    """For an ending that a later kind has too, a regular expression that this kind's files contain."""

    def offers(self, role: str) -> bool:
        return find_spec(f"bmc.{self.package}.{role}") is not None

    def module(self, role: str) -> Any:
        return import_module(f"bmc.{self.package}.{role}")


KINDS = (
    Kind(
        "controller",
        "controllers",
        (".m", ".ss", ".mat", ".c"),
        ControllerOptions,
        spreads=("tune",),
        only_if={".c": r"\b(digital_system(_state_space)?|implementation)\s+\w+\s*="},
    ),
    Kind("controller.firmware", "C and C++", (*C_ENDINGS, *CPP_ENDINGS), FirmwareOptions, composes=True),
    Kind("smv", "SMV models", (".smv", ".xmv"), SmvOptions),
    Kind("hardware", "circuits", (".aig", ".aag", ".btor2", ".btor"), HardwareOptions),
    Kind("des", "automata", (".fsm", ".gen"), DesOptions, composes=True),
    Kind("hybrid", "hybrid programs", (".kyx", ".kya", ".key"), HybridOptions),
    Kind(
        "stochastic",
        "stochastic models",
        (".sm", ".pm", ".prism", ".nm", ".gsmp"),
        StochasticOptions,
        spreads=("check",),
    ),
)
ENDINGS = {ending: [kind for kind in KINDS if ending in kind.endings] for k in KINDS for ending in k.endings}
PROPERTY_ENDINGS = (".hq", ".csl", ".pctl", ".props")


def ending_of(name: str | os.PathLike[str]) -> str:
    return os.path.splitext(name)[1].lower()


def kind_of(file: str | Source) -> Kind:
    """A file is read only if several kinds have its ending."""
    name = file if isinstance(file, str) else file.name
    ending = ending_of(name)
    if ending in PROPERTY_ENDINGS:
        raise InputError("holds properties, not a model: name the model too", name)
    if ending not in ENDINGS:
        raise InputError(f"is not a kind of model that bmc reads; the endings are {' '.join(ENDINGS)}", name)
    *earlier, last = ENDINGS[ending]
    for kind in earlier:
        if re.search(kind.only_if[ending], (Source.load(file) if isinstance(file, str) else file).text):
            return kind
    return last


@dataclass(frozen=True, kw_only=True)
class Options(
    ControllerOptions,
    FirmwareOptions,
    SmvOptions,
    HardwareOptions,
    DesOptions,
    HybridOptions,
    StochasticOptions,
):
    """Every option of every kind: the keywords of the library's functions."""

    each: bool = field(
        default=False,
        metadata=about("Check each file alone, where they would be composed.", commands=("check",)),
    )
    out: str | os.PathLike[str] | None = field(
        default=None, metadata=about("The folder to save files in.", metavar="FOLDER")
    )

    def given(self) -> dict[str, Any]:
        """The fields that differ from their defaults."""
        return {
            entry.name: value
            for entry in fields(self)
            if (value := getattr(self, entry.name))
            != (entry.default if entry.default_factory is MISSING else entry.default_factory())
        }

    def of_kind(self, kind: Kind, command: str) -> CommonOptions:
        """The options as one kind takes them. Any that would be ignored is an error."""
        known = {entry.name for entry in fields(kind.options)}
        given = {name: value for name, value in self.given().items() if name not in ("each", "out")}
        for name in given:
            option = DECLARED[name]
            if name not in known:
                raise InputError(f"{flag_of(name, option)} does not apply to {kind.title}")
            if option.commands and command not in option.commands:
                raise InputError(f"{flag_of(name, option)} does not apply to `bmc {command}`")
        return kind.options(**given)


DECLARED = {entry.name: entry.metadata["option"] for entry in fields(Options)}
