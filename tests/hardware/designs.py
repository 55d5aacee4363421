"""Reading and checking designs inside the test's own process."""

from bmc.engines.budget import Budget
from bmc.hardware.certify import certify
from bmc.hardware.check import plan
from bmc.hardware.options import HardwareOptions
from bmc.hardware.read import read
from bmc.hardware.replay import replay
from bmc.source import Inputs, Source


def model_of(name, content):
    source = Source(name, content) if isinstance(content, bytes) else Source.of(name, content)
    return read(Inputs((source,)), HardwareOptions())


def checked(model, **options):
    """Each result, once its run has been replayed or its certificate confirmed."""
    options = HardwareOptions(engine="smt", **options)
    results = [task.attempts[0].run(Budget()) for task in plan(model, options).tasks if not task.fault]
    for result in results:
        if result.traces:
            assert replay(model, options, result, False).reproduced
        elif result.is_proof():
            assert certify(model, options, result, Budget()).reproduced
    return results


def outcomes(name, content):
    """For each property, the number of steps of its counterexample, or None if it is proved."""
    results = checked(model_of(name, content))
    assert all(result.is_final() for result in results)
    return {result.property: len(result.traces[0].steps) if result.traces else None for result in results}
