"""A sum of products: in the narrowest type that cannot overflow, and long ones as loops."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

from bmc.controller.c.expressions import FLOATS, WIDE, Body, Expression, Unwritable, array, holding, literal
from encoders.controller.domains.intervals import Interval, Intervals, hull
from encoders.controller.formats import Rounding, Scaling

SHORTEST_LOOP = 16
_SPARSEST_TABLE = 4
"""A table has at most so many entries for each that is not zero."""
_LANES = 8
_INTERVALS = Intervals()


@dataclass(frozen=True)
class Product:
    gain: Fraction
    """Its denominator is a power of two."""
    operand: Expression
    rounding: Rounding = Rounding.FLOOR
    """In a sum of integers, how the product becomes one."""
    fused: bool = False
    """In a sum of floats, whether it rounds only as it is added."""
    remark: str = ""

    @cached_property
    def span(self) -> Interval:
        return _INTERVALS.round(self.operand.span, Scaling.by(self.gain, self.rounding, True))


@dataclass
class Total:
    """A sum that is not yet written, as how it is best written depends on what is done with it."""

    products: Sequence[Product]
    unit: Fraction = Fraction(1)
    """What the sum of the products counts."""
    written: Expression | None = None


@dataclass(frozen=True)
class _Loop:
    """Products with neighbouring elements of a delay line."""

    gains: Sequence[Fraction]
    element: Expression
    first: Product

    @property
    def head(self) -> str:
        return f"for (int i = 0; i < {len(self.gains)}; i++)"


def partial_sums(products: Sequence[Product], start: Interval = (0, 0)) -> list[Interval]:
    spans = (product.span for product in products)
    return list(itertools.accumulate(spans, lambda a, b: (a[0] + b[0], a[1] + b[1]), initial=start))


def integer_sum(body: Body, name: str, products: Sequence[Product]) -> Expression:
    """One product is an expression. More become a variable, called `name` if that is free."""
    products = [product for product in products if product.span != (0, 0)]
    if len(products) < 2:
        return _product(body, products[0]) if products else Expression.constant(0)
    if (
        len(taps := [each.operand.tap for each in products if each.operand.tap]) >= SHORTEST_LOOP
        and taps[0] > taps[-1]
    ):
        products.reverse()  # The order is free, and a loop is faster upwards.
    sums = partial_sums(products)
    kind = body.arithmetic(*sums, *(_either_sign(product.span) for product in products))
    name, lines = body.fresh(name), list[str]()

    def update(value: Expression, sign: int = 1) -> str:
        if kind == WIDE:
            return f"{name} = {'plus' if sign > 0 else 'minus'}({name}, {value.to(kind).text});"
        return f"{name} {'+' if sign > 0 else '-'}= {value.to(kind).text};"

    for part in _parts(products, _fit_a_table):
        if isinstance(part, _Loop):
            scale = math.lcm(*(gain.denominator for gain in part.gains))
            words = [int(gain * scale) for gain in part.gains]
            span = min(words), max(words)
            factor = Expression(_table(body, name, holding(span), words), holding(span), span)
            value = _rounded(body, part.element, factor, scale, part.first.rounding, kind)
            lines += [f"{kind} {name} = {Expression.constant(0).to(kind).text};"] * (not lines)
            lines += [part.head, f"    {update(value)}"]
        elif not lines:
            lines.append(f"{kind} {name} = {_product(body, part, kind).to(kind).text};{part.remark}")
        else:
            sign = -1 if part.gain < 0 and part.gain.denominator == 1 else 1
            value = _product(body, replace(part, gain=sign * part.gain), kind)
            lines.append(update(value, sign) + part.remark)
    body.add(name, lines)
    return Expression(name, kind, sums[-1], is_plain=True)


def in_pieces(body: Body, name: str, products: Sequence[Product], scaling: Scaling) -> Total | None:
    """A rounded sum that is too wide for `int64_t`, computed in it all the same; None if it cannot be.

    Each piece gives up its high bits and hands its low bits on to the next. Unless the rounding is down, two
    more bits are kept, and the last is set if any below it is: those decide every rounding.
    """
    kept = 1 if scaling.mode is Rounding.FLOOR else 4
    if scaling.numerator != 1 or (divisor := scaling.denominator // kept) < 2:
        return None
    room = (0, scaling.denominator)
    sums = partial_sums(products, room)
    pieces: list[list[Product]] = [[]]
    low, high = room
    for product in products:
        low, high = low + product.span[0], high + product.span[1]
        if holding((low, high)) == WIDE:
            pieces.append([])
            low, high = partial_sums([product], room)[-1]
        if holding((low, high), _either_sign(product.span)) == WIDE:
            return None
        pieces[-1].append(product)
    if len(pieces) == 1 or holding(*((2 * a // divisor, 2 * b // divisor) for a, b in sums)) == WIDE:
        return None
    highs, rest = [], Expression.constant(0)
    for number, piece in enumerate(pieces, 1):
        carried = Product(Fraction(1), rest, remark=" /* The low bits of the part before. */")
        part = integer_sum(body, f"{name}_part{number}", [*piece, carried])
        part = part if part.is_plain else body.declare(f"{name}_part{number}", part)
        highs.append(Product(Fraction(1, divisor), part))
        rest = Expression(f"{part.to('int64_t').text} & {divisor - 1:#x}", "int64_t", (0, divisor - 1), True)
    if kept == 1:
        return Total(highs)
    quarters = integer_sum(body, f"{name}_quarters", highs)
    span = quarters.span[0], quarters.span[1] + 1
    sticky = Expression(f"{quarters.operand} | ({rest.operand} != 0)", quarters.type, span, True)
    return Total([Product(Fraction(1, kept), sticky, scaling.mode)])


def float_sum(body: Body, name: str, kind: str, products: Sequence[Product]) -> Expression:
    """Left to right, as the order changes the result."""
    name, lines = body.fresh(name), list[str]()

    def update(factor: str, operand: Expression, fused: bool) -> str:
        if fused:
            return f"{name} = fma{'f' * (kind == 'float')}({factor}, {operand.to(kind).text}, {name});"
        return f"{name} += {factor} * {operand.to(kind).operand};"

    for part in _parts(products, lambda run: all(_are_floats(product, kind) for product in run)):
        if isinstance(part, _Loop):
            factor = _table(body, name, kind, part.gains)
            lines += [f"{kind} {name} = 0;"] * (not lines)
            lines += [part.head, f"    {update(factor, part.element, part.first.fused)}"]
            continue
        part = part if _are_floats(part, kind) else _multiplied_as_words(body, part, kind)
        factor, operand = literal(part.gain, kind), part.operand.to(kind).operand
        if not lines:
            first = {1: operand, -1: f"-{operand}"}.get(part.gain, f"{factor} * {operand}")  # type: ignore[call-overload]
            lines.append(f"{kind} {name} = {first};{part.remark}")
        elif abs(part.gain) == 1:
            lines.append(f"{name} {'+' if part.gain > 0 else '-'}= {operand};{part.remark}")
        else:
            lines.append(update(factor, part.operand, part.fused) + part.remark)
    body.add(name, lines)
    return Expression(name, kind, is_plain=True)


def _are_floats(product: Product, kind: str) -> bool:
    """Whether the type holds both factors exactly."""
    layout, operand = FLOATS[kind], product.operand
    is_short = operand.type == kind or max(map(abs, operand.span)) <= 2**layout.precision
    return is_short and layout.nearest(product.gain) == product.gain


def _multiplied_as_words(body: Body, product: Product, kind: str) -> Product:
    """A long word times a float's significand is exact in integers, and its conversion rounds once."""
    layout, gain = FLOATS[kind], product.gain
    power = Fraction(gain.numerator & -gain.numerator or 1, gain.denominator)
    whole = _product(body, Product(gain / power, product.operand))
    is_normal = layout.ulp(0) * 2**layout.precision <= power <= layout.most
    if product.fused or whole.type == WIDE or not is_normal:
        raise Unwritable(
            f"C cannot multiply {product.operand.signal} in {layout} with one rounding:"
            f" give it a format of at most {layout.precision} bits, or none"
        )
    return Product(power, whole.to(kind), remark=product.remark)


def _product(body: Body, product: Product, within: str = "int32_t") -> Expression:
    gain = product.gain
    if gain == 1:
        return product.operand
    factor = Expression.constant(gain.numerator)
    value = _rounded(body, product.operand, factor, gain.denominator, product.rounding, within)
    return replace(value, span=product.span)


def _rounded(
    body: Body, operand: Expression, factor: Expression, divisor: int, mode: Rounding, within: str
) -> Expression:
    """operand * factor / divisor. `within` is the type of the sum that it is for."""
    low, high = span = _INTERVALS.product(operand.span, factor.span)
    bias = 0 if divisor == 1 or mode is Rounding.FLOOR else divisor
    kind = body.arithmetic((low, high + bias), (0, divisor), operand.span, factor.span)
    kind = within if divisor == 1 and (kind, within) == ("int32_t", "int64_t") else kind
    value = operand.to(kind)
    if factor.span != (1, 1) and kind == WIDE:
        value = Expression(f"times({value.text}, {factor.to(kind).text})", kind, span)
    elif factor.span != (1, 1):
        text = f"-{value.operand}" if factor.span == (-1, -1) else f"{value.operand} * {factor.text}"
        value = Expression(text, kind, span, is_compound=True)
    if divisor == 1:
        return value
    return Expression(f"round_{mode}{suffix(kind)}({value.text}, {divisor.bit_length() - 1})", kind)


def suffix(kind: str) -> str:
    """Of the helpers for a type."""
    return "_wide" if kind == WIDE else kind.removeprefix("int").removesuffix("_t")


def _either_sign(span: Interval) -> Interval:
    return hull([span, (-span[1], -span[0])])


def _fit_a_table(products: Sequence[Product]) -> bool:
    scale = math.lcm(*(product.gain.denominator for product in products))
    return holding((0, int(max(abs(product.gain) for product in products) * scale))) != WIDE


def _parts(
    products: Sequence[Product], fit_a_table: Callable[[Sequence[Product]], bool]
) -> Iterator[Product | _Loop]:
    def line(product: Product) -> tuple[str, bool] | None:
        return product.operand.tap and (product.operand.tap[0], product.fused)

    for key, group in itertools.groupby(products, line):
        run = list(group)
        places = [product.operand.tap[1] for product in run if product.operand.tap]
        is_dense = SHORTEST_LOOP <= len(places) > (max(places) - min(places)) / _SPARSEST_TABLE
        is_in_order = sorted(set(places)) in (places, places[::-1])
        if key is None or not (is_dense and is_in_order and fit_a_table(run)):
            yield from run
            continue
        sign = 1 if places[0] < places[-1] else -1
        gains = {place: product.gain for place, product in zip(places, run, strict=True)}
        # Compilers vectorize more readily if no iterations are left over.
        count = (abs(places[-1] - places[0]) + 1) // _LANES * _LANES
        index = f"{places[0]} {'+' if sign > 0 else '-'} i" if places[0] else "i"
        yield _Loop(
            [gains.get(places[0] + sign * i, Fraction(0)) for i in range(count)],
            replace(run[0].operand, text=f"{key[0]}[{index}]"),
            next((product for product in run if product.gain.denominator > 1), run[0]),
        )
        yield from (each for place, each in zip(places, run, strict=True) if abs(place - places[0]) >= count)


def _table(body: Body, name: str, kind: str, entries: Sequence[int | Fraction]) -> str:
    """Returns the element for the index `i`."""
    name = body.fresh(f"{name.removesuffix('_sum')}_taps")
    body.tables[name] = array(f"{kind} {name}[{len(entries)}]", (literal(x, kind) for x in entries))
    return f"{name}[i]"
