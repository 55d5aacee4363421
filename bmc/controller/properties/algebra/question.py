"""What every algebraic property starts from, and the words that they share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from bmc.controller.model import Controller
from bmc.engines.budget import Budget
from bmc.result import Replay, Result
from encoders.controller.datapath import Datapath
from encoders.controller.design import StateSpace
from encoders.controller.linear import linear_system

Evidence = Mapping[str, Any]


@dataclass(frozen=True)
class Question:
    name: str
    model: Controller
    datapath: Datapath

    @cached_property
    def quantized(self) -> StateSpace:
        return linear_system(self.datapath)

    @cached_property
    def ideal(self) -> StateSpace:
        return linear_system(self.datapath, ideal=True)

    @property
    def is_closed(self) -> bool:
        return self.model.design.gain is not None or self.model.design.plant is not None

    def comparison(self, holds: bool, ideal_holds: bool, quality: str) -> tuple[str, list[str]]:
        """The end of the summary, which says whether quantization is to blame, and advice if it is."""
        if holds and ideal_holds:
            return f"the ideal system is {quality} too", []
        if holds:
            return f"the ideal system is not {quality}, so this rests on rounding", []
        if not ideal_holds:
            return f"the ideal system is not {quality} either, so quantization is not to blame", []
        saturated = any(entry.int_bits_needed for entry in self.datapath.coefficients())
        cure = "integer bits, so that all fit" if saturated else "fractional bits"
        return f"the ideal system is {quality}, so quantization is to blame", [
            f"give the coefficients more {cure}"
        ]


@dataclass(frozen=True)
class Property:
    decide: Callable[[Question, Budget], Result]
    recheck: Callable[[Question, Evidence | None], Replay]
    """With no evidence, as on an edited model, the property is decided afresh."""
    evidence_outlives_edits: bool = False
    """The evidence is a plant, which like an input can be tried on an edited model."""


def whole_number(evidence: Evidence, key: str, least: int, most: int) -> int | None:
    """Evidence comes from a file that anyone may have edited."""
    value = evidence.get(key)
    return value if type(value) is int and least <= value <= most else None
