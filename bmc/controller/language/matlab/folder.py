"""The files of one reading: the script, and those beside it that it names.

Positions count through the files one after another, so that a single number says where a value came from.
"""

import os
from collections.abc import Mapping

from bmc.controller.language.matlab import syntax
from bmc.controller.language.matlab.parser import parse_expression, parse_script
from bmc.errors import InputError
from bmc.source import MAX_BYTES, Source

_SPAN = 8 * MAX_BYTES
"""The positions set aside for each file: more than the longest text has."""


class Folder:
    def __init__(self, main: Source, beside: Mapping[str, Source] | None = None) -> None:
        self.main, self.name = main, main.name
        self._beside = beside or {}
        self._opened = [main]
        self._parsed: dict[str, syntax.Script] = {}

    def file(self, name: str, ending: str) -> Source | None:
        """By its name in the script, where the ending is optional."""
        return self._beside.get(file_name(name, ending))

    def script(self, name: str) -> syntax.Script | None:
        if not (source := self.file(name, ".m")):
            return None
        if source.name not in self._parsed:
            try:
                self._parsed[source.name] = syntax.shifted(parse_script(source), self._open(source))
            except RecursionError:
                raise InputError("has an expression that is too long", source.name) from None
        return self._parsed[source.name]

    def expression(self, source: Source) -> syntax.Expression:
        """One from the command line."""
        node: syntax.Expression = syntax.shifted(parse_expression(source), self._open(source))
        return node

    def error(self, message: str, at: int | None) -> InputError:
        if at is None:
            return InputError(message, self.name)
        return self._opened[at // _SPAN].error(message, at % _SPAN)

    def _open(self, source: Source) -> int:
        self._opened.append(source)
        return (len(self._opened) - 1) * _SPAN


def file_name(name: str, ending: str) -> str:
    name = name.removeprefix("./").removeprefix(".\\")
    return name if os.path.splitext(name)[1] else name + ending
