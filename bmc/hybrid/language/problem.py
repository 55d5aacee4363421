"""Taking a problem apart into claims of the form [program] safe."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from bmc.errors import InputError
from bmc.hybrid.language.elaborate import FOR_ALL, ITERATIONS, Elaborator
from bmc.hybrid.language.scope import Symbol
from bmc.hybrid.language.stability import Some
from bmc.hybrid.language.terms import Context
from encoders.hybrid.logic.formulas import both, negation
from encoders.hybrid.logic.syntax import Assign, Assume, Block, Formula, Program, Term, loops

MAX_CLAIMS = 64


@dataclass(frozen=True)
class Claim:
    steps: tuple[Program | Some, ...]
    safe: Formula
    understated: bool


class Problem(Elaborator):
    def claims(self, node: Any, at: Context, steps: tuple[Program | Some, ...] = ()) -> Iterator[Claim]:
        """`A -> [p](B -> [q]C)` says that C holds after `?A; p; ?B; q`. Conjoined boxes are a claim each."""
        with self._nested(node, at):
            parts = node.children
            match node.data if self._has(node, "box", "diamond", "quantified") else None:
                case "box":
                    yield from self.claims(parts[1], at, (*steps, self.program(parts[0], at.flipped())))
                case "implies" | "implied" | "iff" if node.data != "iff" or self._splits(node, at, steps):
                    pairs = {"implies": [parts], "implied": [parts[::-1]], "iff": [parts, parts[::-1]]}
                    for premise, conclusion in pairs[node.data]:
                        before = self.understated
                        yield from self.claims(
                            conclusion, at, (*steps, Assume(self.formula(premise, at.flipped())))
                        )
                        self.understated = before
                case "conjunction" if self._splits(node, at, steps):
                    for part in parts:
                        before = self.understated
                        yield from self.claims(part, at, steps)
                        self.understated = before
                case "disjunction" if boxes := [part for part in parts if self._has(part, "box")]:
                    others = (Assume(negation(self.formula(p, at))) for p in parts if p is not boxes[-1])
                    yield from self.claims(boxes[-1], at, (*steps, *others))
                case "quantified" if parts[0] in FOR_ALL and not any(
                    self._is_defined(v, at) for v in parts[1:-1]
                ):
                    for variable in parts[1:-1]:
                        self._symbols.setdefault(str(variable), Symbol("term", at.source))
                        if variable in self.used or any(isinstance(step, Some) for step in steps):
                            steps = (*steps, Assign(self._target(variable, at), None))
                    yield from self.claims(parts[-1], at, steps)
                case "quantified" if len(parts) == 3 and self._is_open_choice(node, at):
                    yield from self._chosen(node, at, steps)
                case "diamond" if self._settles(node) and self._exactly(node, at) is None:
                    yield from self.claims(parts[1], at, (*steps, Some()))
                case "name" | "call":
                    yield from self.claims(*self._expansion(node, at, "formula"), steps)
                case _:
                    yield Claim(steps, self.formula(node, at), self.understated)

    def _splits(self, node: Any, at: Context, steps: tuple[Program | Some, ...]) -> bool:
        """After a loop, one first-order condition serves better than several claims, if there is one."""
        if not self._has(node, "box", "diamond"):
            return False
        return not loops(Block(tuple(s for s in steps if not isinstance(s, Some)))) or not self._exactly(
            node, at
        )

    def _exactly(self, node: Any, at: Context) -> Formula | None:
        """The first-order formula that says the same, if there is one."""
        before, depth, self.understated = self.understated, self._depth, False
        self._iterations = 0
        try:
            found = self.formula(node, at)
        except InputError:
            self.understated = True
        inexact, self.understated, self._depth = self.understated, before, depth
        self._iterations = ITERATIONS
        return None if inexact else found

    def _is_open_choice(self, node: Any, at: Context) -> bool:
        """Whether it is an "exists" around a box that no first-order formula stands for."""
        quantifier, variable, _ = node.children
        plain = quantifier not in FOR_ALL and not self._is_defined(variable, at)
        return plain and self._has(node, "box") and self._exactly(node, at) is None

    def _chosen(self, node: Any, at: Context, steps: tuple[Program | Some, ...]) -> Iterator[Claim]:
        _, variable, body = node.children
        self._symbols.setdefault(str(variable), Symbol("term", at.source))
        conditions: list[Formula] = []
        if body.data in ("conjunction", "implies"):
            *first, body = body.children
            conditions += (self.formula(part, at) for part in first)
        claims = list(self.claims(body, at, (*steps, Some(self._target(variable, at), both(*conditions)))))
        if len(claims) > 1:
            raise at.error("one \\exists around several boxes is not supported", node)
        yield from claims

    def _settles(self, node: Any) -> bool:
        """Whether it reads <ode>[ode] formula."""
        program, inner = node.children
        return bool(inner.data == "box" and inner.children[0] == program)

    def hints(self, at: Context) -> Iterator[Term]:
        """Each function that the entry defines, of the variables that its parameters are named after."""
        for symbol in list(self._symbols.values()):
            if symbol.sort == "term" and symbol.body and symbol.parameters:
                depth, used = self._depth, dict(self.used)
                with contextlib.suppress(InputError):
                    yield self.term(symbol.body, replace(at, source=symbol.source))
                self._depth, self.used = depth, used

    def _is_defined(self, name: str, at: Context) -> bool:
        """Whether the name already stands for something other than a variable, or is in an argument."""
        symbol = self._symbols.get(name)
        plain = symbol is None or (symbol.sort, symbol.parameters, symbol.body) == ("term", (), None)
        given = (re.search(rf"\b{name}\b", outer.text(node)) for node, outer in at.arguments.values())
        return name in at.arguments or name in self._settings or not plain or any(given)

    def _has(self, node: Any, *kinds: str) -> bool:
        """Whether there is such a part in the node, or in a definition that it uses."""
        pending, seen = [node], set()
        while pending:
            for part in pending.pop().iter_subtrees_topdown():
                if part.data in kinds:
                    return True
                if part.data in ("name", "call") and (name := str(part.children[0])) not in seen:
                    seen.add(name)
                    symbol = self._symbols.get(name)
                    pending += [symbol.body] if symbol and symbol.body else []
        return False
