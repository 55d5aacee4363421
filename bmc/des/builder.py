"""Automata built in Python."""

from collections.abc import Iterable
from typing import Self, TypeAlias

from bmc.des.language.tokens import token_for
from bmc.errors import InputError, suggest
from bmc.source import Source

Name: TypeAlias = str | int


class Automaton:
    """An automaton for `bmc.check`; a list of them is their parallel composition.

    Each transition is a source, an event and a target. `events` are further events of the alphabet: with no
    transition, they are blocked in a composition.
    """

    def __init__(
        self,
        transitions: Iterable[tuple[Name, Name, Name]] = (),
        *,
        initial: Name | Iterable[Name],
        unobservable: Name | Iterable[Name] = (),
        events: Name | Iterable[Name] = (),
        name: str = "automaton",
    ) -> None:
        self.name = name
        self.initial, self.unobservable, self.events = map(_names, (initial, unobservable, events))
        self.transitions: list[tuple[str, str, str]] = []
        for transition in transitions:
            if len(_names(transition)) != 3:
                raise InputError(f"a transition is a source, an event and a target, not {transition!r}", name)
            self.add(*transition)

    def add(self, source: Name, event: Name, target: Name) -> Self:
        """Adds a transition, and returns the automaton."""
        self.transitions.append((str(source), str(event), str(target)))
        return self

    def to_source(self) -> Source:
        """The automaton as a `.gen` file."""
        transitions, initial, hidden = self.transitions, self.initial, set(self.unobservable)
        events = dict.fromkeys([*(event for _, event, _ in transitions), *self.events])
        states = dict.fromkeys([move[end] for end in (0, 2) for move in transitions] or initial)
        for kind, used, known in (("event", self.unobservable, events), ("state", initial, states)):
            for name in used:
                if name not in known:
                    raise InputError(
                        f"no transition has the {kind} {name!r}{suggest(name, known)}", self.name
                    )
            for name in known:
                if not name or not name.isprintable():
                    raise InputError(f"the {kind} name {name!r} is empty or unprintable", self.name)
        index = {state: str(number) for number, state in enumerate(states, 1)}
        sections = {
            "Alphabet": (token_for(event) + (" +o+" if event in hidden else "") for event in events),
            "States": (token_for(f"{state}#{number}") for state, number in index.items()),
            "TransRel": (f"{index[x]} {token_for(event)} {index[y]}" for x, event, y in transitions),
            "InitStates": (index[state] for state in initial),
        }
        body = "".join("\n".join([f"<{tag}>", *lines, f"</{tag}>\n"]) for tag, lines in sections.items())
        return Source.of(f"{self.name}.gen", f"<Generator>\n{body}</Generator>\n")


def _names(names: Name | Iterable[Name]) -> list[str]:
    return [str(names)] if isinstance(names, str | int) else [str(name) for name in names]
