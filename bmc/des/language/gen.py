"""The `.gen` format of libFAUDES, in its native and its XML spelling.

A bare integer is a state's index and anything else its name; `name#7` declares both. `+o+` marks an event
*un*observable. Sections that would change the behaviour, such as a timed automaton's guards, are refused.
"""

import contextlib
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from bmc.des.language.tokens import Section, Tokens, text_of, token_for
from bmc.errors import InputError, suggest
from bmc.source import Source
from encoders.des.automata import MAX_STATES, Component

T = TypeVar("T")

_ROLES = {
    **dict.fromkeys(["Alphabet", "A"], "Alphabet"),
    **dict.fromkeys(["States", "S", "StateSet"], "States"),
    **dict.fromkeys(["TransRel", "T", "TransitionRelation"], "TransRel"),
    **dict.fromkeys(["InitStates", "I"], "InitStates"),
    **dict.fromkeys(["MarkedStates", "M"], "MarkedStates"),
}
_IRRELEVANT = frozenset({"Controllable", "Forcible", "HighLevel", "LowLevel", "Marked", "Colors"})
_WRAPPERS = ("cGenerator", "aGenerator")
_OBSERVABLE_BIT = 0x2
_INDEX = re.compile(r"[0-9]{1,12}")
_FLAGS = re.compile(r"\+[A-Za-z]*\+|0x[0-9a-fA-F]+")
_NAME_AND_INDEX = re.compile(r"(.+)#([0-9]{1,12})")


def read_gen(source: Source) -> Component:
    return _Reader(source).read()


@dataclass
class _Unknown(Exception):
    """An undeclared name, before its position is worked out."""

    message: str
    known: Iterable[str]


class _Reader:
    def __init__(self, source: Source) -> None:
        self._tokens = Tokens(source)
        self._words = self._tokens.words
        self._names: list[str | int] = []
        """A state with no name has its index here."""
        self._by_name: dict[str, int] = {}
        self._by_index: dict[int, int] = {}
        self._observable: dict[str, bool] = {}
        self._initial: set[int] = set()

    def read(self) -> Component:
        generator, wrapper = self._generator()
        sections = self._sections(generator)
        if "Alphabet" in sections:
            self._read_alphabet(sections["Alphabet"])
        if "States" in sections:
            self._read_states(sections["States"], counted=wrapper is not None)
        sources, events, targets = self._read_transitions(sections["TransRel"])
        if wrapper is not None:
            self._read_wrapper(wrapper, generator)
        if "InitStates" in sections:
            self._initial.update(self._state_set(sections["InitStates"]))
        if "MarkedStates" in sections:
            self._state_set(sections["MarkedStates"])
        if not self._names:
            raise self._tokens.error("the automaton has no states", sections["TransRel"].at)
        if sources != sorted(sources):
            order = sorted(range(len(sources)), key=sources.__getitem__)
            events, targets = [events[i] for i in order], [targets[i] for i in order]
        counts = Counter(sources)
        return Component(
            states=list(map(self._display_name, self._names)),
            alphabet=list(self._observable),
            unobservable=frozenset(event for event, seen in self._observable.items() if not seen),
            initial=frozenset(self._initial),
            offsets=[0, *itertools.accumulate(counts.get(x, 0) for x in range(len(self._names)))],
            events=events,
            targets=targets,
        )

    def _display_name(self, name: str | int) -> str:
        if isinstance(name, str):
            return name
        text = str(name)
        while text in self._by_name:
            text = "#" + text
        return text

    def _generator(self) -> tuple[Section, Section | None]:
        """The <Generator>, and the section that older releases of libFAUDES put around it, if any."""
        outermost, *rest = list(self._tokens.tree().items()) or [0]
        wrapper = outermost if isinstance(outermost, Section) and outermost.tag in _WRAPPERS else None
        generator = next(iter(wrapper.items()), wrapper.at + 1) if wrapper else outermost
        if not isinstance(generator, Section) or generator.tag != "Generator":
            found = f", not <{generator.tag}>" if isinstance(generator, Section) else ""
            raise self._tokens.error(f"expected <Generator>{found}", _position(generator))
        if rest:
            message = f"expected the end of the file after </{(wrapper or generator).tag}>"
            raise self._tokens.error(message, _position(rest[0]))
        return generator, wrapper

    def _read_wrapper(self, wrapper: Section, generator: Section) -> None:
        """Attributes follow the <Generator>. An <Observable> section lists all the events that are seen."""
        items, observable = [item for item in wrapper.items() if item is not generator], None
        for item in items:
            if not isinstance(item, Section):
                raise self._unexpected(item, wrapper)
            if wrapper.tag == "aGenerator" and item.tag in ("EventAttributes", "StateAttributes"):
                # These belong to the program that wrote them. Sections inside could be clocks or guards.
                for inside in item.items():
                    if isinstance(inside, Section) or self._words[inside][0] == "+":
                        raise self._unexpected(inside, item)
            elif item.tag == "EventAttributes":
                items += item.items()
            elif item.tag == "Observable":
                observable = observable or set()
                for event in item.items():
                    if isinstance(event, Section):
                        raise self._unexpected(event, item)
                    observable.add(self._placed(self._event, self._words[event], event))
            else:
                self._skip(item, wrapper)
        for name, seen in self._observable.items() if observable is not None else ():
            if name in (observable or ()) and not seen:
                raise self._tokens.error(f"event {name!r} is both +o+ and <Observable>", wrapper.at)
            self._observable[name] = name in (observable or ())

    def _sections(self, generator: Section) -> dict[str, Section]:
        sections: dict[str, Section] = {}
        for item in generator.items():
            if item == generator.at + 1:
                continue  # The generator's name.
            if not isinstance(item, Section) or item.tag not in _ROLES:
                raise self._unexpected(item, generator)
            if sections.setdefault(_ROLES[item.tag], item) is not item:
                raise self._tokens.error(f"a second <{item.tag}> section", item.at)
        if "TransRel" not in sections:
            raise self._tokens.error("the generator has no <TransRel> section", generator.at)
        return sections

    def _read_alphabet(self, section: Section) -> None:
        event = None
        for item in section.items():
            if isinstance(item, Section) and item.tag == "Event":
                event = self._add_event(self._attribute(item, "name"), item.at)
                for attribute in item.items():
                    self._read_event_attribute(event, attribute, item)
            elif isinstance(item, int) and not self._is_flag(item) and self._words[item][0] != "+":
                event = self._add_event(text_of(self._words[item]), item)
            elif event is None:
                raise self._unexpected(item, section)
            else:
                self._read_event_attribute(event, item, section)

    def _add_event(self, name: str, at: int) -> str:
        if not name:
            raise self._tokens.error("an event needs a name", at)
        self._observable.setdefault(name, True)
        return name

    def _read_event_attribute(self, event: str, item: int | Section, parent: Section) -> None:
        if isinstance(item, Section) and item.tag == "Observable":
            value = item.attributes.get("value", "true")
            if value not in ("true", "false") or item.content:
                raise self._tokens.error('expected <Observable value="true"/> or "false"', item.at)
            self._observable[event] = value == "true"
        elif isinstance(item, int) and self._is_flag(item) and self._words[item].startswith("0x"):
            if not int(self._words[item], 16) & _OBSERVABLE_BIT:
                message = "these flags hide the event in a System but not in a Generator; write +o+ or +O+"
                raise self._tokens.error(message, item)
        elif isinstance(item, int) and self._is_flag(item):
            if "o" in self._words[item]:
                self._observable[event] = False
        else:
            self._skip(item, parent)

    def _read_states(self, section: Section, counted: bool) -> None:
        """With `counted`, as in the older format, a lone integer is the number of states."""
        lone, *others = list(section.items()) or [section]
        if counted and not others and isinstance(lone, int) and _INDEX.fullmatch(self._words[lone]):
            for index in self._span(1, int(self._words[lone]), lone):
                self._add_state(None, index, lone)
            return
        for item in section.items():
            if isinstance(item, int) and not self._is_flag(item):
                word = self._words[item]
                if "#" in word and (both := _NAME_AND_INDEX.fullmatch(text_of(word))):
                    self._add_state(both[1], int(both[2]), item)
                elif _INDEX.fullmatch(word):
                    self._add_state(None, int(word), item)
                else:
                    self._add_state(text_of(word), len(self._names) + 1, item)
            elif isinstance(item, Section) and item.tag == "Consecutive":
                for index in self._range(item):
                    self._add_state(None, index, item.at)
            elif isinstance(item, Section) and item.tag == "State":
                index = self._index(item, "id") if "id" in item.attributes else len(self._names) + 1
                state = self._add_state(item.attributes.get("name") or None, index, item.at)
                for attribute in item.items():
                    if not isinstance(attribute, Section) or attribute.tag != "Initial":
                        self._skip(attribute, item)
                    elif attribute.attributes.get("value") != "false":
                        self._initial.add(state)
            else:
                self._skip(item, section)

    def _add_state(self, name: str | None, index: int | None, at: int) -> int:
        number = len(self._names)
        if number == MAX_STATES:
            raise self._tokens.error(f"more than the limit of {MAX_STATES:,} states", at)
        if name == "":
            raise self._tokens.error("a state needs a name", at)
        if name is not None and self._by_name.setdefault(name, number) != number:
            raise self._tokens.error(f"state {name!r} is declared twice", at)
        if index is not None and self._by_index.setdefault(index, number) != number:
            raise self._tokens.error(f"two states have the index {index}", at)
        self._names.append(name or index or 0)
        return number

    def _range(self, section: Section) -> range:
        if section.content:
            ends = [self._words[_position(item)] for item in section.items()]
            if len(ends) != 2 or not all(map(_INDEX.fullmatch, ends)):
                raise self._tokens.error("<Consecutive> takes a first and a last index", section.at)
            first, last = map(int, ends)
        else:
            first, last = self._index(section, "from"), self._index(section, "to")
        return self._span(first, last, section.at)

    def _span(self, first: int, last: int, at: int) -> range:
        if last < first:
            raise self._tokens.error(f"the range from {first} to {last} is empty", at)
        if last - first >= MAX_STATES:
            raise self._tokens.error(f"more than the limit of {MAX_STATES:,} states", at)
        return range(first, last + 1)

    def _read_transitions(self, section: Section) -> tuple[list[int], list[str], list[int]]:
        """Sources, events and targets."""
        words: list[str] = []
        stretches: list[Sequence[int]] = []
        for part in section.content:
            if isinstance(part, range):
                stretch = self._words[part.start : part.stop]
                text = " " + " ".join(stretch)
                has_flags = " +" in text or " 0x" in text
                stretches.append([at for at in part if not self._is_flag(at)] if has_flags else part)
                words += map(self._words.__getitem__, stretches[-1]) if has_flags else stretch
            elif part.tag == "Transition":
                event = token_for(self._attribute(part, "event"))
                words += [str(self._index(part, "x1")), event, str(self._index(part, "x2"))]
                stretches.append([part.at] * 3)
                for attribute in part.items():
                    self._skip(attribute, part)
            else:
                self._skip(part, section)
        places = itertools.chain.from_iterable(stretches)
        if not (self._observable and self._names):
            self._declare_by_use(words, itertools.chain.from_iterable(stretches))
        # Each spelling is looked up once, however often it is used.
        event_of, state_of = cache(self._event), cache(self._state)
        if len(words) % 3 == 0:
            with contextlib.suppress(_Unknown):
                sources, targets = (list(map(state_of, words[column::3])) for column in (0, 2))
                return sources, list(map(event_of, words[1::3])), targets
        for k, (word, at) in enumerate(zip(words, places, strict=True)):
            self._placed(event_of if k % 3 == 1 else state_of, word, at)
        raise self._tokens.error(
            "the last transition is incomplete; each is a source, an event and a target", at
        )

    def _placed(self, meaning: Callable[[str], T], word: str, at: int) -> T:
        try:
            return meaning(word)
        except _Unknown as unknown:
            raise self._tokens.error(unknown.message + suggest(text_of(word), unknown.known), at) from None

    def _declare_by_use(self, words: list[str], places: Iterable[int]) -> None:
        """Declare names whose section is missing, numbered as they appear unless integers appear too."""
        has_events, has_states = bool(self._observable), bool(self._names)
        has_integers = any(map(_INDEX.fullmatch, words[0::3] + words[2::3]))
        for k, (word, at) in enumerate(zip(words, places, strict=True)):
            if k % 3 == 1:
                if not has_events:
                    self._add_event(text_of(word), at)
            elif not has_states and (name := text_of(word)) not in self._by_name:
                own_index = int(name) if _INDEX.fullmatch(name) else None
                self._add_state(name, own_index if has_integers else len(self._names) + 1, at)

    def _event(self, word: str) -> str:
        if (name := text_of(word)) not in self._observable:
            raise _Unknown(f"event {name!r} is not in the alphabet", self._observable)
        return name

    def _state(self, word: str) -> int:
        if _INDEX.fullmatch(word):
            if (state := self._by_index.get(int(word))) is None:
                hint = f'; for the state of that name, write "{word}"' if word in self._by_name else ""
                raise _Unknown(f"no state has the index {word}{hint}", ())
        elif (state := self._by_name.get(name := text_of(word))) is None:
            raise _Unknown(f"state {name!r} is not declared", self._by_name)
        return state

    def _state_set(self, section: Section) -> set[int]:
        states: set[int] = set()
        for item in section.items():
            if isinstance(item, int):
                states.add(self._placed(self._state, self._words[item], item))
            elif item.tag == "Consecutive":
                states.update(self._placed(self._state, str(index), item.at) for index in self._range(item))
            else:
                raise self._unexpected(item, section)
        return states

    def _attribute(self, section: Section, name: str) -> str:
        if name not in section.attributes:
            raise self._tokens.error(f"<{section.tag}> needs the attribute {name}", section.at)
        return section.attributes[name]

    def _index(self, section: Section, name: str) -> int:
        if not _INDEX.fullmatch(text := self._attribute(section, name)):
            raise self._tokens.error(f"{name} must be the index of a state, not {text[:40]!r}", section.at)
        return int(text)

    def _is_flag(self, at: int) -> bool:
        return self._words[at][0] in "+0" and _FLAGS.fullmatch(self._words[at]) is not None

    def _skip(self, item: int | Section, parent: Section) -> None:
        """Pass over an attribute that has no bearing on what can happen or be seen."""
        if not (self._is_flag(item) if isinstance(item, int) else item.tag in _IRRELEVANT):
            raise self._unexpected(item, parent)

    def _unexpected(self, item: int | Section, parent: Section) -> InputError:
        if isinstance(item, int):
            return self._tokens.error(f"unexpected {self._words[item][:40]!r} in <{parent.tag}>", item)
        hint = suggest(item.tag, _ROLES) if parent.tag == "Generator" else ""
        return self._tokens.error(f"<{item.tag}> in <{parent.tag}> is not supported{hint}", item.at)


def _position(item: int | Section) -> int:
    return item if isinstance(item, int) else item.at
