"""From an AIGER or BTOR2 file to a design, and the properties that were asked for."""

from collections.abc import Sequence
from dataclasses import dataclass

from bmc.errors import InputError, suggest
from bmc.hardware.options import HardwareOptions
from bmc.source import Inputs
from encoders.hardware.design import Design, Property


@dataclass(frozen=True)
class Model:
    name: str
    design: Design
    outputs_are_bad: bool

    def named(self, name: str) -> Property | None:
        return next((each for each in self.design.properties if each.name == name), None)

    def chosen(self, options: HardwareOptions) -> Sequence[Property]:
        properties, chosen = self.design.properties, []
        if not properties:
            raise InputError("has nothing to check: no bad state and no justice property", self.name)
        if options.index is not None:
            if options.index >= len(properties):
                raise InputError(f"has properties 0 to {len(properties) - 1}, not {options.index}", self.name)
            chosen.append(properties[options.index])
        known = {each.code: each for each in properties} | {each.name: each for each in properties}
        for name in options.properties:
            if name not in known:
                hint = suggest(name, known) or f"; the first is {properties[0].name}"
                raise InputError(f"has no property {name}{hint}", self.name)
            chosen.append(known[name])
        return list(dict.fromkeys(chosen)) or properties


def read(inputs: Inputs, options: HardwareOptions) -> Model:
    source, *others = inputs.models
    if others or options.spec is not None:
        raise InputError("--spec does not apply to circuits, whose properties are in the file")
    if options.settings:
        raise InputError("--set does not apply to circuits")
    if options.engine not in ("auto", "smt"):
        raise InputError(f"--engine takes auto or smt for a circuit, not {options.engine!r}")
    if source.ending in (".aig", ".aag"):
        from bmc.hardware.language.aiger import read_aiger

        return Model(source.name, *read_aiger(source))
    from bmc.hardware.language.btor2 import read_btor2

    return Model(source.name, read_btor2(source), False)
