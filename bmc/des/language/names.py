"""The names of states and events, as users write them in options and as evidence records them."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from bmc.errors import InputError, suggest
from encoders.des.automata import Box, Component, State

T = TypeVar("T")

ANY_STATE = "*"


def events_named(flag: str, texts: Sequence[str], alphabet: Sequence[str]) -> list[str]:
    known = frozenset(alphabet)

    def unknown(name: str) -> str:
        return f"there is no event {name!r}{suggest(name, alphabet) or _some(alphabet)}"

    commas = max((name.count(",") for name in alphabet), default=0)
    return _listed(flag, texts, commas, lambda name: [name] if name in known else [], unknown)


def states_named(flag: str, texts: Sequence[str], components: Sequence[Component]) -> tuple[Box, ...]:
    if not texts:
        return ()
    everything = [frozenset(range(len(component.states))) for component in components]

    def boxes(name: str) -> list[Box]:
        return [
            tuple(
                every if x is None else frozenset({x}) for x, every in zip(reading, everything, strict=True)
            )
            for reading in itertools.islice(_readings(name.split("|"), components, wild=True), 2)
        ]

    def unknown(name: str) -> str:
        parts = name.split("|") if len(components) > 1 else [name]
        if len(parts) == len(components):
            for part, component in zip(parts, components, strict=True):
                if part != ANY_STATE and part not in component.numbers:
                    where = f" (in {name!r})" if len(parts) > 1 else ""
                    hint = suggest(part, component.states) or _some(component.states)
                    return f"there is no state {part!r}{where}{hint}"
        example = "|".join(component.states[0] for component in components)
        return f"there is no state {name!r}; name a state of each file, or {ANY_STATE}, as in {example!r}"

    commas = sum(max(name.count(",") for name in component.states) for component in components)
    return _merged(_listed(flag, texts, commas, boxes, unknown))


def states_spelt(name: str, components: Sequence[Component]) -> list[State]:
    """The states that are shown under this name: one, unless names hold bars."""
    return [tuple(x or 0 for x in reading) for reading in _readings(name.split("|"), components, wild=False)]


def _readings(parts: list[str], components: Sequence[Component], wild: bool) -> Iterator[list[int | None]]:
    """The ways to share the parts of a name among the components. None stands for any state."""
    spare = len(parts) - len(components)
    if not components or spare < 0:
        yield from [] if parts or components else [[]]
        return
    for count in range(1, spare + 2):
        name = "|".join(parts[:count])
        state = components[0].numbers.get(name)
        if state is not None or (wild and name == ANY_STATE):
            yield from ([state, *rest] for rest in _readings(parts[count:], components[1:], wild))


def _merged(boxes: list[Box]) -> tuple[Box, ...]:
    """Joins the boxes that differ in the last component alone: one automaton's states make one box."""
    lasts: dict[Box, set[int]] = {}
    for box in boxes:
        lasts.setdefault(box[:-1], set()).update(box[-1])
    return tuple((*rest, frozenset(last)) for rest, last in lasts.items())


def _listed(
    flag: str,
    texts: Sequence[str],
    commas: int,
    meanings: Callable[[str], list[T]],
    unknown: Callable[[str], str],
) -> list[T]:
    """Reads lists parted by commas, where a name may hold up to `commas` of its own."""
    found: list[T] = []
    for text in texts:
        pieces = [piece.replace("\\,", ",") for piece in re.split(r"(?<!\\),", str(text))]
        # For each number of pieces: how many readings they have (two stands for more), and one's last name.
        readings = [1] + [0] * len(pieces)
        last: dict[int, tuple[int, T]] = {}
        for start in range(len(pieces)):
            for end in range(start + 1, min(start + 1 + commas, len(pieces)) + 1) if readings[start] else ():
                name = ",".join(pieces[start:end])
                for meaning in meanings(name) or meanings(name.strip()):
                    readings[end] = min(2, readings[end] + readings[start])
                    last[end] = (start, meaning)
        if not readings[-1]:
            raise InputError(f"{flag}: {unknown(pieces[max(last, default=0)].strip())}")
        if readings[-1] > 1:
            raise InputError(
                f"{flag}: {text!r} can be read in two ways, since names hold commas or bars; "
                f"give {flag} once for each name, and write a comma within a name as \\,"
            )
        end = len(pieces)
        while end:
            end, meaning = last[end]
            found.append(meaning)
    return found


def _some(names: Sequence[str]) -> str:
    return f"; there are {', '.join(names[:8])}{', ...' if len(names) > 8 else ''}" if names else ""
