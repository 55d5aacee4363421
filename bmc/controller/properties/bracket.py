"""What is known of the largest error: a run that reaches some, and a bound that no run passes."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

from bmc.controller.explain.charts import error_charts
from bmc.controller.explain.numbers import brief, digits_to_part, down, exact, up
from bmc.controller.explain.runs import recorded
from bmc.controller.properties.problem import Problem, clear_for
from bmc.controller.search.deep import Best
from bmc.controller.semantics.goals import ErrorOver
from bmc.controller.semantics.record import RECENT
from bmc.controller.semantics.run import Run
from bmc.errors import InternalError
from bmc.phrases import counted
from bmc.result import Result, Scope, Verdict

NAME = "quantization-error"


class Bracket(Best):
    """`size` is the error reached. All errors are real numbers."""

    def __init__(self, problem: Problem) -> None:
        self.limit = problem.model.error_limit
        super().__init__(problem.datapath, ErrorOver(self.limit))
        self.problem = problem
        self.within_bound: Fraction | None = None
        self.for_all_time: Fraction | None = None
        self.within_run: Fraction | None = None
        """Where there is no bound for all time, one for the samples of the run that is shown."""
        self._certificate: Mapping[str, Any] = {}
        self.clear = 0
        """The samples in which the limit is known to be met."""

    @property
    def proved(self) -> Fraction | None:
        """For as long as was asked."""
        return self.for_all_time if self.problem.all_time else self.within_bound

    def lower(
        self, bound: Fraction | None, samples: int | None, certificate: Mapping[str, Any] | None = None
    ) -> None:
        """Takes a bound that is proved for so many samples, or with None for all time."""
        if bound is None:
            return
        if certificate is not None and self._meets(bound):
            self._certificate = certificate
        if samples is None or self.problem.forgets_within(samples):
            self.for_all_time = _least(self.for_all_time, bound)
        if samples is None or samples >= self.problem.samples:
            self.within_bound = _least(self.within_bound, bound)
        if samples is not None and self._meets(bound):
            self.clear = max(self.clear, samples)

    def is_violated(self) -> bool:
        return self.first is not None

    def is_decided(self) -> bool:
        return self.limit is None or self.is_violated() or self._meets(self.proved)

    def _meets(self, bound: Fraction | None) -> bool:
        return self.limit is not None and bound is not None and bound <= self.limit

    @property
    def shown(self) -> Run:
        """It ends at its largest error. A long one is cut soon after it first passes the limit."""
        run = self.run
        if self.problem.all_time and self.first is not None and run.worst.sample >= RECENT:
            run = run.until(max(self.first + self.first // 4, RECENT - 1))
        return run.until(run.worst.sample)

    def result(self, reason: str = "", notes: Sequence[str] = ()) -> Result:
        problem, limit = self.problem, self.limit
        if any(bound is not None and self.size > bound for bound in (self.proved, self.within_run)):
            raise InternalError("a run passes the bound that was proved on the error")
        self.run = run = self.shown if self.within_run is None else self.run
        self.size = run.worst.error
        verdict = Verdict.HOLDS if self.is_decided() else Verdict.UNKNOWN
        if limit is None or self.is_violated():
            verdict = Verdict.MEASURED if limit is None else Verdict.VIOLATED
        unbounded = self._meets(self.for_all_time) or (problem.all_time and limit is None)
        unbounded = unbounded and self.within_run is None
        proved = self.for_all_time if unbounded else self.proved
        bounds = {"proved": proved, "proved_for_all_time": self.for_all_time}
        bounds["proved_within_bound"] = self.within_run if problem.all_time else self.within_bound
        values = {"reached": down(self.size)}
        values |= {name: _outward(value, limit) for name, value in bounds.items() if value is not None}
        values |= {} if limit is None else {"limit": exact(limit)}
        summary, bound = self._summary(verdict, proved, unbounded), problem.extent(run)
        if verdict is Verdict.UNKNOWN:
            notes = [
                "A limit outside the bracket is decided at once. One more fractional bit about halves it.",
                *notes,
            ]
            if problem.all_time:
                summary, bound = summary + clear_for(self.clear), self.clear
        return Result(
            NAME,
            verdict,
            Scope.UNBOUNDED if unbounded else Scope.BOUNDED,
            f"{reason}; {summary}" if reason else summary,
            None if unbounded else bound,
            values,
            notes,
            **recorded(run, whole=not problem.all_time, errors=True),
            figures=error_charts(run, limit),
            certificate=self._certificate if verdict is Verdict.HOLDS else {},
        )

    def _summary(self, verdict: Verdict, proved: Fraction | None, unbounded: bool) -> str:
        worst, limit = self.run.worst, self.limit or Fraction(0)
        reached, shown = down(worst.error, digits_to_part(worst.error, limit)), brief(limit, 17)
        most = (
            "no bound is proved" if proved is None else f"at most {up(proved, digits_to_part(proved, limit))}"
        )
        samples = counted(self.problem.extent(self.run), "sample")
        if self.within_run is not None:
            most = f"at most {up(self.within_run, 4)}" + f" within {samples}" * self.is_violated()
        if verdict is Verdict.VIOLATED:
            since = "" if self.first == worst.sample else f", first passed at sample {self.first}"
            where = f"{worst.output} is off by {reached} at sample {worst.sample}"
            return f"{where} ({most}); the limit is {shown}{since}"
        if verdict is Verdict.MEASURED:
            span = "for all time" if unbounded else f"within {samples}"
            return f"{reached} reached, {most} {span}; set error_limit to judge it"
        if verdict is Verdict.UNKNOWN:
            return f"the limit {shown} is inside the bracket: {reached} reached, {most}"
        return f"{'for all time ' * unbounded}{most}, within the limit {shown} ({reached} reached)"


def _least(known: Fraction | None, bound: Fraction) -> Fraction:
    return bound if known is None else min(known, bound)


def _outward(bound: Fraction, limit: Fraction | None) -> str:
    """Rounded up, but not past a limit that it meets."""
    return exact(limit) if limit is not None and bound <= limit < Fraction(up(bound)) else up(bound)
