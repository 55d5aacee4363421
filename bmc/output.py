"""Writing files: whole or not at all, never over a user's own, and with users' text kept as text."""

import contextlib
import csv
import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TextIO

from bmc.errors import InputError

NUMBER = re.compile(r"[-+]?(\d+/\d+|(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)", re.ASCII)


DEFAULT_FOLDER = "bmc-out"
# How bmc's reports, code and saved files begin.
_MARK = re.compile(
    rb'<testsuites name="bmc"|<title>bmc report<|\$version bmc \$end|^\W*Written by bmc|^\{"format": "bmc-'
)
_MARKED_BYTES = 256


def refuse_foreign(path: str | os.PathLike[str]) -> None:
    """Raise unless the path is free, or holds a file that bmc wrote.

    Such a file begins with bmc's mark or lies in bmc's own folder. A CSV file or a picture has no place for
    a mark, so its digest is kept in the user's cache folder.
    """
    target = Path(os.path.realpath(path))
    with _writing(path):
        if not target.is_file() or not target.stat().st_size or _is_marked(target):
            return
        if (receipt := _receipt(target)).exists() and receipt.read_text() == _digest(target):
            return
    raise InputError("was not written by bmc, so it is not replaced; remove it, or name another", str(path))


def discard(path: str | os.PathLike[str]) -> None:
    """Remove what an earlier run wrote, so that it cannot be taken for this run's."""
    refuse_foreign(path)
    with _writing(path):
        if (target := Path(os.path.realpath(path))).is_file() and target.stat().st_size:
            target.unlink()


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path that becomes `path` once the block has ended well."""
    refuse_foreign(path)
    with _writing(path):
        if (target := Path(path)).exists() and not target.is_file() and not target.is_dir():
            yield target  # A device or a pipe must be written to, not replaced.
            return
        target = Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.parent / f".{os.getpid()}.{target.name}"
        try:
            yield draft
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    with contextlib.suppress(OSError):  # With no cache folder, the next run asks for the file to be removed.
        if not _is_marked(target):
            (receipt := _receipt(target)).parent.mkdir(parents=True, exist_ok=True)
            receipt.write_text(_digest(target))


@contextlib.contextmanager
def _writing(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", str(path)) from None


def _is_marked(target: Path) -> bool:
    with target.open("rb") as stream:
        return target.parent.name == DEFAULT_FOLDER or bool(_MARK.search(stream.read(_MARKED_BYTES)))


def _receipt(target: Path) -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("bmc") / "written" / hashlib.sha256(os.fsencode(target)).hexdigest()


def _digest(target: Path) -> str:
    with target.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@contextlib.contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[TextIO]:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", errors="replace", newline="") as stream:
        yield stream


def write_csv(path: str | os.PathLike[str], columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    with atomic(path) as stream:
        writer = csv.writer(stream)
        writer.writerow(map(_inert, columns))
        writer.writerows(map(_inert, row) for row in rows)


def _inert(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return (
        f"'{cell}"
        if cell.startswith(("=", "+", "-", "@", "\t", "\r")) and not NUMBER.fullmatch(cell)
        else cell
    )


_C_KEYWORDS = frozenset(
    re.findall(
        r"\w+",
        """auto bool break case char const continue default do double else enum extern false float for goto if
        inline int long main register restrict return short signed sizeof static struct switch true typedef
        union unsigned void volatile while""",
    )
)


def c_identifier(name: str) -> str:
    word = re.sub(r"\W", "_", name, flags=re.ASCII)
    if not word[:1].isalpha():
        return f"v{word}"
    return f"{word}_" if word in _C_KEYWORDS else word


def c_comment(text: str) -> str:
    """A whole `/* ... */` comment on one line, which nothing in the text can end or continue."""
    plain = re.sub(r"[^ -~]|\\", " ", text)
    return f"/* {re.sub(r'(?<=[*])(?=/)|(?<=/)(?=[*])|(?<=[?])(?=[?])', ' ', plain)} */"
