"""NuSMV's operators and functions: the types that each takes, and what it means in `Terms`."""

from collections.abc import Sequence
from functools import reduce

from bmc.errors import suggest
from bmc.smv.language import sets
from bmc.source import Place
from encoders.smv.expr import SET, SHOWN, Expr, Terms, bounds
from encoders.smv.types import BOOLEAN, INTEGER, REAL, Refusal, Type, comparable, interval, join, word

_LOGICAL = ("!", "&", "|", "xor", "xnor", "->", "<->")
_ARITHMETIC = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "mod": "remainder"}
_ARITY = {
    **dict.fromkeys(("abs", "bool", "word1", "toint", "signed", "unsigned", "sizeof"), 1),
    **dict.fromkeys(("min", "max", "extend", "resize", "uwconst", "swconst"), 2),
}


def apply(terms: Terms, op: str, args: Sequence[Expr], place: Place) -> Expr:
    """An operator, as `syntax.Node` names it, or a function. Raises `Refusal` if the types do not fit."""
    if op in ("{}", "union"):
        return sets.union(terms, _unified(terms, op, args))
    if op == "in":
        _need(comparable(args[0].type, args[1].type), op, args)
        return sets.subset(terms, args[0], args[1])
    if op == "case":
        return _case(terms, args, place)
    for arg in args:
        if arg.flags & SET:
            raise Refusal(f"{op} takes single values, not sets" + ("; write `in`" if op == "=" else ""))
    if op in _LOGICAL:
        return _logical(terms, op, args)
    if op in ("=", "!="):
        _need(comparable(args[0].type, args[1].type), op, args)
        same = sets.equal(terms, args[0], args[1])
        return same if op == "=" else terms.negation(same)
    if op in ("<", ">", "<=", ">="):
        a, b = _numbers(terms, op, args)
        less = terms.less(a, b) if op in ("<", ">=") else terms.less(b, a)
        return less if op in ("<", ">") else terms.negation(less)
    if op in _ARITHMETIC:
        numbers = _numbers(terms, op, args)
        if len(numbers) == 1:
            numbers = [_like(terms, 0, numbers[0]), numbers[0]]
        return _arithmetic(terms, op, numbers[0], numbers[1], place)
    if op == "..":
        return sets.integers(terms, constant_integer(args[0]), constant_integer(args[1]))
    if op in ("<<", ">>"):
        return _shift(terms, op, args[0], args[1], place)
    if op == "::":
        _need(args[0].type.kind == args[1].type.kind == "word", op, args)
        low = args[1].type.width
        return terms.strict("concat", tuple(args), word(args[0].type.width + low), low)
    if op == "[:]":
        _need(args[0].type.kind == "word", "[ : ]", args[:1])
        return _extract(terms, args[0], constant_integer(args[1]), constant_integer(args[2]))
    return _function(terms, op, args, place)


def constant_integer(expr: Expr) -> int:
    if expr.op != "constant" or expr.type.kind not in ("integer", "word"):
        raise Refusal("expected an integer that is known before the model runs")
    return int(expr.detail)


def as_integer(terms: Terms, expr: Expr) -> Expr:
    """The number that a word stands for."""
    return terms.convert(expr, interval(expr.type.low, expr.type.high)) if expr.type.kind == "word" else expr


def _need(fits: bool, op: str, args: Sequence[Expr]) -> None:
    if not fits:
        kinds = {arg.type.kind for arg in args}
        hint = ""
        if "integer" in kinds and "word" in kinds:
            of = next(arg.type for arg in args if arg.type.kind == "word")
            hint = f"; a word constant is written like 0{'s' if of.signed else 'u'}d{of.width}_1"
        elif "integer" in kinds and ("boolean" in kinds or op in _LOGICAL):
            hint = "; write TRUE and FALSE for 1 and 0, or convert with bool() and toint()"
        names = dict.fromkeys(arg.type.name() for arg in args)
        raise Refusal(f"{op} cannot be applied to {' and '.join(names)}{hint}")


def _unified(terms: Terms, op: str, args: Sequence[Expr]) -> list[Expr]:
    """Values that can stand in one another's place."""
    if any(arg.type.kind == "real" for arg in args):
        _need(all(arg.type.kind in ("integer", "real") for arg in args), op, args)
        return [arg if arg.flags & SET else terms.convert(arg, REAL) for arg in args]
    _need(all(comparable(args[0].type, arg.type) for arg in args), op, args)
    return list(args)


def _numbers(terms: Terms, op: str, args: Sequence[Expr]) -> list[Expr]:
    _need(all(arg.type.kind in ("integer", "real", "word") for arg in args), op, args)
    return _unified(terms, op, args)


def _like(terms: Terms, number: int, model: Expr) -> Expr:
    constant = terms.constant(number)
    return constant if model.type.kind == "integer" else terms.convert(constant, model.type)


def _case(terms: Terms, args: Sequence[Expr], place: Place) -> Expr:
    conditions, values = args[::2], _unified(terms, "case", args[1::2])
    for number, condition in enumerate(conditions, 1):
        if condition.type.kind != "boolean" or condition.flags & SET:
            found = "a set" if condition.flags & SET else condition.type.name()
            hint = "; write TRUE for the default" if condition.op == "constant" else ""
            raise Refusal(f"condition {number} of this case is {found}, not boolean{hint}")
    result, of = values[-1], join(*(value.type for value in values))
    if conditions[-1] is not terms.true:
        result = terms.fail(result.type, place, "no condition of this case is true")
    for condition, value in zip(reversed(conditions), reversed(values), strict=True):
        result = terms.choose(condition, value, result, of)
    return result


def _logical(terms: Terms, op: str, args: Sequence[Expr]) -> Expr:
    of = args[0].type
    _need(of.kind in ("boolean", "word") and all(arg.type == of for arg in args), op, args)
    boolean = of.kind == "boolean"

    def negate(a: Expr) -> Expr:
        return terms.negation(a) if boolean else terms.strict("complement", (a,), of)

    def bitwise(name: str, operands: Sequence[Expr]) -> Expr:
        return reduce(lambda a, b: terms.strict(name, (a, b), of), operands)

    if op == "!":
        return negate(args[0])
    if op == "&":
        return terms.all(args) if boolean else bitwise("bit and", args)
    if op in ("|", "->"):
        args = args if op == "|" else (negate(args[0]), args[1])
        return terms.any(args) if boolean else bitwise("bit or", args)
    differ = negate(terms.equal(args[0], args[1])) if boolean else bitwise("bit xor", args)
    return differ if op == "xor" else negate(differ)


def _arithmetic(terms: Terms, op: str, a: Expr, b: Expr, place: Place) -> Expr:
    of = _integer_result(op, a.type, b.type) if a.type.kind == "integer" else a.type
    if op not in ("/", "mod"):
        return terms.strict(_ARITHMETIC[op], (a, b), of)
    _need(op == "/" or of.kind != "real", op, (a, b))
    zero = terms.equal(b, _like(terms, 0, b))
    failure = terms.fail(of, place, "division by zero")
    if zero is terms.true:
        return failure
    return terms.choose(terms.negation(zero), terms.strict(_ARITHMETIC[op], (a, b), of), failure)


def _integer_result(op: str, a: Type, b: Type) -> Type:
    if a.unbounded or b.unbounded:
        return INTEGER
    if op == "+":
        return interval(a.low + b.low, a.high + b.high)
    if op == "-":
        return interval(a.low - b.high, a.high - b.low)
    if op == "*":
        corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
        return interval(min(corners), max(corners))
    if op == "mod":
        most = max(-b.low, b.high, 1) - 1
        return interval(max(min(a.low, 0), -most), min(max(a.high, 0), most))
    if a.low >= 0 and b.low >= 0:
        return interval(a.low // max(b.high, 1), a.high // max(b.low, 1))
    return interval(-max(-a.low, a.high), max(-a.low, a.high))


def _shift(terms: Terms, op: str, value: Expr, by: Expr, place: Place) -> Expr:
    by_fits = by.type.kind == "integer" or (by.type.kind == "word" and not by.type.signed)
    _need(value.type.kind == "word" and by_fits, op, (value, by))
    width = value.type.width
    if by.type.kind == "word":
        most = terms.constant(min(width, bounds(by)[1]), by.type)
        allowed = terms.negation(terms.less(most, by))
    else:
        allowed = terms.between(by, 0, width)
    message = f"a word of {width} bits cannot be shifted by {SHOWN}"
    failure = terms.fail(value.type, place, message, by, if_reached=by.op != "constant")
    if allowed is terms.false:
        return failure
    amount = terms.convert(by, word(width))
    shifted = terms.strict("shift left" if op == "<<" else "shift right", (value, amount), value.type)
    return terms.choose(allowed, shifted, failure)


def _extract(terms: Terms, value: Expr, high: int, low: int) -> Expr:
    if not 0 <= low <= high < value.type.width:
        raise Refusal(f"[{high}:{low}] selects no bits of a word whose bits are [{value.type.width - 1}:0]")
    return terms.strict("extract", (value,), word(high - low + 1), low)


def _function(terms: Terms, name: str, args: Sequence[Expr], place: Place) -> Expr:
    if name == "count" and args:
        _need(all(arg.type == BOOLEAN for arg in args), name, args)
        return _sum(terms, [_function(terms, "toint", [arg], place) for arg in args], place)
    if name not in _ARITY and name != "count":
        raise Refusal(f"the function {name} is not supported{suggest(name, [*_ARITY, 'count', 'next'])}")
    if len(args) != _ARITY.get(name):
        raise Refusal(f"{name} takes {'two arguments' if _ARITY.get(name) == 2 else 'one argument'}")
    if name == "abs":
        (a,) = _numbers(terms, name, args)
        return terms.choose(terms.less(a, _like(terms, 0, a)), apply(terms, "-", args, place), a)
    if name in ("min", "max"):
        a, b = _numbers(terms, name, args)
        return terms.choose(terms.less(a, b), *((a, b) if name == "min" else (b, a)))
    value, kind = args[0], args[0].type.kind
    if name in ("toint", "word1") and kind == "boolean":
        of = word(1) if name == "word1" else None
        return terms.choose(value, terms.constant(1, of), terms.constant(0, of))
    if name == "toint" and kind in ("integer", "word"):
        return as_integer(terms, value)
    if name == "bool" and kind == "boolean":
        return value
    if name == "bool" and (kind == "integer" or value.type == word(1)):
        return terms.negation(terms.equal(value, _like(terms, 0, value)))
    if name in ("uwconst", "swconst") and kind == "integer":
        of = word(constant_integer(args[1]), name == "swconst")
        failure = terms.fail(of, place, f"{SHOWN} does not fit {of.name()}", value)
        # As in NuSMV, a negative number gives its two's complement, and one signed bit takes any number.
        fits = terms.true if of == word(1, True) else terms.between(value, -of.high - 1, of.high)
        return terms.choose(fits, terms.convert(value, of), failure)
    _need(kind == "word" and name in ("signed", "unsigned", "sizeof", "extend", "resize"), name, args[:1])
    return _word_function(terms, name, value, args[1:])


def _word_function(terms: Terms, name: str, value: Expr, more: Sequence[Expr]) -> Expr:
    width, signed = value.type.width, value.type.signed
    if name == "sizeof":
        return terms.constant(width)
    if name in ("signed", "unsigned"):
        return terms.convert(value, word(width, name == "signed"))
    size = constant_integer(more[0])
    if name == "extend" and size < 0:
        raise Refusal(f"a word cannot be extended by {size} bits")
    to = word(width + size if name == "extend" else size, signed)
    if signed and to.width < width:  # Keeps the sign bit, not just the low bits.
        parts = _extract(terms, value, width - 1, width - 1)
        if size > 1:
            parts = terms.strict("concat", (parts, _extract(terms, value, size - 2, 0)), word(size), size - 1)
        value = parts
    return terms.convert(value, to)


def _sum(terms: Terms, numbers: Sequence[Expr], place: Place) -> Expr:
    """A balanced tree, whose adders are as narrow as they can be."""
    if len(numbers) == 1:
        return numbers[0]
    half = len(numbers) // 2
    return _arithmetic(
        terms, "+", _sum(terms, numbers[:half], place), _sum(terms, numbers[half:], place), place
    )
