"""Find the scripts, functions and files of data that a script names in its own folder."""

import os
from dataclasses import replace
from itertools import pairwise

from bmc.controller.language.matlab.folder import file_name
from bmc.controller.language.matlab.tokens import Kind, tokenize
from bmc.controller.options import ControllerOptions
from bmc.errors import InputError
from bmc.source import MAX_BYTES, Inputs, Source

MAX_FILES = 256
_TABLES = (".txt", ".dat", ".csv")
_LARGEST_TABLE = 4 * 2**20
"""A larger one is a recording, which need not travel with a counterexample."""


def gather(inputs: Inputs, options: ControllerOptions) -> Inputs:
    main = inputs.models[0]
    if main.ending != ".m" or not os.path.isfile(main.name):
        return inputs
    folder, own = os.path.split(main.name)
    found: dict[str, Source] = {}
    pending = [main]
    while pending:
        for name in sorted(_named_files(pending.pop()) - found.keys() - {own}):
            path = os.path.join(folder, name)
            if name.endswith(_TABLES) and os.path.isfile(path) and os.path.getsize(path) > _LARGEST_TABLE:
                continue
            # Names are case-sensitive in MATLAB even where files' names are not.
            if os.path.isfile(path) and name in os.listdir(folder or "."):
                found[name] = Source.load(path)
                pending += [found[name]] * name.endswith(".m")
            if len(found) > MAX_FILES or sum(len(source.data) for source in found.values()) > MAX_BYTES:
                limit = f"{MAX_FILES} files or {MAX_BYTES // 2**20} MiB"
                raise InputError(f"the files that it names pass the limit of {limit}", main.name)
    return replace(inputs, attached={**inputs.attached, **found}) if found else inputs


def _named_files(source: Source) -> set[str]:
    """Any name may be a file of code. Any text may name a file if the script loads or runs one."""
    try:
        tokens = tokenize(source)
    except InputError:
        return set()  # It is reported if the file is read.
    names = {
        token.text
        for token, following in pairwise(tokens)
        if token.kind is Kind.NAME and following.text != "="
    }
    texts = [token.text[1:-1] for token in tokens if token.kind is Kind.TEXT]
    texts += [
        word.strip("'\"") for token in tokens if token.kind is Kind.WORDS for word in token.text.split()
    ]
    endings = [".mat"] * ("load" in names) + [".m"] * bool(names & {"run", "source"})
    files = {
        file_name(text, ending)
        for text in texts
        for ending in endings
        if file_name(text, ending).endswith(ending)
    }
    for load, second, third in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if load.text == "load":
            words = second.text.split() if second.kind is Kind.WORDS else [third.text]
            files |= {
                file_name(word.strip("'\""), "") for word in words if word.rstrip("'\"").endswith(_TABLES)
            }
    return {name for name in files if os.path.basename(name) == name} | {f"{name}.m" for name in names}
