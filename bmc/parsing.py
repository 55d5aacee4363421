"""LALR parsing for every grammar of ours, with cached tables and positioned errors."""

from functools import cache
from importlib.resources import files
from typing import Any

from lark import Lark, Transformer, UnexpectedCharacters, UnexpectedToken
from lark.lexer import PatternStr
from platformdirs import user_cache_path

from bmc.source import Source


class Grammar:
    """A `.lark` file of a package. `builder` makes the syntax tree while parsing, so depth costs no stack."""

    def __init__(
        self,
        package: str,
        name: str,
        builder: Transformer[Any, Any] | None = None,
        starts: tuple[str, ...] = ("start",),
        lexer: Any = "contextual",
        spans: bool = False,
    ) -> None:
        """With `spans`, each tree's `meta` says where it starts and ends."""
        self._recipe = (package, name, builder, starts, lexer, spans)

    def parse(self, source: Source, start: str = "start") -> Any:
        parser = _parser(*self._recipe)
        try:
            return parser.parse(source.text, start=start)
        except UnexpectedCharacters as error:
            raise source.error(f"unexpected character {error.char!r}", error.pos_in_stream or 0) from None
        except UnexpectedToken as error:
            if error.token.type == "$END":
                found, offset = "end of input", len(source.text.rstrip())
            else:
                found, offset = repr(str(error.token)[:40]), error.token.start_pos or 0
            raise source.error(f"unexpected {found}{_expected(parser, error)}", offset) from None


@cache
def _parser(
    package: str,
    name: str,
    builder: Transformer[Any, Any] | None,
    starts: tuple[str, ...],
    lexer: Any,
    spans: bool,
) -> Lark:
    text = files(package).joinpath(name).read_text("utf-8")
    options: dict[str, Any] = {
        "parser": "lalr",
        "start": list(starts),
        "transformer": builder,
        "lexer": lexer,
        "propagate_positions": spans,
    }
    try:
        # The tables are a pickle, so they live in the user's own folder and not in the shared temporary one.
        tables = user_cache_path("bmc", ensure_exists=True) / f"{package}.{name}.tables"
        return Lark(text, cache=str(tables), **options)
    except OSError:
        return Lark(text, **options)


def _expected(parser: Lark, error: UnexpectedToken) -> str:
    patterns = {terminal.name: terminal.pattern for terminal in parser.terminals}
    words = sorted(
        repr(pattern.value)
        if isinstance(pattern := patterns.get(name), PatternStr)
        else name.replace("$END", "end of input").strip("_").replace("_", " ").lower()
        for name in error.accepts or error.expected
    )
    return f"; expected {' or '.join(words)}" if 0 < len(words) <= 6 else ""
