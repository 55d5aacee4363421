"""Checks SMV text in this process, with one engine, replaying as the runner does."""

from dataclasses import replace

from bmc.engines.budget import Budget
from bmc.smv.certify import certify
from bmc.smv.check import plan
from bmc.smv.options import SmvOptions
from bmc.smv.read import read
from bmc.smv.replay import replay
from bmc.source import Inputs, Source


def model_of(text, attached=None, **options):
    source = Source.of("test.smv", text if "MODULE" in text else f"MODULE main\n{text}")
    return read(Inputs((source,), attached or {}), SmvOptions(**options))


def results_of(text, attached=None, engine="bdd", **options):
    model, chosen = model_of(text, attached, **options), SmvOptions(engine=engine, **options)
    results = []
    for task in plan(model, chosen).tasks:
        result = task.attempts[0].run(Budget())
        if result.has_evidence():
            assert replay(model, chosen, result, False).reproduced is not False
        if result.certificate:
            asked = replace(chosen, certificate="unused")  # So that it gets all the time that it needs.
            assert certify(model, asked, result, Budget()).reproduced
        if result.verdict == "violated" or not task.fault:
            results.append(result)
    return results


def verdicts(text, **options):
    """T for proved, F for violated, and ? for anything else."""
    results = results_of(text, **options)
    return "".join("?" if not each.is_final() else "TF"[each.verdict == "violated"] for each in results)
