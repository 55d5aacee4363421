"""The files of a check, held in memory: workers and saved counterexamples need no file system."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import webencodings

from bmc.errors import InputError

MAX_BYTES = 64 * 2**20


def decoded(chunks: Iterable[bytes]) -> Iterator[str]:
    """A file's bytes as text with `\\n` line ends: UTF-8, or the UTF-16 that a byte order mark announces.

    Any other byte becomes an escape such as `\\xe4`, so that it does no harm in a comment.
    """
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    yield from map(newlines.decode, webencodings.iter_decode(chunks, "utf-8", "backslashreplace")[0])
    yield newlines.decode("", final=True)


@dataclass(frozen=True)
class Source:
    """A named file. The name's ending chooses the reader."""

    name: str
    data: bytes = field(repr=False)

    @classmethod
    def of(cls, name: str, text: str) -> "Source":
        """A model, or a formula from the command line, given as text."""
        return cls(name, text.encode(errors="backslashreplace"))

    @classmethod
    def load(cls, path: str | os.PathLike[str], limit: int = MAX_BYTES) -> "Source":
        name = os.fspath(path)
        try:
            with open(name, "rb") as stream:
                data = stream.read(limit + 1)
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}", name) from None
        if len(data) > limit:
            raise InputError(f"is larger than the limit of {limit // 2**20} MiB", name)
        return cls(name, data)

    @property
    def ending(self) -> str:
        return os.path.splitext(self.name)[1].lower()

    @cached_property
    def text(self) -> str:
        text = "".join(decoded([self.data]))
        if "\0" in text:
            raise InputError("is not UTF-8 text; save it as UTF-8", self.name, 1, 1)
        return text

    def error(self, message: str, offset: int) -> InputError:
        """An error at a position in `text`."""
        line_start = self.text.rfind("\n", 0, offset) + 1
        return InputError(message, self.name, self.text.count("\n", 0, offset) + 1, offset - line_start + 1)


class Place(NamedTuple):
    """A position in a file's text."""

    source: Source
    offset: int

    def error(self, message: str) -> InputError:
        return self.source.error(message, self.offset)

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.offset) + 1


@dataclass(frozen=True)
class Inputs:
    """Every file that one check reads."""

    models: tuple[Source, ...]
    attached: Mapping[str, Source] = field(default_factory=dict)
    """The files that options name, by the option's field (`attached["spec"]`), and those gathered."""
    from_first_release: bool = False
    """Saved by 0.1.0 with a counterexample, which replays only on the model as that release read it."""

    @property
    def name(self) -> str:
        return " ".join(source.name for source in self.models)
