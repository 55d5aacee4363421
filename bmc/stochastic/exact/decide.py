"""The `Result` of a property on a listed chain."""

import math
from dataclasses import replace

import numpy as np

from bmc.engines.budget import Budget
from bmc.phrases import counted
from bmc.result import Result, Scope, Table, Verdict
from bmc.stochastic.exact.chain import Chain
from bmc.stochastic.exact.checker import Checker
from bmc.stochastic.exact.enclosure import Enclosure
from bmc.stochastic.exact.example import with_example
from bmc.stochastic.intervals import in_words, noun_of, rounded
from bmc.stochastic.semantics.formula import (
    VERDICTS,
    Filter,
    Formula,
    Indicator,
    Property,
    Quantity,
    Threshold,
    operators,
)

_USEFUL_WIDTH = 1e-3
"""Of the value. A wider enclosure is still right, but is reported as `unknown`."""
_MAX_PRINTED = 1_000


def decide(chain: Chain, property: Property, delta: float | None, budget: Budget) -> Result:
    checker = Checker(chain, budget)
    with np.errstate(all="ignore"):
        if property.formula is None:
            result = _measured(checker, property.name, property.quantities[-1], delta)
        else:
            result = _judged(checker, property.name, property.formula)
        tables = [_printed(checker, filter) for filter in property.printed]
    note = f"Not statistical: computed on {counted(chain.size, 'state')}, with sure bounds."
    values = {**result.values, "states": str(chain.size)}
    return replace(result, values=values, notes=[*result.notes, note], tables=tables)


def _measured(checker: Checker, name: str, quantity: Quantity, delta: float | None) -> Result:
    states, where = checker.chain.initial, "initial states"
    if isinstance(quantity, Filter) and quantity.op == "range" and checker.selected(quantity).any():
        states, quantity, where = checker.selected(quantity), quantity.operand, "states of the filter"
    lows, highs = (end[states] for end in checker.value(quantity, states))
    low, high = float(lows.min()), float(highs.max())
    estimate = (low + high) / 2
    if delta and delta / 1000 < low < high < math.inf:
        # The user has said how much precision matters: give four more decimals than that, rounded outwards.
        scale = 10.0 ** (4 - math.floor(math.log10(delta)))
        low, high = min(low, math.floor(low * scale) / scale), max(high, math.ceil(high * scale) / scale)
    summary = f"{noun_of(quantity)} {in_words(estimate, low, high)}"
    if lows.max() > highs.min():
        least, most = ((lows.min() + highs.min()) / 2, (lows.max() + highs.max()) / 2)
        summary = f"{noun_of(quantity)} from {least:.7g} to {most:.7g} over the {len(lows):,} {where}"
    values = rounded(estimate, low, high) | ({"infinite": "1"} if lows.max() == math.inf else {})
    if ((lows == highs) | (highs - lows <= _USEFUL_WIDTH * np.abs(lows) + 1e-12)).all():
        return Result(name, Verdict.MEASURED, Scope.UNBOUNDED, summary, values=values)
    tied = any((each.low != each.high).any() for each in checker.answers.values())
    why = "a nested value is too close to its threshold" if tied else "doubles give no narrower bounds"
    return Result(name, Verdict.UNKNOWN, Scope.UNBOUNDED, f"{summary}; {why}", values=values)


def _judged(checker: Checker, name: str, formula: Formula) -> Result:
    """With several initial states it must hold in all, and the worst of them is described."""
    chain = checker.chain
    truth = checker.truth(formula, chain.initial)
    state = int((truth.low + truth.high)[chain.initial].argmin())
    answer = _answer(truth, state)
    tests = [each for each in dict.fromkeys(operators(formula)) if each in checker.answers]
    *earlier, summary = [_finding(checker, each, state) for each in tests] or [
        f"{str(answer).lower()} in the initial state"
    ]
    notes = [f"Also, {line}." for line in dict.fromkeys(earlier) if line != summary]
    if (starts := chain.listing.starts) > 1 and not (
        tests and all(isinstance(each.quantity, Filter) for each in tests)
    ):
        described = chain.listing.lister.model.describe(chain.listing.state(state))
        holding = int(truth.low[chain.initial].sum())
        notes.append(
            f"It holds in {holding:,} of the {starts:,} initial states. The figures are for {described}."
        )
    values = {}
    if len(tests) == 1 and tests[0] in checker.compared:
        low, high = (float(end[state]) for end in checker.compared[tests[0]])
        values = rounded((low + high) / 2, low, high)
    answers = [{"operator": each.number, "answer": _answer(checker.answers[each], state)} for each in tests]
    evidence = {"tests": answers, "exact": True} if answer is False else {}
    result = Result(name, VERDICTS[answer], Scope.UNBOUNDED, summary, None, values, notes, evidence=evidence)
    if answer is False and starts == 1 and tests and (last := answers[-1]["answer"]) is not None:
        return with_example(result, checker, tests[-1], bool(last))
    return result


def _answer(truth: Enclosure, state: int) -> bool | None:
    return bool(truth.low[state]) if truth.low[state] == truth.high[state] else None


def _finding(checker: Checker, threshold: Threshold, state: int) -> str:
    answer, quantity = _answer(checker.answers[threshold], state), threshold.quantity
    subject = f"the {noun_of(quantity)} of {threshold.text} is"
    if threshold not in checker.compared:
        words = {False: "0", True: "above 0"} if threshold.bound == 0 else {False: "below 1", True: "1"}
        return f"{subject} {'in doubt, as a nested value is a tie' if answer is None else words[answer]}"
    low, high = (float(end[state]) for end in checker.compared[threshold])
    if isinstance(quantity, Filter) and isinstance(quantity.operand, Indicator) and low == high:
        return f"{quantity.operand.text} in {counted(int(low), 'state')} of the filter"
    found = f"{subject} {in_words((low + high) / 2, low, high)}"
    if answer is None:
        return f"{found}: too close to {threshold.bound:.12g} to call"
    relation = ("above", "at most") if threshold.strict else ("at least", "below")
    return f"{found}, which is {relation[not answer]} {threshold.bound:.12g}"


def _printed(checker: Checker, filter: Filter) -> Table:
    states, listing = checker.selected(filter), checker.chain.listing
    low, high = checker.value(filter.operand, states)
    numbers = checker.in_order(states & (high != 0) if filter.op == "print" else states)
    rows = [
        [listing.lister.model.describe(listing.state(n)), in_words((low[n] + high[n]) / 2, low[n], high[n])]
        for n in numbers[:_MAX_PRINTED]
    ]
    title = f"The first {len(rows):,} of {len(numbers):,} values" if len(rows) < len(numbers) else "Values"
    return Table(title, ["state", "value"], rows)
