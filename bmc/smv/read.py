"""Reads an SMV model, with the specifications that the options select and its variable order."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from bmc.errors import InputError, suggest
from bmc.smv.language.flatten import flatten
from bmc.smv.language.model import Model, Spec
from bmc.smv.language.parser import begins_with_section, parse_expression, parse_specs, section_text
from bmc.smv.language.specs import logic_of, read_spec
from bmc.smv.language.syntax import SpecText
from bmc.smv.options import SmvOptions
from bmc.source import Inputs, Source

if TYPE_CHECKING:
    from bmc.smv.hyper.read import HyperModel

_COMMENT = re.compile(r"/--[\s\S]*?--/|--.*")


def read(inputs: Inputs, options: SmvOptions) -> "Model | HyperModel":
    if options.engine not in ("auto", "smt", "bdd"):
        raise InputError(f"--engine takes auto, smt or bdd for an SMV model, not {options.engine!r}")
    spec_file = inputs.attached.get("spec")
    if spec_file is not None and spec_file.ending == ".hq":
        from bmc.smv.hyper import read as hyper

        return hyper.read(inputs, options)
    if options.semantics is not None:
        raise InputError("--semantics applies only to a HyperLTL formula, given with --spec FILE.hq")
    model = flatten(inputs.models[0], settings=options.settings)
    specs = (*model.specs, *(_file_specs(model, spec_file) if spec_file else ()))
    model = replace(model, specs=_selected(model, specs, options))
    return _ordered(model, inputs.attached["order"]) if "order" in inputs.attached else model


def formula_spec(model: Model, text: str) -> Spec:
    """A formula from the command line. Without a keyword, its operators tell its logic."""
    source = Source.of("--property", text)
    specs = list(_specs(model, source))
    if len(specs) > 1:
        raise source.error("give one formula, and repeat --property for the next", 0)
    return specs[0] if specs[0].named else replace(specs[0], label=text)


def _specs(model: Model, source: Source) -> Iterator[Spec]:
    if begins_with_section(source):
        texts = parse_specs(source)
    else:
        node = parse_expression(source)
        texts = (SpecText(logic_of(node), 0, formula=node),)
    return (read_spec(text, model.names, replace(model.scope, source=source)) for text in texts)


def _file_specs(model: Model, source: Source) -> Iterator[Spec]:
    """Sections as in a model, or one bare formula a line."""
    if not section_text(source) and not begins_with_section(source):
        raise source.error("holds no specification", 0)
    if begins_with_section(source):
        yield from _specs(model, source)
        return
    for number, line in enumerate(_uncommented(source).split("\n")):
        if line.strip():
            yield from _specs(model, Source.of(source.name, "\n" * number + line))


def _uncommented(source: Source) -> str:
    return _COMMENT.sub(lambda comment: re.sub(r".", " ", comment[0]), source.text)


def _selected(model: Model, specs: tuple[Spec, ...], options: SmvOptions) -> tuple[Spec, ...]:
    if options.index is None and not options.properties:
        return specs
    chosen = []
    if options.index is not None:
        if options.index >= len(specs):
            numbers = f"they are numbered 0 to {len(specs) - 1}" if specs else "the model has none"
            raise InputError(f"there is no specification {options.index}: {numbers}", model.scope.source.name)
        chosen.append(specs[options.index])
    names = [spec.label for spec in specs if spec.named]
    for text in options.properties:
        if text in names:
            chosen += [spec for spec in specs if spec.named and spec.label == text]
        elif text not in ("consistency", "deadlock") or text in model.names.entries:
            try:
                chosen.append(formula_spec(model, text))
            except InputError as error:
                if hint := re.fullmatch(r"[\w.$#-]+", text) and suggest(text, names):
                    raise InputError(
                        f"no specification is named {text}{hint}", model.scope.source.name
                    ) from None
                raise error
    return tuple(chosen)


def _ordered(model: Model, source: Source) -> Model:
    """An .ord file lists variables, or their bits as `x.0`; a variable goes where its first bit does."""
    known, order, unknown = {variable.name for variable in model.variables}, [], []
    for word in re.finditer(r'(?:"[^"]*"|\S)+', _uncommented(source)):
        name = word[0] if word[0] in known else re.sub(r"\.\d+$", "", word[0])
        if name in known:
            order.append(name)
        else:
            unknown.append(word)
    if not order:
        raise source.error("names no variable of the model", unknown[0].start() if unknown else 0)
    skipped = ", ".join(word[0] for word in unknown[:5]) + (", ..." if unknown[5:] else "")
    remarks = (f"{source.name} lists names that are not variables: {skipped}",) if unknown else ()
    return replace(model, order=tuple(dict.fromkeys(order)), remarks=remarks)
