"""Checks in the test's own process, which is far cheaper than the command."""

from fractions import Fraction
from pathlib import Path

from bmc.engines.budget import Budget
from bmc.source import Inputs, Source
from bmc.stochastic.check import plan
from bmc.stochastic.options import StochasticOptions
from bmc.stochastic.read import read
from bmc.stochastic.replay import replay

EXAMPLES = Path(__file__).parents[2] / "examples"
TMR = (EXAMPLES / "tmr.sm").read_text()
PUMP = (EXAMPLES / "pump.gsmp").read_text()


def study_of(text, properties=(), spec=None, **keywords):
    options = StochasticOptions(properties=properties, **{"jobs": 1, **keywords})
    attached = {} if spec is None else {"spec": Source.of("spec.csl", spec)}
    return read(Inputs((Source.of("model.sm", text),), attached), options), options


def check_all(text, properties=(), seconds=200, **keywords):
    """Every result is replayed, as the runner would."""
    study, options = study_of(text, properties, **keywords)
    tasks = plan(study, options).tasks
    for task in tasks:
        if task.refusal:
            raise task.refusal
    results = [task.attempts[0].run(Budget(seconds)) for task in tasks]
    for result in results:
        if result.has_evidence():
            replayed = replay(study, options, result, False)
            assert replayed.reproduced is not False, replayed.summary
    return results


def check(text, property, **keywords):
    (result,) = check_all(text, [property], **keywords)
    return result


def sample(text, property, **keywords):
    return check(text, property, engine="sampling", **keywords)


def assert_encloses(result, value, slack=0):
    assert result.verdict == "measured", result.summary
    low, high = (Fraction(result.values[end]) for end in ("low", "high"))
    assert low - slack <= value <= high + slack, (result.property, float(value), result.summary)


def assert_probability(text, path, exact, **keywords):
    """By sampling, and by whichever engine is the default."""
    property = f"P=? [ {path} ]"
    assert_encloses(sample(text, property, **{"alpha": 1e-6, "delta": 0.01, **keywords}), exact, 1e-9)
    if not text.startswith("gsmp") and "\ngsmp" not in text:
        assert_encloses(check(text, property, alpha=1e-6), exact, 1e-9)
