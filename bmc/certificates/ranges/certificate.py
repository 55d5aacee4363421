"""What a `ranges` certificate holds, and what it must show, as plain data."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from math import lcm
from typing import Any

from encoders.controller.datapath import Datapath
from encoders.controller.domains.intervals import Interval, is_bounded

METHOD = "ranges"
_NUMBER = re.compile(r"-?\d{1,1500}(/0*[1-9]\d{0,1500})?")


@dataclass(frozen=True)
class Claim:
    """No run has a fault, and each signal in `bands` stays in its band."""

    datapath: Datapath
    bands: Mapping[str, Interval] = field(default_factory=dict)
    ending: frozenset[str] = frozenset()
    """The faults that only end a run."""


@dataclass(frozen=True)
class Relation:
    weights: Mapping[str, Fraction]
    """Of delays."""
    span: Interval
    mode: tuple[str, int] | None = None
    """If given, it holds only while this delay has this value."""

    def in_integers(self) -> "Relation":
        """The same, with whole weights."""
        scale = lcm(*(weight.denominator for weight in self.weights.values()))
        weights = {name: scale * weight for name, weight in self.weights.items()}
        return Relation(weights, (scale * self.span[0], scale * self.span[1]), self.mode)


@dataclass(frozen=True)
class Certificate:
    ranges: Mapping[str, Interval]
    sums: Mapping[str, Interval] = field(default_factory=dict)
    relations: Sequence[Relation] = ()
    exact: bool = False
    """Whether the solver needs integers or their bits, and products of signals as they are."""

    def to_json(self) -> dict[str, Any]:
        def texts(spans: Mapping[str, Interval]) -> dict[str, list[str]]:
            return {name: list(map(str, span)) for name, span in spans.items() if is_bounded(span)}

        relations = [
            {
                "weights": {name: str(w) for name, w in each.weights.items()},
                "range": list(map(str, each.span)),
                **({"while": [each.mode[0], str(each.mode[1])]} if each.mode else {}),
            }
            for each in self.relations
        ]
        return {
            "method": METHOD,
            "ranges": texts(self.ranges),
            "sums": texts(self.sums),
            "relations": relations,
            "exact": self.exact,
        }

    @classmethod
    def from_json(cls, data: Any, datapath: Datapath) -> "Certificate":
        """Raises `ValueError` if it is malformed, or about other signals."""
        try:
            ranges, sums = (
                {name: _span(span) for name, span in data[key].items()} for key in ("ranges", "sums")
            )
            relations = [
                Relation(
                    {name: _number(w) for name, w in each["weights"].items()},
                    _span(each["range"]),
                    (str(each["while"][0]), int(each["while"][1])) if "while" in each else None,
                )
                for each in data["relations"]
            ]
        except (LookupError, TypeError, AttributeError):
            raise ValueError("the certificate is malformed") from None
        named = {*ranges, *(name for each in relations for name in (*each.weights, *(each.mode or ())[:1]))}
        if strangers := sorted(named - {*datapath.state_names} | sums.keys() - datapath.by_name.keys()):
            raise ValueError(f"the program has no {strangers[0]}")
        return cls(ranges, sums, relations, data.get("exact") is True)


def _number(text: str) -> Any:
    if not _NUMBER.fullmatch(text):
        raise ValueError(f"{text[:20]!r} is no number")
    return Fraction(text) if "/" in text else int(text)


def _span(pair: Sequence[str]) -> Interval:
    low, high = map(_number, pair)
    if low > high:
        raise ValueError("a range is empty")
    return low, high
