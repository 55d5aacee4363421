"""The `.fsm` format of UMDES, DESUMA and MDESops.

The number of states; then for each state a line `name, marked, number of transitions` and a line
`event, target, c|uc, o|uo[, probability]` for each transition. The first state is initial.
"""

import re
from collections.abc import Iterator

from bmc.errors import InputError, suggest
from bmc.source import Source
from encoders.des.automata import MAX_STATES, Component

_CONTROL = frozenset({"c", "uc"})
_SIGHT = frozenset({"o", "uo"})
_MARKING = frozenset({"0", "1"})
_COUNT = re.compile(r"[0-9]{1,12}")


def read_fsm(source: Source) -> Component:
    return _Reader(source).read()


class _Reader:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._lines = source.text.split("\n")

    def read(self) -> Component:
        rows = ((line, fields) for line, fields in enumerate(map(str.split, self._lines)) if fields)
        first_line, header = next(rows, (0, []))
        if len(header) != 1 or not _COUNT.fullmatch(header[0]):
            raise self._error("expected the number of states, alone on the first line", first_line)
        if int(header[0]) > MAX_STATES:
            raise self._error(f"more than the limit of {MAX_STATES:,} states", first_line)
        numbers: dict[str, int] = {}
        offsets = [0]
        events: list[str] = []
        targets: list[str] = []
        sight: dict[str, str] = {}
        state_line, missing = first_line, 0
        # Ordinary lines pass the quick tests here; any other is read again with care.
        for line, fields in rows:
            if missing:
                if len(fields) != 4 or fields[3] not in _SIGHT or fields[2] not in _CONTROL:
                    fields = self._transition(line, state_line)
                event, target, _, seen = fields
                if sight.setdefault(event, seen) != seen:
                    message = f"event {event!r} is {seen} here but {sight[event]} above; it cannot be both"
                    raise self._error(message, line, 3)
                events.append(event)
                targets.append(target)
                missing -= 1
                continue
            if len(fields) != 3 or fields[1] not in _MARKING or not _COUNT.fullmatch(fields[2]):
                fields = self._state(line)
            if fields[0] in numbers:
                raise self._error(f"state {fields[0]!r} is declared twice", line)
            numbers[fields[0]] = len(numbers)
            state_line, missing = line, int(fields[2])
            offsets.append(offsets[-1] + missing)
        if missing:
            raise self._error("the file ends before this state has that many transitions", state_line, 2)
        if int(header[0]) != len(numbers):
            raise self._error(f"this says {header[0]} states, but {len(numbers)} are declared", first_line)
        if not numbers:
            raise self._error("the automaton has no states", first_line)
        try:
            numbered = list(map(numbers.__getitem__, targets))
        except KeyError as error:
            name = error.args[0]
            line = next(line for line, fields in self._rows() if len(fields) > 3 and fields[1] == name)
            raise self._error(f"state {name!r} is not declared{suggest(name, numbers)}", line, 1) from None
        hidden = frozenset(event for event, seen in sight.items() if seen == "uo")
        return Component(list(numbers), list(sight), hidden, frozenset({0}), offsets, events, numbered)

    def _state(self, line: int) -> list[str]:
        fields = self._fields(line)
        if len(fields) != 3:
            is_transition = len(fields) > 3 and fields[3] in _SIGHT
            hint = "; the state above has more transitions than it says" if is_transition else ""
            raise self._error(f"expected a state: name, 0 or 1 for marked, number of transitions{hint}", line)
        if fields[1] not in _MARKING:
            raise self._error(f"expected 0 or 1 for marked, not {fields[1][:40]!r}", line, 1)
        if not _COUNT.fullmatch(fields[2]):
            raise self._error(f"expected the number of transitions, not {fields[2][:40]!r}", line, 2)
        return fields

    def _transition(self, line: int, state_line: int) -> list[str]:
        fields = self._fields(line)
        if len(fields) not in (4, 5):
            is_state = len(fields) == 3 and fields[1] in _MARKING
            hint = (
                f"; the state on line {state_line + 1} has fewer transitions than it says" if is_state else ""
            )
            raise self._error(f"expected a transition: event, target, c or uc, o or uo{hint}", line)
        if fields[2].lower() not in _CONTROL:
            raise self._error(f"expected c or uc, not {fields[2][:40]!r}", line, 2)
        seen = "o" if fields[3] == "0" else fields[3].lower()  # A slip that the other tools also forgive.
        if seen not in _SIGHT:
            raise self._error(f"expected o or uo, not {fields[3][:40]!r}", line, 3)
        try:
            list(map(float, fields[4:]))
        except ValueError:
            raise self._error(f"expected a probability, not {fields[4][:40]!r}", line, 4) from None
        return [*fields[:3], seen]

    def _fields(self, line: int) -> list[str]:
        """Names may hold spaces where tabs part all the fields; else any white space parts them."""
        text = self._lines[line]
        words = text.split()
        cells = [cell for cell in map(str.strip, text.split("\t")) if cell]
        is_plain = len(words) in (4, 5) and words[2].lower() in _CONTROL and words[3].lower() in _SIGHT
        return words if is_plain or len(cells) < 3 else cells

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        return ((line, self._fields(line)) for line in range(len(self._lines)))

    def _error(self, message: str, line: int, field: int = 0) -> InputError:
        text, start, end = self._lines[line], 0, 0
        for word in self._fields(line)[: field + 1]:
            start = text.index(word, end)
            end = start + len(word)
        return InputError(message, self._source.name, line + 1, start + 1)
