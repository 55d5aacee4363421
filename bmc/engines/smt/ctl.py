"""CTL by bounded semantics: an E is shown by a path within the bound, and an A by induction within it.

To find a state of which a claim is true, the claim is relaxed to an LTL formula. One chain of nested E
operators becomes one path; every other quantified subformula is taken to be true wherever it has not been
refuted. The path found is then checked, which asks the same of those subformulas in single states. Each
failure rules a state out, so on a finite system a large enough bound decides every formula. What stays open
makes the answer unknown.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from bmc.engines.answer import Run
from bmc.engines.smt.ltl import Limits, satisfy
from bmc.engines.smt.theories import Evaluator
from bmc.engines.unrolling import Inconclusive
from encoders.temporal.formula import Formula, Op, normal_forms, subformulas
from encoders.temporal.ltl_automaton import Promises
from encoders.transition.monitors import point
from encoders.transition.structure import is_finite
from encoders.transition.system import System, Term, Valuation, Value

Claim: TypeAlias = Formula[Term]
"""In negation normal form."""
State: TypeAlias = tuple[Value, ...]


@dataclass(frozen=True)
class _Witness:
    """A run that shows an E true in its first state, and the witnesses needed at its steps."""

    claim: Claim
    run: Run
    branches: tuple[tuple[int, "_Witness"], ...]
    onward: Run | None
    """A fair lasso from the last state of a finite run, by which a reader can see that the state is fair."""


@dataclass(frozen=True)
class Found:
    """With neither, the bound justifies no conclusion."""

    tree: tuple[Run, ...] = ()
    """Shows that the formula is false in an initial state."""
    proved: bool = False


@dataclass(frozen=True)
class _Path:
    """A fair run on which the relaxation of a claim holds."""

    run: Run
    promises: Promises
    relaxed: dict[Claim, Formula[Term]]

    def suffix(self, start: int) -> tuple[list[int], int | None]:
        """The steps from this one on, and the place among them where the loop begins."""
        onward, loop = list(range(start, len(self.run.steps))), self.run.loop
        return (onward, None) if loop is None else (onward + list(range(loop, start)), max(0, loop - start))

    def part(self, steps: Sequence[int], loop: int | None) -> Run:
        return Run(tuple(self.run.steps[step] for step in steps), loop).of(self.promises.base)

    def lasso_from(self, start: int) -> Run | None:
        return None if self.run.loop is None else self.part(*self.suffix(start))


class Branching:
    def __init__(
        self, system: System, formula: Formula[Term], limits: Limits, endless: Callable[[], bool]
    ) -> None:
        """The system has no compassion."""
        self._system, self._limits, self._endless = system, limits, endless
        self._terms = system.env.formula_manager
        self._evaluator = Evaluator()
        forms = normal_forms(formula)
        self._root = forms[formula, False]
        self._followed = _followed(subformulas(Formula(Op.AND, tuple(forms.values()))))
        self._source: dict[Claim, Formula[Term]] = {}
        self._existential: dict[Claim, Claim] = {}
        """For a quantified claim, the E that is it or its negation."""
        for part in subformulas(formula):
            if part.op in (Op.EXISTS, Op.FORALL):
                claim = forms[part, part.op is Op.EXISTS]
                self._source[claim] = part
                self._existential |= {forms[part, True]: claim, forms[part, False]: claim}
        self._true: dict[Claim, dict[State, _Witness]] = defaultdict(dict)
        self._false: dict[Claim, dict[State, None]] = defaultdict(dict)
        self._open: dict[Claim, dict[State, None]] = defaultdict(dict)
        self._tries = 4 * (limits.depth + 1) ** (2 if is_finite(system) else 1)
        """States are ruled out one by one, which with integers or reals seldom comes to an end."""

    def refute(self) -> Found:
        try:
            found = self._find(self._root, self._system.init)
        except Inconclusive:
            return Found()
        if found is None:
            return Found(proved=True)
        path, witnesses = found
        runs = [] if witnesses else [path.part([0], None)]
        if not witnesses and (onward := self._confirmation(path, 0)):
            runs.append(replace(onward, parent=(0, 0)))
        for witness in witnesses:
            self._flatten(witness, None, runs)
        return Found(tuple(runs))

    def _find(self, claim: Claim, starts: tuple[Term, ...]) -> tuple[_Path, list[_Witness]] | None:
        """A fair path from one of `starts` of which the claim is true, or None if there is provably none."""
        system = replace(self._system, init=starts)
        while self._tries > 0:
            self._tries -= 1
            relaxed: dict[Claim, Formula[Term]] = {}
            promises = Promises(system, self._relax(claim, relaxed))
            found = satisfy(promises, self._limits, self._endless)
            if found.run is None:
                below = [self._existential[part] for part in subformulas(claim) if part in self._existential]
                if found.proof and not any(self._open[part] for part in below):
                    return None
                break
            path = _Path(found.run, promises, relaxed)
            if (witnesses := self._follow(claim, path, 0)) is not None:
                return path, witnesses
        raise Inconclusive

    def _relax(self, claim: Claim, relaxed: dict[Claim, Formula[Term]]) -> Formula[Term]:
        """An LTL formula true of some fair path from each fair state of which the claim may be true."""
        if claim not in self._followed:
            return self._leaf(claim)
        if claim not in relaxed:
            node = claim.args[0] if claim.op is Op.EXISTS else claim
            args = (
                self._relax(arg, relaxed) if place in self._followed[claim] else self._leaf(arg)
                for place, arg in enumerate(node.args)
            )
            relaxed[claim] = Formula(node.op, tuple(args))
        return relaxed[claim]

    def _leaf(self, claim: Claim) -> Formula[Term]:
        """The states in which the claim has not been ruled out."""
        terms = self._terms
        may: dict[Claim, Term] = {}
        connect = {
            Op.TRUE: terms.TRUE,
            Op.FALSE: terms.FALSE,
            Op.NOT: terms.Not,
            Op.AND: terms.And,
            Op.OR: terms.Or,
        }
        for part in subformulas(claim):
            if part.op in connect:
                may[part] = connect[part.op](*(may[arg] for arg in part.args))
            elif part in self._existential:
                key = self._existential[part]
                against = self._false[key] if part is key else self._true[key]
                may[part] = terms.Not(terms.Or(map(self._point, (*against, *self._open[key]))))
            else:
                may[part] = part.atom
        return Formula(Op.ATOM, atom=may[claim])

    def _follow(self, claim: Claim, path: _Path, at: int) -> list[_Witness] | None:
        """The witnesses of a claim whose relaxation holds at this step; None if a state was ruled out."""
        if claim not in self._followed:
            return self._decide(claim, path.run.steps[at])
        if claim.op is Op.EXISTS:
            return self._witness(claim, path, at)
        if claim.op is Op.OR:
            options = zip(claim.args, path.relaxed[claim].args, strict=True)
            return self._follow(next(arg for arg, form in options if self._holds(form, path, at)), path, at)
        return _all(self._show(arg, path, at, n in self._followed[claim]) for n, arg in enumerate(claim.args))

    def _witness(self, claim: Claim, path: _Path, at: int) -> list[_Witness] | None:
        """Cut the path of an E where it is settled, and show each operand wherever that needs it."""
        op, args = claim.args[0].op, claim.args[0].args
        steps, loop = path.suffix(at)
        if op is Op.NEXT:
            steps, loop = [at, steps[1] if steps[1:] else at], None
            needs = [(1, args[0], True)]
        else:
            meanwhile, ending = (0, 1) if op is Op.UNTIL else (1, 0)
            ends = path.relaxed[claim].args[ending]
            end = next((place for place, step in enumerate(steps) if self._holds(ends, path, step)), None)
            if end is not None:
                steps, loop = steps[: end + 1], None
            needs = [(place, args[meanwhile], False) for place in range(len(steps) - (op is Op.UNTIL))]
            needs += [] if end is None else [(end, args[ending], op is Op.UNTIL)]
        branches = []
        for place, part, follow in needs:
            if (shown := self._show(part, path, steps[place], follow)) is None:
                return None
            branches += [(place, witness) for witness in shown]
        onward = self._confirmation(path, steps[-1]) if loop is None else None
        witness = _Witness(claim, path.part(steps, loop), tuple(branches), onward)
        self._remember(witness, single=op is Op.NEXT)
        return [witness]

    def _show(self, claim: Claim, path: _Path, at: int, follow: bool) -> list[_Witness] | None:
        return self._follow(claim, path, at) if follow else self._decide(claim, path.run.steps[at])

    def _holds(self, relaxation: Formula[Term], path: _Path, at: int) -> bool:
        return self._evaluator.holds(
            path.promises.system, path.promises.value[relaxation], path.run.steps[at]
        )

    def _confirmation(self, path: _Path, at: int) -> Run | None:
        return None if self._system.total and not self._system.justice else path.lasso_from(at)

    def _remember(self, witness: _Witness, single: bool) -> None:
        """What is left of a finite witness from any of its steps is a witness there too."""
        steps = witness.run.steps
        for start in range(1 if single or witness.run.loop is not None else len(steps)):
            branches = tuple((place - start, each) for place, each in witness.branches if place >= start)
            rest = replace(witness, run=Run(steps[start:], witness.run.loop), branches=branches)
            self._true[witness.claim].setdefault(self._state(steps[start]), rest)

    def _decide(self, claim: Claim, step: Valuation) -> list[_Witness] | None:
        """The witnesses of a claim in one fair state, or None if it is false or stays open."""
        if claim.op is Op.AND:
            return _all(self._decide(arg, step) for arg in claim.args)
        if claim.op is Op.OR:
            shown = (self._decide(arg, step) for arg in claim.args)
            return next((witnesses for witnesses in shown if witnesses is not None), None)
        if claim not in self._existential:
            return [] if self._evaluator.holds(self._system, self._leaf(claim).atom, step) else None
        key, state = self._existential[claim], self._state(step)
        if not any(state in known[key] for known in (self._true, self._false, self._open)):
            try:
                if self._find(key, (self._point(state),)) is None:
                    self._false[key][state] = None
            except Inconclusive:
                self._open[key][state] = None
        if claim is key:
            return [self._true[key][state]] if state in self._true[key] else None
        return [] if state in self._false[key] else None

    def _flatten(self, witness: _Witness, parent: tuple[int, int] | None, runs: list[Run]) -> None:
        self._limits.budget.check()
        number = len(runs)
        runs.append(replace(witness.run, parent=parent, shows=self._source[witness.claim]))
        for place, branch in witness.branches:
            self._flatten(branch, (number, place), runs)
        last = len(witness.run.steps) - 1
        if witness.onward and all(place != last for place, _ in witness.branches):
            runs.append(replace(witness.onward, parent=(number, last)))

    def _state(self, step: Valuation) -> State:
        return tuple(step[variable.name] for variable in self._system.states)

    def _point(self, state: State) -> Term:
        variables = self._system.states
        return point(self._terms, variables, {v.name: it for v, it in zip(variables, state, strict=True)})


def _followed(claims: Iterable[Claim]) -> dict[Claim, Sequence[int]]:
    """The operands that the same path can show: any alternative, one conjunct, and where an E ends.

    The claims come arguments first. Those with no E that a path could show are left out.
    """
    followed: dict[Claim, Sequence[int]] = {}
    for claim in claims:
        if claim.op is Op.EXISTS:
            followed[claim] = () if claim.args[0].op is Op.RELEASE else (len(claim.args[0].args) - 1,)
        elif claim.op in (Op.AND, Op.OR) and (
            places := [n for n, arg in enumerate(claim.args) if arg in followed]
        ):
            followed[claim] = places[:1] if claim.op is Op.AND else range(len(claim.args))
    return followed


def _all(parts: Iterator[list[_Witness] | None]) -> list[_Witness] | None:
    witnesses = []
    for part in parts:
        if part is None:
            return None
        witnesses += part
    return witnesses
