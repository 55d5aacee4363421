"""From a model's syntax to its variables and each module's commands, with renaming carried out."""

from dataclasses import dataclass, replace

from bmc.errors import suggest
from bmc.source import Place, Source
from bmc.stochastic.language.scope import Names, Scope
from bmc.stochastic.language.syntax import Node
from bmc.stochastic.semantics import expression as ex
from bmc.stochastic.semantics.expression import MAX_INTEGER, Expr, Sort
from bmc.stochastic.semantics.model import Delay, ModelType, Update, Variable

MAX_VARIABLES = 5_000
MAX_COMMANDS = 20_000

_DELAYS = {
    "@W": "@W(scale, shape) needs a positive scale and shape",
    "@L": "@L(mean, sigma) needs a positive mean and sigma",
    "@U": "@U(low, high) needs 0 <= low <= high, and high above 0",
}


@dataclass(frozen=True)
class Outcome:
    weight: Expr | Delay
    updates: tuple[Update, ...]
    place: Place


@dataclass(frozen=True)
class Command:
    module: str
    action: str | None
    guard: Expr
    outcomes: tuple[Outcome, ...]
    place: Place


@dataclass(frozen=True)
class Declared:
    variable: Variable
    owner: str | None
    """None for a global variable."""
    initial: int
    has_init: bool
    place: Place


@dataclass(frozen=True)
class _Module:
    scope: Scope
    body: list[Node]

    def parts(self, kind: str) -> list[Node]:
        return [node for node in self.body if node.data == kind]


def read_modules(
    source: Source, tree: Node, names: Names, kind: ModelType
) -> tuple[list[Declared], dict[str, list[Command]]]:
    """Also enters the variables in `names`."""
    top = Scope(names, source)
    modules = _modules(top, tree)
    nodes: list[tuple[Scope, Node, str | None]] = [
        (top, node.children[0], None) for node in tree.children if node.data == "global_variable"
    ]
    nodes += [(m.scope, node, name) for name, m in modules.items() for node in m.parts("variable")]
    commands = sum(len(module.parts("command")) for module in modules.values())
    if len(nodes) > MAX_VARIABLES or commands > MAX_COMMANDS:
        limits = f"{MAX_VARIABLES:,} variables and {MAX_COMMANDS:,} commands"
        raise source.error(f"the model is larger than the limit of {limits}", 0)
    for scope, node, _ in nodes:
        names.claim(scope.renamed(node.children[0]), scope.place(node))
    declared = [_declared(*entry) for entry in nodes]
    for index, entry in enumerate(declared):
        variable = entry.variable
        sort = Sort.BOOL if variable.boolean else Sort.INT
        names.variables[variable.name] = ex.variable(index, sort, (variable.low, variable.high))
    return declared, {
        name: [_command(module.scope, node, name, declared, kind) for node in module.parts("command")]
        for name, module in modules.items()
    }


def _modules(top: Scope, tree: Node) -> dict[str, _Module]:
    nodes: dict[str, Node] = {}
    for node in tree.children:
        if node.data in ("module", "copy") and nodes.setdefault(str(node.children[0]), node) is not node:
            raise top.place(node).error(f"the module {node.children[0]} is declared twice")
    if not nodes:
        raise top.source.error("the model has no module", 0)
    modules = {name: _Module(top, node.children[1:]) for name, node in nodes.items() if node.data == "module"}
    for name, node in nodes.items():
        if node.data == "copy":
            base = node.children[1]
            if base not in modules:
                raise top.place(base).error(f"there is no module {base} to copy{suggest(base, modules)}")
            modules[name] = _copy(top, node, modules[base])
    return {name: modules[name] for name in nodes}


def _copy(top: Scope, node: Node, base: _Module) -> _Module:
    renaming: dict[str, str] = {}
    for old, new in (pair.children for pair in node.children[2:]):
        if old in renaming:
            raise top.place(old).error(f"{old} is renamed twice")
        if old in top.names.definitions and not top.names.definitions[old].is_constant:
            raise top.place(old).error(f"the formula {old} cannot be renamed: rename the names inside it")
        renaming[str(old)] = str(new)
    for variable in base.parts("variable"):
        if (name := base.scope.renamed(variable.children[0])) not in renaming:
            raise top.place(node).error(f"the copy {node.children[0]} must rename the variable {name}")
    composed = renaming | {old: renaming.get(new, new) for old, new in base.scope.renaming.items()}
    return _Module(replace(top, renaming=composed), base.body)


def _declared(scope: Scope, node: Node, owner: str | None) -> Declared:
    token, domain, start = node.children
    name, place = scope.renamed(token), scope.place(node)
    if domain.data == "range":
        low, high = (int(scope.constant(end, "int")) for end in domain.children)
        if low > high:
            raise place.error(f"the range [{low}..{high}] of {name} is empty")
        if max(-low, high) > MAX_INTEGER:
            raise place.error(
                f"the range of {name} goes beyond the limit of {MAX_INTEGER:,} either side of 0"
            )
        variable, default = Variable(name, low, high, False), low
    elif domain.children[0] == "bool":
        variable, default = Variable(name, 0, 1, True), 0
    elif domain.children[0] == "int":
        variable, default = Variable(name, -MAX_INTEGER, MAX_INTEGER, False), 0
    else:
        raise place.error(f"{domain.children[0]} variables are not supported")
    initial = int(scope.constant(start, "bool" if variable.boolean else "int")) if start else default
    if not variable.low <= initial <= variable.high:
        raise place.error(f"{name} starts at {initial}, outside its range [{variable.low}..{variable.high}]")
    return Declared(variable, owner, initial, start is not None, place)


def _command(scope: Scope, node: Node, module: str, declared: list[Declared], kind: ModelType) -> Command:
    action, guard, *branches = node.children
    outcomes = []
    for branch in branches:
        updates = _updates(scope, branch.children[-1], module, declared)
        if branch.data == "certain":
            outcomes.append(Outcome(ex.constant(1.0), updates, scope.place(node)))
            continue
        head = branch.children[0]
        weight = (
            _delay(scope, head, kind) if head.data == "delay" else ex.real(scope.expression(head, "double"))
        )
        outcomes.append(Outcome(weight, updates, scope.place(head)))
    label = action.children[1] and scope.renamed(action.children[1])
    return Command(module, label, scope.expression(guard, "bool"), tuple(outcomes), scope.place(node))


def _updates(scope: Scope, node: Node, module: str, declared: list[Declared]) -> tuple[Update, ...]:
    updates: dict[str, Update] = {}
    variables = scope.names.variables
    for token, value in (update.children for update in node.children):
        name, place = scope.renamed(token.rstrip("' \t")), scope.place(token)
        if name not in variables:
            raise place.error(f"{name} is not a variable{suggest(name, variables)}")
        if (owner := declared[variables[name].value].owner) not in (None, module):
            raise place.error(f"{name} belongs to the module {owner}, so {module} cannot update it")
        if name in updates:
            raise place.error(f"{name} is updated twice")
        updates[name] = Update(variables[name].value, scope.expression(value, variables[name].type), place)
    return tuple(updates.values())


def _delay(scope: Scope, node: Node, kind: ModelType) -> Delay:
    family, place = node.children[0], scope.place(node)
    if family not in _DELAYS:
        raise place.error(f"the delay {family} is not supported; there are {', '.join(_DELAYS)}")
    if kind is not ModelType.GSMP:
        raise place.error(f"a {kind} cannot have the delay {family}: make the model's type `gsmp`")
    first, second = (float(scope.constant(parameter, "double")) for parameter in node.children[1:])
    if second <= 0 or not (0 <= first <= second if family == "@U" else first > 0):
        raise place.error(f"{_DELAYS[family]}, not {first:g} and {second:g}")
    return Delay(family[1], first, second)
