"""Sets of values, and how `in` and assignments turn them into plain conditions."""

from collections.abc import Callable, Sequence

from bmc.source import Place
from encoders.smv.expr import FAILS, SET, SHOWN, Expr, Terms, Variable
from encoders.smv.types import REAL, Refusal, Type, comparable, interval, join

_MAX_SUBSET = 2**16


def union(terms: Terms, members: Sequence[Expr]) -> Expr:
    members = tuple(dict.fromkeys(members))
    if len(members) == 1:
        return members[0]
    return terms.node("set", members, join(*(member.type for member in members)), flags=SET)


def integers(terms: Terms, low: int, high: int) -> Expr:
    if low > high:
        raise Refusal(f"the range {low}..{high} is empty")
    return terms.node("range", (), interval(low, high), flags=SET)


def equal(terms: Terms, a: Expr, b: Expr) -> Expr:
    """The equality of two values, one of which may be an integer where the other is real."""
    if (a.type.kind == "real") != (b.type.kind == "real"):
        a, b = terms.convert(a, REAL), terms.convert(b, REAL)
    return terms.equal(a, b)


def member(terms: Terms, value: Expr, collection: Expr) -> Expr:
    """Whether a value is in a set. Any other expression counts as the set of its one value."""

    def leaf(part: Expr) -> Expr:
        if part.op != "range":
            return equal(terms, value, part)
        if value.type.kind == "real":
            raise Refusal("a range holds integers; compare a real with < and >")
        if value.type.kind == "integer":
            return terms.between(value, part.type.low, part.type.high)
        inside = [each for each in value.type.values if isinstance(each, int) and part.type.holds(each)]
        return terms.any([terms.equal(value, terms.constant(each)) for each in inside])

    return _fold(terms, collection, leaf, terms.any)


def subset(terms: Terms, part: Expr, whole: Expr) -> Expr:
    def leaf(each: Expr) -> Expr:
        if each.op != "range":
            return member(terms, each, whole)
        if each.type.high - each.type.low > _MAX_SUBSET:
            raise Refusal(f"a range on the left of `in` may hold at most {_MAX_SUBSET:,} numbers")
        return terms.all([member(terms, terms.constant(number), whole) for number in each.type.domain()])

    return _fold(terms, part, leaf, terms.all)


def fitted(terms: Terms, value: Expr, variable: Variable, place: Place) -> Expr:
    """What is assigned to a variable, failing wherever it can be outside the variable's type."""
    target = variable.type
    if not comparable(target, value.type) or (value.type.kind == "real" and target.kind != "real"):
        raise Refusal(f"{variable.name} is {target.name()} and cannot be assigned {_a(value.type)}")
    if target.kind in ("boolean", "word") or (target.unbounded and value.type.kind != "enum"):
        return value
    message = f"{variable.name} would be assigned {SHOWN}, which is outside {target}"
    done: dict[Expr, Expr] = {}

    fits: dict[int, bool] = {}  # By identity: the links of a long case share one type.

    def within(of: Type) -> bool:
        if id(of) not in fits:
            fits[id(of)] = _within(of, target)
        return fits[id(of)]

    def fit(part: Expr) -> Expr:
        if part.op == "fail":
            return terms.node("fail", part.args, target, part.detail, FAILS)
        if part not in done:
            if within(part.type):
                done[part] = part
            elif part.op == "if":
                done[part] = terms.choose(part.args[0], fit(part.args[1]), fit(part.args[2]), target)
            elif part.op == "set":
                done[part] = union(terms, [fit(arg) for arg in part.args])
            else:
                done[part] = fit_leaf(part)
        return done[part]

    def fit_leaf(part: Expr) -> Expr:
        if part.op in ("range", "constant"):
            numbers = part.type.domain()
            ends = (numbers[0], numbers[-1])
            outside = next(each for span in (ends, numbers) for each in span if not target.holds(each))
            return terms.fail(target, place, message, terms.constant(outside))
        if target.values:
            shared = [each for each in target.values if part.type.holds(each)]
            inside = terms.any([terms.equal(part, terms.constant(each)) for each in shared])
        elif target.unbounded:
            raise Refusal(f"{variable.name} is {target.name()} and cannot be assigned {_a(part.type)}")
        else:
            inside = member(terms, part, integers(terms, target.low, target.high))
        return terms.choose(inside, terms.convert(part, target), terms.fail(target, place, message, part))

    return fit(value)


def _within(part: Type, whole: Type) -> bool:
    if part.unbounded or whole.unbounded:
        return whole.unbounded and part.kind != "enum"
    if part.kind == "integer" and not whole.values:
        return whole.low <= part.low and part.high <= whole.high
    return part == whole or all(whole.holds(each) for each in part.domain())


def _fold(
    terms: Terms, collection: Expr, leaf: Callable[[Expr], Expr], connect: Callable[[list[Expr]], Expr]
) -> Expr:
    done: dict[Expr, Expr] = {}

    def visit(part: Expr) -> Expr:
        if part not in done:
            if part.op == "set":
                done[part] = _connect_strictly(terms, [visit(arg) for arg in part.args], connect)
            elif part.op == "if" and part.flags & SET:
                done[part] = terms.choose(part.args[0], visit(part.args[1]), visit(part.args[2]))
            elif part.op == "fail":
                done[part] = terms.node("fail", part.args, terms.true.type, part.detail, FAILS)
            else:
                done[part] = leaf(part)
        return done[part]

    return visit(collection)


def _connect_strictly(terms: Terms, parts: list[Expr], connect: Callable[[list[Expr]], Expr]) -> Expr:
    """A set with a failing member fails, even where another member would settle the answer."""
    result = connect(parts)
    for part in parts:
        if part.flags & FAILS:
            result = terms.choose(part, result, result)
    return result


def _a(of: Type) -> str:
    return f"{'an' if of.name()[0] in 'eiu' else 'a'} {of.name()}"
