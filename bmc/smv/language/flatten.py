"""From an SMV file to a flat, type-checked model."""

from collections.abc import Mapping

from bmc.errors import InputError, suggest
from bmc.smv.language import syntax
from bmc.smv.language.assignments import Assigner, require_state
from bmc.smv.language.instances import Instances
from bmc.smv.language.model import Logic, Model
from bmc.smv.language.names import Definition, Group, Names, Scope
from bmc.smv.language.parser import parse_expression, parse_model
from bmc.smv.language.specs import read_spec
from bmc.smv.language.syntax import Module
from bmc.source import Place, Source
from encoders.smv.model import Constraint


def flatten(
    source: Source,
    names: Names | None = None,
    prefix: str = "",
    settings: Mapping[str, str | float] | None = None,
) -> Model:
    """Several models can share `names`, each under a `prefix`: with `A`, the variable `x` is `A.x`."""
    try:
        return _flatten(Scope(prefix, source, set()), names or Names(), settings or {})
    except RecursionError:
        raise source.error("its DEFINEs, parameters and modules are nested too deeply", 0) from None


def _flatten(scope: Scope, names: Names, settings: Mapping[str, str | float]) -> Model:
    modules = _modules(scope)
    main = scope.at(modules["main"].name)
    if scope.path:
        names.declare(scope.path, Group(), main)
    instances = Instances(names, modules)
    instances.expand(scope, _settings(settings, modules["main"], scope))
    for name in instances.defines:  # An unused DEFINE is checked too, and in this order chains stay shallow.
        _check_define(names, name)

    assigner, specs = Assigner(instances), []
    sections: dict[str, list[Constraint]] = {
        name: [] for name in ("INIT", "INVAR", "TRANS", "FAIRNESS", "JUSTICE", "COMPASSION")
    }
    for statement in instances.statements:
        item, written_in = statement.item, statement.scope
        if isinstance(item, syntax.Assignment):
            assigner.add(item, statement)
        elif isinstance(item, syntax.SpecText):
            specs.append(read_spec(item, names, written_in, scope.path))
        elif isinstance(item, syntax.Condition):
            place = Place(scope.source, item.offset)
            for node in item.expressions:
                expr = names.condition(node, written_in)
                if item.section != "TRANS":
                    require_state(expr, item.section, place, inputs=item.section not in ("INIT", "INVAR"))
                sections[item.section].append(Constraint(expr, item.section, place))
    assigned, strong = assigner.finish(), sections["COMPASSION"]
    return Model(
        variables=tuple(instances.variables),
        init=(*assigner.constraints("init", assigned.initial, main), *sections["INIT"]),
        invar=(*assigner.constraints("", assigned.always, main), *sections["INVAR"]),
        trans=(*assigner.constraints("next", assigned.following, main), *sections["TRANS"]),
        justice=(*sections["FAIRNESS"], *sections["JUSTICE"]),
        compassion=tuple(zip(strong[::2], strong[1::2], strict=True)),
        assignments=assigned,
        specs=tuple(sorted(specs, key=lambda spec: list(Logic).index(spec.logic))),
        names=names,
        scope=scope,
    )


def _modules(scope: Scope) -> dict[str, Module]:
    modules: dict[str, Module] = {}
    for module in parse_model(scope.source):
        if modules.setdefault(module.name.text, module) is not module:
            raise scope.at(module.name).error(f"module {module.name.text} is declared twice")
    if "main" not in modules:
        raise scope.source.error(f"there is no MODULE main{suggest('main', modules)}", 0)
    if modules["main"].parameters:
        raise scope.at(modules["main"].name).error("MODULE main takes no parameters")
    return modules


def _settings(settings: Mapping[str, str | float], main: Module, scope: Scope) -> dict[str, Definition]:
    defined = [
        item.target.text for item in main.items if isinstance(item, syntax.Define) and not item.target.args
    ]
    found = {}
    for name, value in settings.items():
        if name not in defined:
            raise InputError(f"--set: main has no DEFINE {name}{suggest(name, defined)}", scope.source.name)
        source = Source.of(f"--set {name}", str(value).upper() if isinstance(value, bool) else str(value))
        found[name] = Definition(parse_expression(source), Scope(scope.path, source, scope.constants))
    return found


def _check_define(names: Names, name: str) -> None:
    entry = names.entries[name]
    assert isinstance(entry, Definition)
    target = names.reference(entry.node, entry.scope)
    if target is None or not isinstance(names.entries.get(target), Group | range):
        names.value(name)
