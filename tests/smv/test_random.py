"""Lowering, both engines and the search for faults, against enumeration on the source model's evaluator."""

import itertools
import random

import pytest

from bmc.errors import InputError
from bmc.smv.language.model import Logic
from bmc.smv.semantics.ctl import Graph, Reading
from bmc.smv.semantics.enumeration import Explorer
from bmc.smv.semantics.evaluate import Fault, Frame
from bmc.smv.semantics.faults import refuse_faults
from encoders.temporal.formula import Formula, Op
from tests.smv.checking import model_of, results_of, verdicts
from tests.smv.programs import TYPES, Writer, program


def valuations(variables):
    rows = itertools.product(*(variable.type.domain() for variable in variables))
    return [dict(zip(variables, row, strict=True)) for row in rows]


def all_steps(model):
    states = valuations([each for each in model.variables if each.section != "IVAR"])
    return [Frame(now, following) for now in valuations(model.variables) for following in states]


def explicit(model):
    """The verdict of each invariant and CTL formula, and whether there is a deadlock."""
    explorer, graph = Explorer(model, 10**8), Graph(model)
    reached = list(explorer.initial())
    initial, steps, stuck = [graph.number(state) for state in reached], [], False
    graph.explore(explorer)
    inputs = [model.names.terms.variable(each) for each in model.variables if each.section == "IVAR"]
    for state in reached:
        found = [Frame(dict(each.now), dict(each.following)) for each in explorer.steps(state, inputs)]
        for step in found:
            if step.following not in reached:
                reached.append(step.following)
        steps, stuck = steps + found, stuck or not found
    fair = [state for state in initial if graph.claim(Formula(Op.TRUE), True, state, Reading.SURE)]
    expected = {}
    for number, spec in enumerate(model.specs):
        if spec.logic is Logic.CTL:
            expected[number] = all(graph.claim(spec.formula, True, state, Reading.SURE) for state in fair)
        elif spec.logic is Logic.INVARIANT:
            frames = steps if spec.about_steps else map(Frame, reached)
            expected[number] = all(frame.value(spec.formula.atom) for frame in frames)
    return expected, stuck


@pytest.mark.parametrize("seed", range(60))
def test_bdds_agree_with_enumeration(seed):
    expected, stuck = explicit(model_of(program(seed)))
    results = results_of(program(seed))
    assert {number: results[number].verdict == "holds" for number in expected} == expected
    assert (results[-1].property == "deadlock") == stuck


@pytest.mark.parametrize("seed", range(100, 115))
def test_the_engines_agree(seed):
    count = len(model_of(program(seed, specs=1)).specs)
    exact, unrolled = (verdicts(program(seed, specs=1), engine=name, bound=6) for name in ("bdd", "smt"))
    assert all(b in (a, "?") for a, b in zip(exact[:count], unrolled[:count], strict=True))


@pytest.mark.parametrize("seed", range(200, 220))
def test_mathematical_integers_agree_with_bit_vectors(seed):
    writer = Writer(random.Random(seed))
    text = "CONSTANTS a, b, c, d;"
    for number, (kind, of) in enumerate((kind, of) for kind, types in TYPES.items() for of in types):
        text += f" FROZENVAR v{number} : {of};"
        writer.names[kind].append(f"v{number}")
    text += "".join(f" INVARSPEC {writer.value('integer', 3)} {op} 3" for op in ("<", "=", "!="))
    text += f" INVARSPEC {writer.value('boolean', 3)} | {writer.value('boolean', 3)}"
    assert verdicts(text + " VAR unused : integer;", engine="smt", bound=1) == verdicts(text)


@pytest.mark.parametrize("work", [0, 4000], ids=["solver", "search"])
def test_a_model_is_refused_just_if_some_values_make_it_fail(work, monkeypatch):
    monkeypatch.setattr("bmc.smv.semantics.faults._WORK_EACH", work)
    seen = set()
    for seed in range(40):
        model = model_of(program(seed, safe=seed % 4 == 0, specs=0))
        roots = [each.expr for each in (*model.init, *model.invar, *model.trans, *model.justice)]
        roots += [each.expr for pair in model.compassion for each in pair]
        try:
            for frame, root in itertools.product(all_steps(model), roots):
                frame.value(root)
        except Fault:
            seen.add("faulty")
            with pytest.raises(InputError):
                refuse_faults(model)
        else:
            seen.add("sound")
            refuse_faults(model)
    assert seen == {"faulty", "sound"}
