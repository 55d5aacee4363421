"""What the sampling of one property found, and its `Result`: the samples used, and the guarantee in words."""

import math
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context
from typing import Any

from bmc.engines.budget import Budget
from bmc.result import Chart, Result, Scope, Series, Verdict
from bmc.stochastic.sampling.sample_path import with_sample_path
from bmc.stochastic.sampling.sampler import Sampler
from bmc.stochastic.sampling.sprt import Wald, indifference, interval
from bmc.stochastic.semantics.formula import VERDICTS, is_nested
from bmc.stochastic.semantics.system import CODES, Batch


@dataclass
class Run:
    """The sampling of one outer P operator: a test of a threshold, or an estimate from `total` paths."""

    operator: int
    threshold: float = math.nan
    test: Wald | None = None
    total: int | None = None
    samples: int = 0
    satisfied: int = 0
    undecided: int = 0
    examples: dict[bool, int] = field(default_factory=dict)
    """The number of a path with each outcome: the shortest of the first few, or else the first."""

    def look_for_examples(self, batch: Batch) -> None:
        for outcome in {False, True} - self.examples.keys():
            if (first := batch.outcomes.find(CODES[outcome])) >= 0:
                measured = [
                    (n, i) for i, n in enumerate(batch.lengths) if batch.outcomes[i] == CODES[outcome]
                ]
                self.examples[outcome] = self.samples + min(measured, default=(0, first))[1]


@dataclass(frozen=True)
class Findings:
    sampler: Sampler[Any]
    runs: list[Run] = field(default_factory=list)
    nested: dict[int, int] = field(default_factory=dict)
    """The samples of each nested test, by its key."""

    def unfinished(self, reason: str = "") -> Result:
        last = self.runs[-1]
        count = f"{last.satisfied:,} of {last.samples:,} paths satisfy {self._text(last)}"
        advice = f"{count} so far; a larger --delta needs fewer"
        summary = reason + (
            advice if last.samples else f"the first paths of {self._text(last)} had not ended"
        )
        return Result(
            self.sampler.property.name, Verdict.UNKNOWN, Scope.STATISTICAL, summary, values=self._counts()
        )

    def verdict(self, answer: bool | None, budget: Budget) -> Result:
        name, options = self.sampler.property.name, self.sampler.options
        verdict = VERDICTS[answer]
        if not self.runs:
            return Result(
                name,
                verdict,
                Scope.UNBOUNDED,
                f"{str(answer).lower()} in the initial state, with no sampling",
            )
        tests = [(run, run.test) for run in self.runs if run.test]
        charts = [self._chart(run, test) for run, test in tests]
        if answer is None:
            summary = self._undecided(next(run for run in reversed(self.runs) if run.undecided))
            return Result(name, verdict, Scope.STATISTICAL, summary, values=self._counts(), figures=charts)
        answered = [(run, test.answer) for run, test in tests if test.answer is not None]
        *earlier, summary = (self._conclusion(run, found) for run, found in answered)
        regions = [f"that of {self._text(run)} is {_between(test.region)}" for run, test in tests]
        promise = (
            f"A true property is called violated with chance at most {options.alpha:g} (alpha), and a "
            f"false one is said to hold with chance at most {options.beta:g} (beta)."
        )
        caveat = f"Nothing is promised of a probability in its indifference region: {'; '.join(regions)}."
        result = Result(
            name,
            verdict,
            Scope.STATISTICAL,
            summary,
            values={**self._counts(), "alpha": repr(options.alpha), "beta": repr(options.beta)},
            notes=[*(f"Also, {line}." for line in earlier), promise, caveat, *self._nested_notes()],
            evidence={"tests": [{"operator": run.operator, "answer": found} for run, found in answered]},
            figures=charts,
        )
        run, found = answered[-1]
        return with_sample_path(result, self.sampler, run.operator, run.examples[found], found, budget)

    def estimate(self, alpha: float, budget: Budget) -> Result:
        (run,), options = self.runs, self.sampler.options
        low, high = interval(run.satisfied, run.samples, alpha)
        roundings = {"estimate": ROUND_HALF_EVEN, "low": ROUND_FLOOR, "high": ROUND_CEILING}

        def rounded(digits: int) -> dict[str, str]:
            numbers = zip(roundings.items(), (run.satisfied / run.samples, low, high), strict=True)
            return {key: f"{Context(digits, how).create_decimal(number):f}" for (key, how), number in numbers}

        shown = rounded(max(4, 2 - math.floor(math.log10(high - low))))
        summary = "probability {estimate}, between {low} and {high}".format(**shown)
        promise = (
            f"Such an interval misses the true probability with chance at most {options.alpha:g} (alpha)."
        )
        result = Result(
            self.sampler.property.name,
            Verdict.MEASURED,
            Scope.STATISTICAL,
            f"{summary}, from {run.samples:,} paths",
            values={**rounded(9), **self._counts(), "alpha": repr(options.alpha)},
            notes=[promise, *self._nested_notes()],
        )
        outcome = max(run.examples)
        return with_sample_path(result, self.sampler, run.operator, run.examples[outcome], outcome, budget)

    def _text(self, run: Run) -> str:
        return self.sampler.property.paths[run.operator].text

    def _counts(self) -> dict[str, str]:
        counts = {"samples": str(sum(run.samples for run in self.runs))}
        return counts | {"nested_tests": str(len(self.nested))} if self.sampler.nested else counts

    def _conclusion(self, run: Run, answer: bool) -> str:
        below, above = {0.0: ("0", "above 0"), 1.0: ("below 1", "1")}.get(
            run.threshold, (f"below {run.threshold:.12g}", f"at least {run.threshold:.12g}")
        )
        undecided = f" ({run.undecided:,} undecided)" if run.undecided else ""
        count = f"{run.satisfied:,} of {run.samples:,} paths{undecided} satisfy {self._text(run)}"
        return f"{count}, so its probability is judged to be {above if answer else below}"

    def _undecided(self, run: Run) -> str:
        path, options = self.sampler.property.paths[run.operator], self.sampler.options
        whose = ", or those of a nested P," if is_nested(path) else ""
        return (
            f"{run.undecided:,} of {run.samples:,} paths of {path.text}{whose} had not ended after "
            f"{options.max_steps:,} steps; give a time bound, or raise --max-steps"
        )

    def _nested_notes(self) -> list[str]:
        if not self.sampler.nested:
            return []
        delta, samples = self.sampler.options.delta, sum(self.nested.values())
        regions = dict.fromkeys(
            f"that of {each.path.text} is {_between(indifference(each.threshold, delta))}"
            for each in self.sampler.nested
        )
        deeper = (
            ", not counting those nested deeper"
            if any(is_nested(n.path) for n in self.sampler.nested)
            else ""
        )
        return [
            f"Nested operators took {len(self.nested):,} tests and {samples:,} more paths{deeper}.",
            "The promise assumes that no visited state has a nested probability in its indifference region: "
            f"{'; '.join(regions)}.",
        ]

    def _chart(self, run: Run, test: Wald) -> Chart:
        samples, evidence = zip(*test.points, strict=True)
        ends = (0, test.samples)
        series = [
            Series("evidence", samples, evidence),
            Series(f"accept: at least {run.threshold:.12g}", ends, (test.accept,) * 2, "limit"),
            Series(f"reject: below {run.threshold:.12g}", ends, (test.reject,) * 2, "limit"),
        ]
        return Chart(f"Sequential test of {self._text(run)}", "paths sampled", "log-likelihood ratio", series)


def _between(region: tuple[float, float]) -> str:
    return f"between {region[0]:.12g} and {region[1]:.12g}"
