"""Specifications: temporal syntax to formulas over typed atoms, with bounded operators expanded."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

from bmc.smv.language.assignments import require_state
from bmc.smv.language.model import Logic, Spec
from bmc.smv.language.names import Definition, Group, Names, Scope, member_name
from bmc.smv.language.parser import section_text
from bmc.smv.language.precedence import CTL_PREFIXES, LTL_INFIXES, LTL_PREFIXES, unparse
from bmc.smv.language.syntax import Node, SpecText
from encoders.smv.expr import FAILS, INPUT, NEXT, SET, Expr, leaves
from encoders.temporal.formula import Formula, Op

Temporal: TypeAlias = Formula[Expr]
_CTL = CTL_PREFIXES | {"EU", "AU"}
_LTL = LTL_PREFIXES | LTL_INFIXES
_TRUE: Temporal = Formula(Op.TRUE)
_FALSE: Temporal = Formula(Op.FALSE)


def read_spec(text: SpecText, names: Names, scope: Scope, root: str = "") -> Spec:
    """Type-check and label a specification. `root` is the path of main."""
    logic = Logic("CTLSPEC" if text.keyword == "SPEC" else text.keyword)
    instance = scope.path.removeprefix(root).removeprefix(".")
    if text.name is not None:
        label = member_name(instance, unparse(text.name))
    else:
        label = section_text(scope.source, text.offset) + (f" IN {instance}" if instance else "")
    if text.context is not None:
        path = names.reference(text.context, scope)
        if path is None or not isinstance(names.entries.get(path), Group):
            raise scope.at(text.context).error("expected a module instance after IN")
        scope = replace(scope, path=path)
    if text.formula is None:
        return Spec(label, logic, None, named=text.name is not None)
    parts: dict[Temporal, Node] = {}
    formula = temporal(text.formula, logic, names, scope, parts)
    if formula.atom is not None and logic is Logic.INVARIANT:
        formula = Formula(Op.ATOM, atom=_about_steps(formula.atom, text.formula, names, scope))
    return Spec(label, logic, formula, text.name is not None, parts, _watched(text.formula, names, scope))


def logic_of(node: Node) -> Logic:
    """The logic of a formula that has no keyword, which is that of its first temporal operator."""
    while node.temporal and node.op not in _CTL | _LTL:
        node = next(arg for arg in node.args if arg.temporal)
    return Logic.CTL if node.op in _CTL else Logic.LTL if node.temporal else Logic.INVARIANT


def temporal(
    node: Node, logic: Logic, names: Names, scope: Scope, parts: dict[Temporal, Node] | None = None
) -> Temporal:
    """The formula that a syntax tree spells. `parts` is filled with the node of each path quantifier."""
    op, place = node.op, scope.at(node)
    if not node.temporal:
        atom = names.condition(node, scope)
        if logic is Logic.CTL:
            require_state(atom, "a CTL formula", place)
        return Formula(Op.ATOM, atom=atom)
    if (op in _CTL and logic is not Logic.CTL) or (op in _LTL and logic is not Logic.LTL):
        owner = "CTL" if op in _CTL else "LTL"
        raise place.error(f"{op} is an operator of {owner}: it belongs in {owner}SPEC, not in {logic}")
    if op == "BU":
        raise place.error("BU stands only in A [ p BU 0..3 q ] and E [ p BU 0..3 q ]")
    if op not in _CTL | _LTL | {"!", "&", "|", "->", "<->", "xor", "xnor", "=", "!=", "case"}:
        raise place.error(f"{node.text or op} cannot be applied to a temporal formula")
    if op == "case" and node.args[-2].op != "TRUE":
        raise place.error("a case over temporal formulas must end with the condition TRUE")
    args = [temporal(arg, logic, names, scope, parts) for arg in node.args]

    def quantify(path: Temporal) -> Temporal:
        formula = Formula(Op(op[0]), (path,))
        if parts is not None:
            parts[formula] = node
        return formula

    if op in _CTL:
        return _path(op[1], args, node.window, quantify)
    return _path(op, args, node.window, lambda path: path) if op in _LTL else _connective(op, args)


def _about_steps(atom: Expr, written: Node, names: Names, scope: Scope) -> Expr:
    """An invariant that mentions an input or next() says nothing of a state with no successor.

    If folding has removed the mention, a harmless one is put back.
    """
    stack, seen, terms = [(written, scope)], set(), names.terms
    while stack and not atom.flags & (INPUT | NEXT):
        node, within = stack.pop()
        entry = names.entries.get(name) if (name := names.reference(node, within)) else None
        mention = names.thing(node, within) if node.op == "call" and node.text == "next" else entry
        if isinstance(mention, Expr) and mention.flags & (INPUT | NEXT):
            leaf = leaves([mention])[0]
            return terms.node("and", (atom, terms.node("equal", (leaf, leaf), atom.type)), atom.type)
        if isinstance(entry, Definition) and name not in seen:
            seen.add(name)
            stack.append((entry.node, entry.scope))
        stack += [(arg, within) for arg in node.args]
    return atom


def _watched(formula: Node, names: Names, scope: Scope) -> dict[str, Expr]:
    stack, found = [formula], {}
    while stack:
        name = names.reference(node := stack.pop(), scope)
        if name is None:
            stack.extend(reversed(node.args))
        elif isinstance(names.entries.get(name), Definition):
            value = names.value(name)
            if isinstance(value, Expr) and value.op != "constant" and not value.flags & (SET | FAILS):
                found[name] = value
    return found


def _connective(op: str, args: list[Temporal]) -> Temporal:
    if op in ("!", "&", "|"):
        return Formula(Op(op), tuple(args))
    if op == "->":
        return Formula(Op.OR, (Formula(Op.NOT, (args[0],)), args[1]))
    if op == "case":
        result = args[-1]
        for at in range(len(args) - 4, -1, -2):
            otherwise = Formula(Op.AND, (Formula(Op.NOT, (args[at],)), result))
            result = Formula(Op.OR, (Formula(Op.AND, (args[at], args[at + 1])), otherwise))
        return result
    same = Formula(Op.IFF, tuple(args))
    return Formula(Op.NOT, (same,)) if op in ("xor", "!=") else same


# The binary operator that each one is a case of, its left operand if fixed, and its single step.
_PATHS: dict[str, tuple[Op, Temporal | None, Op]] = {
    "F": (Op.UNTIL, _TRUE, Op.NEXT),
    "U": (Op.UNTIL, None, Op.NEXT),
    "G": (Op.RELEASE, _FALSE, Op.NEXT),
    "O": (Op.SINCE, _TRUE, Op.YESTERDAY),
    "S": (Op.SINCE, None, Op.YESTERDAY),
    "H": (Op.TRIGGER, _FALSE, Op.WEAK_YESTERDAY),
}


def _path(
    op: str,
    args: list[Temporal],
    window: tuple[int, int | None] | None,
    quantify: Callable[[Temporal], Temporal],
) -> Temporal:
    if op not in _PATHS:
        return quantify(Formula(Op(op), tuple(args)))
    binary, fixed, step = _PATHS[op]
    left, right = fixed or args[0], args[-1]
    first, last = window or (0, None)

    def delayed(formula: Temporal) -> Temporal:
        later = quantify(Formula(step, (formula,)))
        return later if fixed else Formula(Op.AND, (left, later))

    result = quantify(Formula(binary, (left, right))) if last is None else right
    for _ in range(first, last or 0):
        result = Formula(Op.AND if fixed is _FALSE else Op.OR, (right, delayed(result)))
    for _ in range(first):
        result = delayed(result)
    return result
