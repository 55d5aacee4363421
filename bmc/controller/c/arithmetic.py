"""The C for one stored sum of products: the steps of `simulate.store`, in a type that none overflows."""

import re
from functools import cached_property

from bmc.controller.c.integers import Integers, Limbs, Standard, literal, standard_type
from encoders.controller.datapath import Datapath, Term
from encoders.controller.formats import Format, Overflow, Rounding, signed_bits


class Sums:
    def __init__(self, datapath: Datapath, word_type: str) -> None:
        self.arithmetic, self.word_type = datapath.arithmetic, word_type
        self.nodes = [node for node in datapath.fixed_nodes if not datapath.is_reading(node)]
        a = self.arithmetic
        self.product_shift = a.signal.frac_bits + a.coefficient.frac_bits - a.sum_frac_bits
        self.store_shift = a.sum_frac_bits - a.signal.frac_bits
        self.saturates = a.register is not None and a.register_overflow is Overflow.SATURATE

    def _word(self, term: Term) -> int:
        return int(term.coefficient.value / self.arithmetic.coefficient.step)

    @cached_property
    def _largest_total(self) -> int:
        """No product or partial sum is larger, whatever words come in."""
        most, shift = -self.arithmetic.signal.least, self.product_shift
        sizes = (
            [-Rounding.FLOOR.shift(-abs(self._word(term)) * most, shift) for term in node.terms]
            for node in self.nodes
        )
        return max(map(sum, sizes), default=0)

    @cached_property
    def register(self) -> Format | None:
        """Left out if it is so wide that nothing can overflow it."""
        register = self.arithmetic.register
        return register if register and self._largest_total > register.most else None

    @cached_property
    def integers(self) -> Integers:
        signal = self.arithmetic.signal
        words = [
            abs(self._word(term)) for node in self.nodes for term in node.terms if not self._is_wire(term)
        ]
        rounding = 1 << max(map(abs, (self.product_shift, self.store_shift)))
        wrapping = 1 << max(signal.bits, self.register.bits if self.register else 0)
        largest = max(max(words, default=0) * -signal.least, self._largest_total << max(0, -self.store_shift))
        bits = signed_bits(0, largest + rounding + 2 * wrapping)
        return Standard(bits) if bits <= 64 else Limbs(bits)

    def _is_wire(self, term: Term) -> bool:
        return abs(self._word(term)) == 1 << self.arithmetic.coefficient.frac_bits

    def _shifted(self, value: str, bits: int) -> str:
        if bits < 0:
            return self.integers.apply(value, "*", self.integers.power(str(-bits)))
        return f"round_shift({_bare(value)}, {bits})" if bits else value

    def addition(self, term: Term, operand: str) -> str:
        """The statement that adds a term to `sum`."""
        z = self.integers
        if self._is_wire(term):
            value = z.of(operand) if self._word(term) > 0 else z.apply(z.of("0"), "-", z.of(operand))
            value = self._shifted(value, -self.store_shift)
        else:
            value = f"product({literal(self._word(term))}, {operand})"
        if self.register and self.saturates:
            return f"sum = accumulate(sum, {_bare(value)}, &overflow);"
        return f"sum = {_bare(z.apply('sum', '+', value))};"

    def within_format(self, word: str) -> str:
        """The C type may hold more than the format, and the sums are sized for the format."""
        z, bits = self.integers, self.arithmetic.signal.bits
        if standard_type(bits) == f"int{bits}_t":
            return word
        return f"({self.word_type}){z.narrowed(f'saturate({z.of(word)}, {bits}, &overflow)')}"

    def definitions(self, code: str) -> list[str]:
        """Of the functions that `code` needs, each before its callers."""
        needed: list[str] = []
        for name, definition in reversed({**self.integers.functions, **self._functions()}.items()):
            if re.search(rf"\b{name}\(", "".join([code, *needed])):
                needed.insert(0, definition)
        return needed

    def _functions(self) -> dict[str, str]:
        z, arithmetic, word = self.integers, self.arithmetic, self.word_type
        product = self._shifted(z.apply(z.of("coefficient"), "*", z.of("x")), self.product_shift)
        register = f"{self.register.bits if self.register else 0}, overflow"
        partial = z.apply("sum", "+", f"saturate(term, {register})")
        held = f"wrap(a, {register})" if self.register and not self.saturates else "a"
        rounded = _bare(self._shifted(held, self.store_shift))
        stored = z.narrowed(f"{arithmetic.overflow}({rounded}, {arithmetic.signal.bits}, overflow)")
        return {
            "round_shift": _round_shift(z, arithmetic.rounding),
            **{mode: _fit(z, mode) for mode in Overflow},
            "product": _function(
                f"With the accumulator's {arithmetic.sum_frac_bits} fractional bits.",
                f"sum_t product({'sum_t' if isinstance(z, Standard) else 'int64_t'} coefficient, {word} x)",
                f"return {_bare(product)};",
            ),
            "accumulate": _function(
                "Each product and each partial sum saturates.",
                "sum_t accumulate(sum_t sum, sum_t term, int *overflow)",
                f"return saturate({_bare(partial)}, {register});",
            ),
            "store": _function(
                f"From the accumulator to the format {arithmetic.signal}.",
                f"{word} store(sum_t a, int *overflow)",
                f"return ({word}){stored};",
            ),
        }


def _round_shift(z: Integers, rounding: Rounding) -> str:
    one, half, negative = z.of("1"), z.power("(bits - 1)"), z.apply("a", "<", z.of("0"))
    bias = {
        Rounding.ZERO: f"({negative} ? {_bare(z.apply(z.power('bits'), '-', one))} : {z.of('0')})",
        Rounding.NEAREST: z.apply(half, "-", z.of(negative)),
        Rounding.CONVERGENT: z.apply(z.apply(half, "-", one), "+", z.of(z.is_odd("floor_shift(a, bits)"))),
    }.get(rounding)
    return _function(
        f"a / 2^bits, with the rounding '{rounding}'.",
        "sum_t round_shift(sum_t a, int bits)",
        f"return floor_shift({_bare(z.apply('a', '+', bias)) if bias else 'a'}, bits);",
    )


def _fit(z: Integers, mode: Overflow) -> str:
    top, below = z.power("(bits - 1)"), z.apply("a", "<", "least")
    turns = f"floor_shift({_bare(z.apply('a', '-', 'least'))}, bits)"
    wrapped = _bare(z.apply("a", "-", z.apply(turns, "*", z.power("bits"))))
    return _function(
        "a, as a two's complement word of so many bits.",
        f"sum_t {mode}(sum_t a, int bits, int *overflow)",
        f"const sum_t least = {_bare(z.apply(z.of('0'), '-', top))};",
        f"const sum_t most = {_bare(z.apply(top, '-', z.of('1')))};",
        f"if (!{below} && !{z.apply('most', '<', 'a')})",
        "    return a;",
        "*overflow = 1;",
        f"return {wrapped};" if mode is Overflow.WRAP else f"return {_bare(below)} ? least : most;",
    )


def _function(comment: str, head: str, *body: str) -> str:
    return "\n".join([f"/* {comment} */", f"static {head}", "{", *(f"    {line}" for line in body), "}"])


def _bare(operand: str) -> str:
    """Without the parentheses around it. A cast only starts with one."""
    return operand[1:-1] if operand.startswith("(") and not operand.startswith("(sum_t)") else operand
