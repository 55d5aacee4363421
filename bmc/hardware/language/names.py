"""Distinct names for a design's signals and properties, from the symbols of its file."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from encoders.hardware.design import Property, Signal, Sort

MAX_NODES = 2_000_000

_BIT_OF_WORD = re.compile(r"(.+)\[(0|[1-9]\d{0,8})\]", re.ASCII)


def words_of(bits: Iterable[tuple[str, int]]) -> list[Signal]:
    """Bits named x[0], x[1], ... become the word x, if none is missing or repeated."""
    groups: dict[object, list[tuple[int, str, int]]] = {}
    for order, (name, reference) in enumerate(bits):
        found = _BIT_OF_WORD.fullmatch(name)
        groups.setdefault(found[1] if found else order, []).append(
            (int(found[2]) if found else 0, name, reference)
        )
    signals = []
    for word, members in groups.items():
        places, _, references = zip(*sorted(members), strict=True)
        if members[1:] and places == tuple(range(len(members))):
            signals.append(Signal(str(word), Sort(len(members)), references))
        else:
            signals += [Signal(name, Sort(1), (reference,)) for _, name, reference in members]
    return signals


def distinct_signals(signals: Iterable[Signal]) -> list[Signal]:
    """An output that repeats a signal of its name is dropped. The cells of an array x are shown as x[...]."""
    kept = list(dict.fromkeys(signals))
    indexed = {signal.name.rpartition("[")[0] for signal in kept}
    names = _distinct(f"{s.name} array" if s.sort.address and s.name in indexed else s.name for s in kept)
    return [replace(signal, name=name) for signal, name in zip(kept, names, strict=True)]


def properties_of(
    bad: Sequence[tuple[str, int]], justice: Sequence[tuple[str, Sequence[int]]]
) -> list[Property]:
    """The named properties. Each of the given ones comes with its symbol, which may be empty."""
    found = [Property(f"b{k}", name, (reference,)) for k, (name, reference) in enumerate(bad)]
    found += [Property(f"j{k}", name, tuple(references)) for k, (name, references) in enumerate(justice)]
    names = _distinct(each.name or each.code for each in found)
    return [replace(each, name=name) for each, name in zip(found, names, strict=True)]


def _distinct(names: Iterable[str]) -> list[str]:
    """A name that comes again gets a number."""
    uses: dict[str, int] = {}
    for name in names:
        numbered = name
        while numbered in uses:
            uses[name] += 1
            numbered = f"{name}#{uses[name]}"
        uses[numbered] = 1
    return list(uses)
