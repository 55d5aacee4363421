"""A kind of model whose file says how each attempt behaves, to test the runner apart from any engine.

A line is a task: its name, then its attempts. `hang@0.1` starts after a delay of 0.1 s, and `poll%0.2`
has that share of the processor.
"""

import ctypes
import os
import signal
import sys
import time
from functools import partial

from bmc.errors import InputError
from bmc.kinds import Kind
from bmc.options import CommonOptions
from bmc.request import Request
from bmc.result import Replay, Result, Scope, Trace, Verdict
from bmc.source import Inputs, Source
from bmc.task import Attempt, Plan, Task


class Scripted(Kind):
    def module(self, role):
        return sys.modules[__name__]


def request(text, **options):
    kind = Scripted("scripted", "scripts", (".script",), CommonOptions)
    return Request(kind, "check", Inputs((Source.of("m.script", text),)), CommonOptions(**options))


def read(inputs, options):
    return [line.split() for line in inputs.models[0].text.splitlines()]


def plan(model, options):
    def attempt(name, word):
        word, _, share = word.partition("%")
        behaviour, _, delay = word.partition("@")
        return Attempt(partial(act, name, behaviour), float(delay or 0), float(share) if share else None)

    return Plan(
        [Task(name, [attempt(name, w) for w in words], name.startswith("fault")) for name, *words in model]
    )


def replay(model, options, result, edited):
    return Replay(result.traces[0].name == "real", "it is made up")


def certify(model, options, result, budget):
    if result.certificate["is"] == "slow":
        time.sleep(600)
    return Replay({"sound": True, "forged": False, "hard": None}[result.certificate["is"]], "it is made up")


def act(name, behaviour, budget):
    bounded = Result(name, Verdict.HOLDS, Scope.BOUNDED, bound=7)
    bogus = Result(name, Verdict.VIOLATED, Scope.UNBOUNDED, traces=[Trace("bogus", [])])
    match behaviour:
        case "prove":
            return Result(name, Verdict.HOLDS, Scope.UNBOUNDED, values={"pid": str(os.getpid())})
        case "sound" | "forged" | "hard" | "slow":
            return Result(name, Verdict.HOLDS, Scope.UNBOUNDED, certificate={"is": behaviour})
        case "refute":
            return Result(name, Verdict.VIOLATED, Scope.UNBOUNDED, traces=[Trace("real", [])])
        case "bounded":
            return bounded
        case "bogus":
            return bogus
        case "learn-bogus":
            budget.learnt(bogus)
        case "learn":
            budget.learnt(bounded)
        case "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        case "grow":
            _held = b"x" * 2**30
        case "bad":
            raise InputError("no good", "m.script", 3, 4)
        case "bug":
            return 1 / 0
        case "poll":
            while True:
                budget.check()
                time.sleep(0.01)
    # Sleeping in C with the interpreter's lock held is as deaf as a solver can be.
    ctypes.PyDLL(None).sleep(600)
