"""Files and options to a `Plant`: the files in parallel, with what is hidden, faulty and secret."""

import re
import unicodedata
from collections.abc import Sequence

from bmc.des.language.fsm import read_fsm
from bmc.des.language.gen import read_gen
from bmc.des.language.names import events_named, states_named
from bmc.des.options import DesOptions
from bmc.errors import InputError
from bmc.source import Inputs
from encoders.des.automata import SILENT, Component, Plant

MAX_COMPONENTS = 500
_UNDECODED = re.compile(r"\\x[0-9a-f]{2}")


def read(inputs: Inputs, options: DesOptions) -> Plant:
    if len(inputs.models) > MAX_COMPONENTS:
        raise InputError(f"at most {MAX_COMPONENTS} automata compose; --each checks each file alone")
    components = tuple((read_gen if file.ending == ".gen" else read_fsm)(file) for file in inputs.models)
    for file, component in zip(inputs.models, components, strict=True):
        if not component.initial and not options.initial:
            raise InputError("has no initial state; add <InitStates>, or give --initial", file.name, 1, 1)
    _refuse_other_spellings(inputs, components)
    alphabet = list(dict.fromkeys(event for component in components for event in component.alphabet))
    initial = states_named("--initial", options.initial, components)
    return Plant(
        components,
        symbols=_symbols(components, alphabet, options),
        initial=initial or (tuple(component.initial for component in components),),
        secret=states_named("--secret", options.secret, components),
        faults=frozenset(events_named("--fault", options.fault, alphabet)),
    )


def _refuse_other_spellings(inputs: Inputs, components: Sequence[Component]) -> None:
    """Components synchronise on names, so one name in two encodings would silently be two events."""
    foreign = [
        (file, component, event)
        for file, component in zip(inputs.models, components, strict=True)
        for event in component.alphabet
        if not event.isascii() or _UNDECODED.search(event)
    ]
    for file, component, event in foreign if len(components) > 1 else ():
        undecoded, composed = _UNDECODED.search(event), unicodedata.normalize("NFC", event)
        if undecoded or composed != event:
            for other_file, other, name in foreign:
                apart = event not in other.alphabet and name not in component.alphabet
                if apart and (undecoded or name == composed):
                    cause = "is not UTF-8" if undecoded else "has its accents as separate characters"
                    raise file.error(
                        f"event {event} {cause}, and may be the {name} of {other_file.name}; "
                        "save both files as UTF-8, with one spelling",
                        max(0, file.text.find(event)),
                    )


def _symbols(components: Sequence[Component], alphabet: list[str], options: DesOptions) -> dict[str, str]:
    hidden = set(events_named("--unobservable", options.unobservable, alphabet))
    hidden.update(*(component.unobservable for component in components))
    masked: dict[str, str] = {}
    for names, text in options.mask.items():
        symbol = str(text).strip()
        if symbol == SILENT or symbol in hidden:
            raise InputError(f"--mask: {names} needs a symbol that is seen; --unobservable hides events")
        for event in events_named("--mask", [names], alphabet):
            if event in hidden:
                raise InputError(f"--mask: event {event!r} is unobservable, so it has no symbol")
            if masked.setdefault(event, symbol) != symbol:
                raise InputError(f"--mask: event {event!r} is given both {masked[event]!r} and {symbol!r}")
    return {event: SILENT if event in hidden else masked.get(event, event) for event in alphabet}
