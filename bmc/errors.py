"""The two ways a run can fail without a verdict: the user's input, or our own fault."""

from collections.abc import Iterable


class InputError(Exception):
    """A bad file or option (exit status 2). Lines and columns count from 1."""

    def __init__(
        self, message: str, file: str | None = None, line: int | None = None, column: int | None = None
    ) -> None:
        super().__init__(message, file, line, column)
        self.message, self.file, self.line, self.column = message, file, line, column

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line, self.column) if part is not None)
        return f"{place}: {self.message}" if place else self.message


class InternalError(Exception):
    """A fault of bmc itself, such as a counterexample that fails replay (exit status 4)."""


class ReplayMismatch(ValueError):
    """Where saved evidence stops fitting the model that it is replayed on."""


def suggest(name: str, known: Iterable[str]) -> str:
    """`; did you mean x or y?` to end a message about a misspelt name, or nothing if none is near."""
    from difflib import get_close_matches

    spellings: dict[str, list[str]] = {}
    for candidate in dict.fromkeys(known):
        spellings.setdefault(candidate.lower(), []).append(candidate)
    near = [word for key in get_close_matches(name.lower(), spellings) for word in spellings[key]]
    return f"; did you mean {' or '.join(near[:3])}?" if near else ""
