"""The functions that the user names, with their parameters as the source declares them."""

from dataclasses import dataclass

from bmc.controller.firmware.ir.debug import SourceType
from bmc.controller.firmware.ir.module import Module
from bmc.controller.firmware.ir.places import Place
from bmc.controller.firmware.ir.types import Type
from bmc.errors import InputError, suggest
from bmc.phrases import listed


@dataclass(frozen=True)
class Parameter:
    name: str
    type: SourceType
    passed: Type


@dataclass(frozen=True)
class Entry:
    name: str
    symbol: str
    place: Place
    result: SourceType
    parameters: tuple[Parameter, ...]
    returns_in_memory: bool


class Entries:
    def __init__(self, module: Module, file: str) -> None:
        self._module, self._file = module, file
        self.symbols: dict[str, dict[Place, str]] = {}
        """Of the user's functions, by name and place. A constructor has two symbols, which do the same."""
        for symbol, node in module.subprograms.items():
            place = module.debug.place(node)
            if place and not place.line.library and (name := module.debug.name(node)):
                self.symbols.setdefault(name, {}).setdefault(place, symbol)

    def named(self, text: str) -> list[Entry]:
        """`update`, `PID::update`, or `update/2` for the one with two parameters."""
        name, _, count = text.partition("/")
        names = (
            [name] if name in self.symbols else [each for each in self.symbols if each.endswith(f"::{name}")]
        )
        found = [self._entry(each, *pair) for each in names for pair in self.symbols[each].items()]
        return [entry for entry in found if count in ("", str(_count(entry)))]

    def one(self, text: str, flag: str) -> Entry:
        found = self.named(text)
        if len(found) > 1:
            choices = listed([f"{entry.name}/{_count(entry)} ({entry.place})" for entry in found])
            raise InputError(f"{flag} {text} could be any of {choices}", self._file)
        if not found:
            hint = suggest(text, self.symbols) or (
                f"; it has {listed([*self.symbols], 12)}" if self.symbols else ""
            )
            raise InputError(f"has no function {text} (name one with {flag}){hint}", self._file)
        return found[0]

    def _entry(self, name: str, place: Place, symbol: str) -> Entry:
        function, debug = self._module.function(symbol), self._module.debug
        result, *types = debug.signature(function.debug)
        passed = [kind for kind, _ in function.parameters[function.returns_in_memory :]]
        if len(passed) != len(types):
            raise place.error(f"the parameters of {name} cannot be given: pass numbers, or pointers")
        names = {
            debug.fields(node).get("arg"): debug.fields(node).get("name")
            for node in function.variables.values()
        }
        parameters = tuple(
            Parameter(names.get(str(number)) or f"argument{number}", *pair)
            for number, pair in enumerate(zip(types, passed, strict=True), 1)
        )
        return Entry(name, symbol, place, result, parameters, function.returns_in_memory)


def _count(entry: Entry) -> int:
    return sum(parameter.name != "this" for parameter in entry.parameters)
