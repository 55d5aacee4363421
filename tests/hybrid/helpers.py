"""Running the hybrid kind in this process, which is much quicker than the command line."""

from fractions import Fraction
from pathlib import Path

from bmc.engines.budget import Budget
from bmc.hybrid import check, monitor
from bmc.hybrid.certify import certify
from bmc.hybrid.modelplex.derive import derive
from bmc.hybrid.options import HybridOptions
from bmc.hybrid.proof.prover import Prover
from bmc.hybrid.read import read
from bmc.hybrid.replay import replay
from bmc.source import Inputs, Source

EXAMPLES = Path(__file__).parents[2] / "examples" / "hybrid"
ROBOT = (EXAMPLES / "robot.kyx").read_text()
HASTY = (EXAMPLES / "robot_fails.kyx").read_text()
TANK = """
Definitions Real full, cycle; End.
ProgramVariables Real level, flow, t; End.
Problem 0 <= level & level <= full & cycle > 0 ->
  [{flow := *; ?-2 <= flow & flow <= (full - level)/cycle; t := 0;
    {level' = flow, t' = 1 & level >= 0 & t <= cycle}}*] level <= full
End.
"""


def problem(formula):
    return f"Problem {formula} End."


def archive_of(text, **options):
    return read(Inputs((Source.of("model.kyx", text),)), HybridOptions(**options))


def model_of(text, **options):
    return archive_of(text, **options).only()


def derived_of(text, **options):
    model = model_of(text, **options)
    return model, derive(model, HybridOptions(**options), Prover(Budget(120)))


def safety(text, **options):
    return _results(check, text, options)[0]


def checked(text, **options):
    return _results(check, text, options)


def monitored(text, **options):
    return _results(monitor, text, options)


def replayed(text, result, edited=False, **options):
    return replay(archive_of(text, **options), HybridOptions(**options), result, edited)


def exactly(**values):
    return {name: Fraction(str(value)) for name, value in values.items()}


def _results(module, text, options):
    results = []
    for task in module.plan(archive_of(text, **options), HybridOptions(**options)).tasks:
        for attempt in task.attempts:
            if (result := attempt.run(Budget(120))).is_final():
                break
        if result.certificate:
            archive = archive_of(text, **options)
            assert certify(archive, HybridOptions(**options), result, Budget(120)).reproduced
        if result.has_evidence():
            assert replayed(text, result, **options).reproduced is not False
        results.append(result)
    return results
