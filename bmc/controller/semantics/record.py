"""A run of any length, with every word certain and every exact signal enclosed, in about linear time.

Exact signals are kept to a fixed precision, which is raised until nothing is left open. Radii that are simply
propagated grow exponentially even in a stable system. Where the exact signals are linear, the powers of their
matrix give a cap that does not.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from operator import itemgetter
from typing import Any

from bmc.controller.semantics import balls, columns
from bmc.controller.semantics.balls import Imprecise
from bmc.controller.semantics.compiled import Loop, compiled
from encoders.controller.datapath import Datapath, Delay
from encoders.controller.formats import Exact, Float, Ratio
from encoders.controller.simulate import State, Stimulus

MAX_SAMPLES = 2**21
RECENT = 256
"""The samples at the end of a run of which every signal is kept."""
CERTAIN_BITS = 96
"""An exact signal is known to this many bits below its step."""
_ZEROS = (0, Ratio(0, 1))
_LONG_FILTER = 100
"""With so many delays, a filter with no feedback is simulated faster by columns than by samples."""
_SHORT_RUN_BITS, _MOST_BITS, _MOST_BIT_SAMPLES = 2048, 2**20, 2**33


@dataclass(frozen=True)
class Column:
    """What a signal holds at each sample, times `scale`, to within `radius`."""

    values: Sequence[Any]
    scale: int = 1
    radius: int = 0

    def at(self, sample: int) -> Ratio | float:
        """A float only if it is infinite or NaN."""
        value = self.values[sample]
        if isinstance(value, float):
            return Ratio(*value.as_integer_ratio()) if math.isfinite(value) else value
        return Ratio(value, self.scale)

    def since(self, first: int) -> "Column":
        return Column(self.values[first:], self.scale, self.radius) if first else self

    def every(self, stride: int) -> "Column":
        return Column(self.values[::stride], self.scale, self.radius)

    def floats(self, step: Fraction | int) -> list[float]:
        """Times `step`. Huge numbers are cut down, which is good enough for a guide or a chart."""
        most, factor = self.scale << 900, float(step)
        return [max(-most, min(most, value)) / self.scale * factor for value in self.values]

    def outside(self, low: Fraction | None, high: Fraction | None, surely: bool = True) -> list[int]:
        """The samples that are surely, or else possibly, beyond these ends. The values must be integers."""
        margin = self.radius if surely else -self.radius
        least = -math.inf if low is None else math.ceil(low * self.scale) - margin
        most = math.inf if high is None else math.floor(high * self.scale) + margin
        return [k for k, value in enumerate(self.values) if not least <= value <= most]


@dataclass(frozen=True)
class Record:
    columns: dict[str, Column]
    recent: Callable[[str], Column]
    """Any signal, over the last samples."""
    fault: tuple[int, str] | None
    """The first sample with one, and its node."""
    final: State
    """For an exact delay, the middle of its ball."""


def record(
    datapath: Datapath,
    inputs: Stimulus,
    start: State | None = None,
    names: Sequence[str] = (),
    faults: Collection[str] | None = None,
    recent: int = RECENT,
) -> Record:
    """Keeps the signals in `names`. `faults` are the nodes that count; by default all. May be `Imprecise`."""
    simulator = simulator_of(datapath)
    start = datapath.initial_state if start is None else start
    if simulator.is_long_filter and len(inputs) and all(value in _ZEROS for value in start):
        return _by_columns(datapath, inputs, names, faults, recent)
    bits, cap = _SHORT_RUN_BITS if len(inputs) <= RECENT else 2 * CERTAIN_BITS, None
    while True:
        try:
            scale = simulator.scale(start, len(inputs), bits)
            return simulator.run(inputs, start, scale, cap, names, faults, recent)
        except Imprecise:
            if cap is None and (cap := simulator.cap(len(inputs))) is not None:
                bits += cap.bit_length()
            elif (bits := 4 * bits) > min(_MOST_BITS, _MOST_BIT_SAMPLES // len(inputs)):
                raise


def _by_columns(
    datapath: Datapath, inputs: Stimulus, names: Sequence[str], faults: Collection[str] | None, recent: int
) -> Record:
    result = columns.run(datapath, inputs)

    def column(name: str, rows: slice) -> Column:
        values, scale = result.values[name].read()[rows].tolist(), result.values[name].scale
        if isinstance(datapath.types[name], Float):
            return Column([float(value / scale) for value in values])
        return Column(values, scale)

    def last(delay: Delay) -> Any:
        origin, age = datapath.ages[delay.name]
        value = origins[origin][-1 - age] if age <= len(inputs) else 0
        return Ratio(value, result.values[origin].scale) if delay.exact else _as_number(value)

    origins = {name: result.values[name].read().tolist() for name in dict(datapath.ages.values())}
    flags = ((name, flag) for name, flag in result.faults.items() if faults is None or name in faults)
    firsts = [(int(flag.argmax()), name) for name, flag in flags if flag is not False and flag[:-1].any()]
    return Record(
        {name: column(name, slice(-1)) for name in names},
        lambda name: column(name, slice(max(0, len(inputs) - recent), -1)),
        min(firsts, key=itemgetter(0), default=None),
        tuple(map(last, datapath.delays)),
    )


class Simulator:
    def __init__(self, datapath: Datapath) -> None:
        self.datapath = datapath
        self.is_long_filter = len(datapath.delays) >= _LONG_FILTER and columns.suits(datapath)
        self._exact = [node for node in datapath.nodes if isinstance(node.type, Exact)]

    @cached_property
    def _loop(self) -> Loop:
        return compiled(self.datapath)

    @property
    def cost(self) -> int:
        """Of a sample, in lines of Python: some 50 ns each."""
        return len(self.datapath.delays) if self.is_long_filter else self._loop.lines

    def run(
        self,
        inputs: Stimulus,
        start: State,
        scale: int,
        cap: int | None,
        names: Sequence[str] = (),
        faults: Collection[str] | None = None,
        recent: int = 0,
        doubt: int = 0,
    ) -> Record:
        """With `doubt`, the run is that of every start whose exact delays are within so much of this one."""
        loop, types = self._loop, self.datapath.types
        state: list[Any] = []
        for delay, value in zip(self.datapath.delays, start, strict=True):
            if delay.exact:
                middle, radius = balls.of(value, scale)
                state += [middle, radius + doubt]
            else:
                state.append(_as_double(value) if isinstance(delay.type, Float) else value.numerator)
        first: list[tuple[int, str]] = []

        def watched(sample: int, flags: Sequence[bool]) -> bool:
            flagged = (name for name, flag in zip(loop.faults, flags, strict=True) if flag)
            first.extend((sample, name) for name in flagged if faults is None or name in faults)
            return bool(first)

        def places(name: str) -> range:
            return range(loop.places[name], loop.places[name] + 1 + isinstance(types[name], Exact))

        def column(rows: list[Any], where: Sequence[int]) -> Column:
            values, *radii = (list(map(itemgetter(place), rows)) for place in where)
            return Column(values, scale, max(radii[0], default=0)) if radii else Column(values)

        wanted = [place for name in names for place in places(name)]
        kept: list[Any] = []
        last: list[Any] = []
        pick = itemgetter(*wanted, 0) if wanted else len
        most, widest = scale if cap is None else cap, scale if doubt else scale >> CERTAIN_BITS
        since = len(inputs) - recent
        ends = iter(
            loop.run(state, inputs, scale, most, widest, pick, kept.append, since, last.append, watched)
        )
        final = tuple(
            Ratio((next(ends), next(ends))[0], scale) if delay.exact else _as_number(next(ends))
            for delay in self.datapath.delays
        )
        index = {place: i for i, place in enumerate(wanted)}
        columns = {name: column(kept, [index[place] for place in places(name)]) for name in names}
        return Record(columns, lambda name: column(last, places(name)), first[0] if first else None, final)

    def scale(self, start: State, samples: int, bits: int) -> int:
        """At least `bits` long, or else such that no digit is ever dropped from a sum."""
        given = math.lcm(
            *(v.denominator for d, v in zip(self.datapath.delays, start, strict=True) if d.exact)
        )
        exact_for = min(samples, bits // self._denominator.bit_length() + 1)
        scale = math.lcm(given, self._denominator) * self._denominator**exact_for
        enough = exact_for == samples and self.matrix is not None and bits <= _SHORT_RUN_BITS
        return int(scale << max(2 * CERTAIN_BITS, 0 if enough else bits - scale.bit_length()))

    @cached_property
    def _denominator(self) -> int:
        """What one sample can add to the denominators."""
        added: dict[str, int] = {}
        for node in self._exact:
            plan = self.datapath.accumulations.get(node.name)
            gains: Sequence[Fraction | int] = plan.gains if plan else (1,) * len(node.operands)
            own = getattr(node, "constant", None)
            added[node.name] = math.lcm(
                own.value.denominator if own else 1,
                *(g.denominator * added.get(name, 1) for g, name in zip(gains, node.operands, strict=True)),
            )
        return math.lcm(*added.values())

    @cached_property
    def matrix(self) -> tuple[list[dict[str, Fraction]], int] | None:
        """How the exact delays act on each other, if linearly; and the most that one sample drops."""
        if any(node.name not in self.datapath.accumulations for node in self._exact):
            return None
        delays = [delay for delay in self.datapath.delays if delay.exact]
        rows = {delay.name: {delay.name: Fraction(1)} for delay in delays}
        dropped: dict[str, Fraction] = {}
        for node in self._exact:
            row, dropped[node.name] = rows.setdefault(node.name, {}), Fraction(1)
            for gain, name in zip(self.datapath.accumulations[node.name].gains, node.operands, strict=True):
                dropped[node.name] += abs(gain) * dropped.get(name, 1)
                for source, weight in rows.get(name, {}).items():
                    row[source] = row.get(source, 0) + gain * weight
        return [rows.get(delay.source, {}) for delay in delays], math.ceil(max(dropped.values(), default=1))

    def growth(self, samples: int | None) -> int | None:
        """What errors of 1, added to the exact delays at every sample, can come to."""
        if self.matrix is None:
            return None
        names = [delay.name for delay in self.datapath.delays if delay.exact]
        return balls.growth([[row.get(n, Fraction(0)) for n in names] for row in self.matrix[0]], samples)

    def cap(self, samples: int) -> int | None:
        growth = self.growth(samples + 1)
        return None if growth is None or self.matrix is None else growth * self.matrix[1]


class _Same:
    """Hashes a datapath by identity, since it may have many thousands of nodes."""

    def __init__(self, datapath: Datapath) -> None:
        self.datapath = datapath

    def __hash__(self) -> int:
        return id(self.datapath)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.datapath is self.datapath


def simulator_of(datapath: Datapath) -> Simulator:
    return _cached(_Same(datapath))


@lru_cache(maxsize=8)
def _cached(key: _Same) -> Simulator:
    return Simulator(key.datapath)


def _as_double(value: Any) -> float:
    return value if isinstance(value, float) else float(value.numerator / value.denominator)


def _as_number(value: Any) -> Any:
    return Fraction(value) if isinstance(value, float) and math.isfinite(value) else value
