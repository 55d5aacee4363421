"""Read a DTMC or CTMC in the PRISM language, or a GSMP in Ymer's dialect of it, and its properties."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from bmc.errors import InputError
from bmc.source import Inputs, Place, Source
from bmc.stochastic.language.compose import actions_of, compose, moving, requirements_of, timed_events_of
from bmc.stochastic.language.initial import initial_states
from bmc.stochastic.language.modules import read_modules
from bmc.stochastic.language.properties import read_property
from bmc.stochastic.language.property_file import choose, declare_properties
from bmc.stochastic.language.rewards import Rewards
from bmc.stochastic.language.scope import Names, Scope
from bmc.stochastic.language.syntax import Node, parse
from bmc.stochastic.options import StochasticOptions
from bmc.stochastic.semantics import expression as ex
from bmc.stochastic.semantics.formula import Property
from bmc.stochastic.semantics.model import Model, ModelType

_TYPES = {
    "dtmc": ModelType.DTMC,
    "probabilistic": ModelType.DTMC,
    "ctmc": ModelType.CTMC,
    "stochastic": ModelType.CTMC,
    "gsmp": ModelType.GSMP,
}
_TYPE_WORD = re.compile(
    rf"//.*|\"[^\"\n]*\"|(?<![\w.])({'|'.join(_TYPES)}|mdp|nondeterministic|pta|pomdp|popta|smg|csg|lts)\b"
)


@dataclass(frozen=True)
class Study:
    """A model and the properties asked of it."""

    model: Model
    properties: Sequence[Property]
    inputs: Inputs
    refused: Sequence[tuple[int, str, InputError]] = ()
    """Those that cannot be checked: the place of each among all that were asked, its name, and why."""


def read(inputs: Inputs, options: StochasticOptions) -> Study:
    if options.bound is not None:
        raise InputError("--bound does not apply to stochastic models: bound the property, as in F<=10")
    if options.engine not in ("auto", "exact", "sampling"):
        raise InputError(
            f"--engine {options.engine} does not apply to stochastic models: use auto, exact or sampling"
        )
    source = inputs.models[0]
    kind, place = _type_of(source)
    tree = parse(source, "model")
    names = Names(options.settings, lenient=inputs.from_first_release)
    for node in tree.children:
        if node.data in ("constant", "formula", "label"):
            names.define(source, node)
    listed = declare_properties(inputs.attached.get("spec"), names)
    names.check_settings()
    model = _model(source, tree, names, kind, place)
    Scope(names, source).check_definitions()
    rewards = Rewards([node for node in tree.children if node.data == "rewards"], Scope(names, source), model)
    properties, refused = [], []
    for index, entry in enumerate(choose(options.properties, listed, names)):
        try:
            properties.append(read_property(entry, names, kind is ModelType.DTMC, not model.timed, rewards))
        except InputError as error:
            refused.append((index, entry.name, error))
    if not properties:
        raise refused[0][2]
    return Study(model, properties, inputs, refused)


def _type_of(source: Source) -> tuple[ModelType, Place]:
    """Found before parsing, so that another type of model is refused by name whatever its syntax."""
    word = next((match for match in _TYPE_WORD.finditer(source.text) if match[1]), None)
    if word is None:
        raise source.error(
            "no `dtmc`, `ctmc` or `gsmp` here; a model with no type is an MDP, which is not supported", 0
        )
    if word[1] not in _TYPES:
        title = "MDP" if word[1] == "nondeterministic" else word[1].upper()
        message = f"{title} models are not supported: only a dtmc, ctmc or gsmp, which has no free choice"
        raise source.error(message, word.start())
    return _TYPES[word[1]], Place(source, word.start())


def _model(source: Source, tree: Node, names: Names, kind: ModelType, place: Place) -> Model:
    scope = Scope(names, source)

    def at_most_one(rule: str, title: str) -> Node | None:
        nodes: list[Node] = [node for node in tree.children if node.data == rule]
        if len(nodes) > 1:
            raise scope.place(nodes[1]).error(f"a model can have only one {title}")
        return nodes[0] if nodes else None

    at_most_one("model_type", "type")
    declared, modules = read_modules(source, tree, names, kind)
    initial, several = initial_states(declared, at_most_one("initial", "init block"), scope)
    groups = compose(modules, at_most_one("system", "system block"), scope)
    names.actions = {label for group in groups if (label := group.label)}
    names.actions |= {
        command.action for commands in modules.values() for command in commands if command.action
    }
    actions = list(actions_of(groups))
    timed = timed_events_of(groups, actions)
    terms = list(names.variables.values())
    at_start = (
        ex.comparison("=", term, ex.constant(bool(value) if term.type == "bool" else value))
        for term, value in zip(terms, initial, strict=True)
    )
    enabled = [ex.all_of(ex.any_of(b.active for b in party) for party in a.parties) for a in actions]
    deadlock = ex.negation(ex.any_of([*enabled, *(event.enabled for event in timed)]))
    for name, meaning in (
        ('"init"', several.condition if several else ex.all_of(at_start)),
        ('"deadlock"', deadlock),
    ):
        if name not in names.definitions:
            names.variables[name] = meaning
    requirements = list(requirements_of(groups, kind))
    variables = [each.variable for each in declared]
    return Model(
        kind, variables, initial, actions, timed, requirements, moving(actions, timed, terms), place, several
    )
