"""libFAUDES's token files: nested `<Sections>` of words, quoted names, `+flags+` and `%` comments."""

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from bmc.errors import InputError
from bmc.source import Source

MAX_DEPTH = 100

# A long stretch of plain words is matched whole and then split, which is several times faster.
_PIECE = re.compile(
    r"""(?: \s++ | %[^\n]*+ | <!--.*?--> | <[?!](?!--)[^<>]*+> )*+
        ( [^<"'%]{64,4096}(?=\s) | [^\s<"'%][^\s<"]*+ | "[^"\n]*+" | '[^'\n]*+'
        | <(?!!) (?:[^<>"]++ | "[^"\n]*+")*+ > | [<"'].*+ | \Z )""",
    re.VERBOSE | re.DOTALL,
)
_WHOLE = frozenset("<\"'")
_TAG = re.compile(r"""<(/?)(\w++)((?:\s++[\w:]++\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s"'/>]++))*+)\s*+(/?)>""")
_ATTRIBUTE = re.compile(r"""([\w:]++)\s*+=\s*+("[^"]*+"|'[^']*+'|\S++)""")
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'", "&amp;": "&"}


@dataclass(frozen=True)
class Section:
    tag: str
    attributes: Mapping[str, str]
    at: int
    """The number of its opening token."""
    content: list["range | Section"] = field(default_factory=list)
    """Subsections, and the numbers of the tokens between them."""

    def items(self) -> Iterator["int | Section"]:
        for part in self.content:
            yield from part if isinstance(part, range) else (part,)


class Tokens:
    """A file's tokens. They carry no position, which is worked out only for an error."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.words: list[str] = []
        self._tags: list[int] = []
        for piece in _PIECE.findall(source.text):
            if piece[:1] not in _WHOLE:
                self.words += piece.split()
                continue
            if piece[0] == "<":
                self._tags.append(len(self.words))
            self.words.append(piece)

    def error(self, message: str, at: int) -> InputError:
        return self._source.error(message, next(itertools.islice(self._offsets(), at, None), 0))

    def _offsets(self) -> Iterator[int]:
        for piece in _PIECE.finditer(self._source.text):
            if piece[1][:1] in _WHOLE:
                yield piece.start(1)
            else:
                yield from (piece.start(1) + word.start() for word in re.finditer(r"\S+", piece[1]))

    def tree(self) -> Section:
        """The whole file as one section."""
        words = self.words
        if words and words[-1][0] in "\"'" and not re.fullmatch(r"""(["']).*\1""", words[-1]):
            raise self.error("this quote is not closed on its line", len(words) - 1)
        stack, start = [Section("", {}, 0)], 0
        for at in self._tags:
            if start < at:
                stack[-1].content.append(range(start, at))
            start = at + 1
            tag = _TAG.fullmatch(words[at])
            if not tag or len(stack) > MAX_DEPTH:
                raise self.error(f"sections nest deeper than {MAX_DEPTH}" if tag else "malformed tag", at)
            closes, name, attributes, is_empty = tag.groups()
            if closes:
                if stack[-1].tag != name:
                    expected = f"; expected </{stack[-1].tag}>" if stack[-1].tag else ""
                    raise self.error(f"unexpected </{name}>{expected}", at)
                stack.pop()
                continue
            section = Section(
                name, {key: text_of(value) for key, value in _ATTRIBUTE.findall(attributes)}, at
            )
            stack[-1].content.append(section)
            if not is_empty:
                stack.append(section)
        if len(stack) > 1:
            raise self.error(f"<{stack[-1].tag}> is not closed", stack[-1].at)
        if start < len(words):
            stack[0].content.append(range(start, len(words)))
        return stack[0]


def text_of(word: str) -> str:
    """The name that a token spells."""
    text = word[1:-1] if word[0] in "\"'" else word
    if "&" in text:
        for entity, character in _ENTITIES.items():
            text = text.replace(entity, character)
    return text


def token_for(name: str) -> str:
    """The token that spells a name."""
    if name.isidentifier():
        return name
    for entity, character in reversed(_ENTITIES.items()):
        name = name.replace(character, entity)
    return f'"{name}"'
