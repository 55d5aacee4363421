"""Seeded random C programs, each in two texts: as a user writes it, and with its faults made visible to gcc.

gcc's sanitizers see signed overflow, division, shift counts, indexes and conversions from floats. They see no
narrowing, no infinity, and more left shifts than lose bits, so the second text tests for those itself.
"""

import random

TYPES = {f"{u}int{n}_t": (n, not u) for n in (8, 16, 32, 64) for u in ("", "u")}
CHECKS = """
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define FAULT (fflush(stdout), _Exit(1))
#define SIGNED(x) _Generic((x), uint16_t: (int16_t)(x), uint32_t: (int32_t)(x), uint64_t: (int64_t)(x), \\
    default: (x))
#define NARROW(T, e) ({ __auto_type v_ = (e); __auto_type w_ = SIGNED(v_); \\
    if ((T)-1 < 0 && sizeof(T) < sizeof w_ && (T)w_ != w_) FAULT; (T)v_; })
#define SHL(e, n) ({ __auto_type v_ = (e) + 0; int n_ = (n); if (n_ < 0 || n_ >= 8 * (int)sizeof v_) FAULT; \\
    __typeof__(v_) r_ = (uint64_t)v_ << n_; if ((__typeof__(v_))-1 < 0 && r_ >> n_ != v_) FAULT; r_; })
#define FINITE(e) ({ __auto_type f_ = (e); if (!isfinite(f_)) FAULT; f_; })
#define KEEP(e) ({ volatile __auto_type k_ = (e); k_; })
"""


class Program:
    """Every name starts with `prefix`, so that many programs go in one file."""

    def __init__(self, seed, prefix="", floats=True):
        self.random, self.prefix, self.floats = random.Random(seed), prefix, floats
        draw = self.random
        self.inputs = [
            draw.choice(["int8_t", "uint8_t", "int16_t", "int16_t", "uint16_t", "int32_t"]) for _ in "ab"
        ]
        self.variables = {f"{prefix}s{i}": draw.choice([*TYPES, "int32_t", "int64_t"]) for i in range(3)}
        self.variables[f"{prefix}r.p"], self.variables[f"{prefix}r.q"] = "int16_t", "uint8_t"
        self.cell = draw.choice(["int16_t", "uint8_t", "int32_t"])
        self.readable = ["a", "b", *self.variables]
        self.result = draw.choice(["int32_t", "int64_t", "uint16_t", "uint32_t"])
        body = [self.statement(2) for _ in range(draw.randint(2, 5))]
        body.append(self.join("return {};", self.converted(self.result, self.integer(2))))
        self.text, self.checked = (self.whole("\n    ".join(line[side] for line in body)) for side in (0, 1))

    def whole(self, body):
        p, plain = self.prefix, [(name, kind) for name, kind in self.variables.items() if "." not in name]
        return (
            "".join(f"static {kind} {name} = {index};\n" for index, (name, kind) in enumerate(plain))
            + f"typedef struct {{ int16_t p; uint8_t q; }} {p}pair;\nstatic {p}pair {p}r = {{-3, 200}};\n"
            + f"static {self.cell} {p}cells[5] = {{1, 2, 3}};\n"
            + f"static float {p}f = 0.5f;\nstatic double {p}d;\n"
            + f"static {p}pair {p}turned({p}pair x) {{ {p}pair y = {{x.q, (uint8_t)x.p}}; return y; }}\n"
            + f"static int64_t {p}limit(int64_t x, int64_t m) {{ if (x > m) return m; if (x < -m) return -m; "
            + "return x; }\n"
            + f"{self.result} {p}step({self.inputs[0]} a, {self.inputs[1]} b)\n{{\n    {body}\n}}\n"
        )

    @staticmethod
    def join(form, *parts, checked=None):
        return form.format(*(part[0] for part in parts)), (checked or form).format(
            *(part[1] for part in parts)
        )

    def converted(self, kind, value):
        form = self.random.choice([f"({kind})({{}})", "{}"])
        return self.join(form, value, checked=f"NARROW({kind}, {{}})")

    def variable(self):
        return (name := self.random.choice(self.readable)), name

    def element(self, depth):
        form = self.random.choice(["(unsigned)({}) % 5", "({}) & 3", "({}) & 3", "({}) % 5"])
        return self.join(f"{self.prefix}cells[{form}]", self.integer(depth))

    def integer(self, depth):
        """Never a constant, which a compiler would fold."""
        draw = self.random
        if depth <= 0 or draw.random() < 0.15:
            return self.variable()
        left, kind = self.integer(depth - 1), draw.randrange(14)
        constant = str(
            draw.choice([1, 2, 3, 7, 10, 100, 255, 4096, 40000, "5u", "3000000000u", "9LL", "(-6)"])
        )
        right = (constant, constant) if draw.random() < 0.5 else self.integer(depth - 1)
        if kind < 5:
            operator = draw.choice("++--*&|^")
            return self.join(
                f"({{}} {operator} {{}})", left, right, checked=f"KEEP(KEEP({{}}) {operator} KEEP({{}}))"
            )
        if kind == 5:
            operator = draw.choice("/%")
            return self.join(
                f"({{}} {operator} {{}})", left, right, checked=f"KEEP(KEEP({{}}) {operator} KEEP({{}}))"
            )
        count = (
            self.join("(int)({} & 7)", self.variable())
            if draw.random() < 0.3
            else (str(draw.randint(0, 9)),) * 2
        )
        if kind == 6:
            return self.join("({} >> {})", left, count)
        if kind == 7:
            return self.join("({} << {})", left, count, checked="SHL({}, {})")
        if kind == 8:
            target = draw.choice([*TYPES])
            return self.join(f"(({target})({{}}))", left, checked=f"NARROW({target}, {{}})")
        if kind == 9:
            return self.join("({} ? {} : {})", self.condition(depth - 1), left, right)
        if kind == 10:
            return self.element(depth - 1)
        if kind == 11:
            return self.join(f"{self.prefix}limit({{}}, {draw.choice([100, 127, 30000])})", left)
        if kind == 12 and self.floats:
            return self.join(
                f"(({draw.choice(['int32_t', 'int16_t', 'int64_t'])}){{}})",
                self.real(depth - 1),
            )
        return self.join(draw.choice(["(~{})", "(!{})"]), left)

    def real(self, depth):
        draw = self.random
        if depth <= 0:
            name = draw.choice([f"{self.prefix}f", f"{self.prefix}d", "(float)a", "(float)b"])
            return name, name
        constant = draw.choice(["0.1f", "3.0f", "0.37", "1e12f", "-0.9f"])
        left, right = self.real(depth - 1), (constant,) * 2 if draw.random() < 0.5 else self.real(depth - 1)
        if draw.random() < 0.3:
            return self.join(
                draw.choice(["fmin({}, {})", "fmax({}, {})", "fabs({})", "floor({})", "round({})"]),
                left,
                right,
            )
        operator = draw.choice("+-*/")
        return self.join(f"({{}} {operator} {{}})", left, right, checked=f"FINITE({{}} {operator} {{}})")

    def condition(self, depth):
        draw = self.random
        if depth > 0 and draw.random() < 0.3:
            form = draw.choice(["({} && {})", "({} || {})"])
            return self.join(form, self.condition(depth - 1), self.condition(depth - 1))
        side = self.real if self.floats and draw.random() < 0.15 else self.integer
        other = (str(draw.choice([0, 5, 100, 255])),) * 2 if draw.random() < 0.5 else side(depth)
        return self.join(f"({{}} {draw.choice(['<', '>', '<=', '>=', '==', '!='])} {{}})", side(depth), other)

    def statement(self, depth):
        draw, p = self.random, self.prefix
        kind, name = draw.randrange(11 if depth else 5), draw.choice([*self.variables])
        if kind < 3:
            return self.join(f"{name} = {{}};", self.converted(self.variables[name], self.integer(2)))
        if kind == 3:
            value = self.converted(self.cell, self.variable())
            return self.join("{} = {};", self.element(0), value)
        if kind == 4 and self.floats:
            target = draw.choice("fd")
            return self.join(
                f"{p}{target} = {{}};", self.real(2), checked=f"{p}{target} = {{}}; FINITE({p}{target});"
            )
        if kind <= 5:
            return (text := f"{p}r = {p}turned({p}r);"), text
        first, second = self.statement(depth - 1), self.statement(depth - 1)
        if kind == 6:
            return self.join(
                "for (int i = 0; i < 3; i++) {{ {} if ({}) break; {} }}", first, self.condition(0), second
            )
        if kind == 7:
            form = "switch ((int)({} & 3)) {{ case 0: {} case 2: {} break; default: break; }}"
            return self.join(form, self.variable(), first, second)
        if kind == 8:
            return self.join("if ({}) {{ {} return 1; }}", self.condition(1), first)
        return self.join("if ({}) {{ {} }} else {{ {} }}", self.condition(1), first, second)

    def stimulus(self, samples):
        def value(kind, size):
            bits, signed = TYPES[kind]
            low, high = (-(1 << bits - 1), (1 << bits - 1) - 1) if signed else (0, (1 << bits) - 1)
            if size is None:
                return self.random.choice([low, high, self.random.randint(low, high)])
            return max(low, min(high, self.random.randint(-size, size)))

        size = self.random.choice([3, 100, 100, 3000, None])
        return [[value(kind, size) for kind in self.inputs] for _ in range(samples)]
