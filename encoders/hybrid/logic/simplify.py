"""Making a formula short enough to read, without changing its meaning in a given context."""

from collections.abc import Callable, Sequence

from encoders.hybrid.logic.formulas import both, conjuncts, disjuncts, either, negation
from encoders.hybrid.logic.syntax import FALSE, TRUE, And, Compare, Formula, Quantified

_PASSES = 4


def simplified(formula: Formula, context: Formula, possible: Callable[[Formula], bool]) -> Formula:
    """`possible` is false only of formulas that cannot hold."""

    def follows(known: Sequence[Formula], goal: Formula) -> bool:
        return not possible(both(*known, negation(goal)))

    def within(formula: Formula, known: list[Formula]) -> Formula:
        if follows(known, formula):
            return TRUE
        if follows(known, negation(formula)):
            return FALSE
        if isinstance(formula, Compare | Quantified):
            return formula
        parts = list(formula.parts)
        if isinstance(formula, And):
            # Comparisons go last, so that of two ways to say a thing, the one that stays is outermost.
            for k in sorted(range(len(parts)), key=lambda k: isinstance(parts[k], Compare)):
                plain = (part for j, part in enumerate(parts) if j != k and isinstance(part, Compare))
                parts[k] = within(parts[k], [*known, *plain])
            return both(*parts)
        parts = [within(part, known) for part in parts]
        for k in reversed(range(len(parts))):
            if follows([*known, parts[k]], either(*parts[:k], *parts[k + 1 :])):
                del parts[k]
        return _factored(either(*parts))

    for _ in range(_PASSES):
        formula, before = within(formula, [context]), formula
        if formula == before:
            break
    return formula


def _factored(formula: Formula) -> Formula:
    """What several disjuncts share is said once."""
    cases = [conjuncts(part) for part in disjuncts(formula)]
    if len(cases) < 2:
        return formula
    shared = max(
        (part for case in cases for part in case), key=lambda part: sum(part in case for case in cases)
    )
    group = [case for case in cases if shared in case]
    if len(group) < 2:
        return formula
    common = [part for part in group[0] if all(part in case for case in group)]
    rests = either(*(both(*(part for part in case if part not in common)) for case in group))
    others = either(*(both(*case) for case in cases if shared not in case))
    return either(both(*common, _factored(rests)), _factored(others))
