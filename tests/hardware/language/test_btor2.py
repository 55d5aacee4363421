"""BTOR2 designs against explicit search, and what a broken file is told."""

import os
import random
from dataclasses import replace
from itertools import product

import pytest

from bmc.errors import InputError
from bmc.hardware import check
from encoders.hardware.simulate import run
from encoders.transition.system import Memory
from tests.hardware.designs import checked, model_of, outcomes


def random_design(rng):
    lines = ["1 sort bitvec 1", "2 sort bitvec 2", "3 sort array 1 2"]
    pool = {1: [], 2: [], 3: []}

    def add(op, sort, *args):
        lines.append(" ".join(map(str, (len(lines) + 1, op, sort, *args))))
        return len(lines)

    def pick(sort):
        return rng.choice(pool[sort][-6:]) * (1 if sort == 3 else rng.choice((1, 1, -1)))

    constants = {1: add("zero", 1), 2: add("constd", 2, rng.randrange(4))}
    pool[2].append(constants[2])
    pool[1].append(add("input", 1))
    states = {add("state", sort): sort for sort in (1, 2, 3)}
    for state, sort in states.items():
        if rng.random() < 0.85:
            add("init", sort, state, pick(2) if sort == 3 else constants[sort])
        pool[sort].append(state)
    shapes = [("and", 1, 1, 1), ("ult", 1, 2, 2), ("eq", 1, 2, 2), ("eq", 1, 3, 3), ("add", 2, 2, 2)]
    shapes += [
        ("inc", 2, 2),
        ("ite", 2, 1, 2, 2),
        ("read", 2, 3, 1),
        ("write", 3, 3, 1, 2),
        ("ite", 3, 1, 3, 3),
    ]
    for op, sort, *args in rng.choices(shapes, k=12):
        pool[sort].append(add(op, sort, *map(pick, args)))
    for state, sort in states.items():
        if sort == 3 or rng.random() < 0.9:
            add("next", sort, state, pick(sort))
    add("bad", add("and", 1, pick(1), add("eq", 1, pick(2), pick(2))))
    add("justice", 2, pick(1), pick(1))
    for role in ("constraint", "fair"):
        if rng.random() < 0.3:
            add(role, add("or", 1, pick(1), pick(1)))
    return "\n".join(lines)


def explored(design):
    """The length of a shortest bad run or None, and whether a run refutes the justice property."""
    (bad, justice), loose = design.properties, replace(design, init={})
    domains = [
        range(2),
        range(4),
        [Memory(0, dict(enumerate(cells))) for cells in product(range(4), repeat=2)],
    ]
    contents = dict(zip(design.states, domains, strict=True))

    def key(values):
        *words, memory = values
        return (*words, tuple(memory.cells.get(index, memory.default) for index in range(2)))

    states = {key(each): dict(zip(design.states, each, strict=True)) for each in product(*domains)}
    layer = {key([next(run(design, [state]))[s] for s in design.states]) for state in states.values()}
    seen, edges, depth, length = set(layer), [], 1, None
    while layer:
        onward = set()
        for state, bit in product(layer, (0, 1)):
            values = next(run(loose, [states[state] | {design.inputs[0]: bit}]))
            if all(values[constraint] for constraint in design.constraints):
                length = length or (depth if values[bad.conditions[0]] else None)
                options = [[values[design.next[s]]] if s in design.next else contents[s] for s in contents]
                met = [values[each] for each in (*justice.conditions, *design.fairness)]
                edges += [(state, key(target), met) for target in product(*options)]
                onward |= set(map(key, product(*options)))
        layer, seen, depth = onward - seen, seen | onward, depth + 1
    alive, before = seen, None
    while alive != before:  # Emerson and Lei: keep the states from which each condition can be met again.
        before = alive
        for k in range(2 + len(design.fairness)):
            inside = [edge for edge in edges if edge[0] in alive and edge[1] in alive]
            alive, more = set(), {source for source, _, met in inside if met[k]}
            while more - alive:
                alive |= more
                more = {source for source, target, _ in inside if target in alive}
    return length, bool(alive)


@pytest.mark.parametrize("seed", range(int(os.environ.get("BMC_SEEDS", 40))))
def test_random_designs_against_explicit_search(seed, monkeypatch):
    model = model_of("m.btor2", random_design(random.Random(seed)))
    length, refuted = explored(model.design)
    bad, justice = checked(model)
    assert bool(justice.traces) == refuted and justice.is_final() and bad.is_final()
    monkeypatch.setattr(check, "_MOST_GATES", 0)
    for result in (bad, *checked(model, index=0, bound=12)):
        assert (len(result.traces[0].steps) if result.traces else None) == length


MEMORY = """1 sort bitvec 1
2 sort bitvec 32
3 sort array 2 2
4 zero 2
5 input 2 address
6 input 2 data
7 state 3 ram
8 write 3 7 5 6
9 next 3 7 8
10 read 2 7 5
11 constd 2 -7
12 eq 1 10 11
13 bad 12 hit
"""


def test_arrays_too_large_for_registers():
    assert outcomes("m.btor2", MEMORY) == {"hit": 1}
    assert outcomes("m.btor2", MEMORY + "14 init 3 7 4\n") == {"hit": 2}
    (clear,) = checked(model_of("m.btor2", MEMORY + "14 init 3 7 4\n"), bound=0)
    assert (clear.verdict, clear.scope, clear.bound) == ("holds", "bounded", 0)
    written = "14 read 2 8 5\n15 neq 1 14 6\n16 bad 15 lost\n"
    assert outcomes("m.btor2", MEMORY + written) == {"hit": 1, "lost": None}


def test_an_initial_value_may_read_other_states():
    text = "1 sort bitvec 4\n2 state 1\n3 inc 1 2\n4 state 1\n5 init 1 4 3\n6 next 1 2 2\n7 next 1 4 4\n"
    text += "8 sort bitvec 1\n9 eq 8 2 4\n10 bad 9\n11 redand 8 4\n12 bad 11\n"
    assert outcomes("m.btor", text) == {"b0": None, "b1": 1}


def test_wires_name_states_and_comments_are_skipped():
    text = (
        "; top\r\n1 sort bitvec 1 \r\n\t\r\n2 state 1 ; a.v:3\r\n3 uext 1 2 0 u.flag\r\n4 bad 3 a;b ; a.v:9"
    )
    (result,) = checked(model_of("m.btor2", text))
    assert (result.property, result.traces[0].steps) == ("a;b", [{"u.flag": "1"}])


START = "1 sort bitvec 1\n2 sort bitvec 4\n3 sort array 2 2\n4 input 2\n5 state 2\n6 state 3\n"


@pytest.mark.parametrize(
    ("line", "column", "words"),
    [
        ("x input 1", 1, "expected an id"),
        ("4 input 1", 1, "defined twice"),
        ("7 ad 2 4 4", 3, "did you mean"),
        ("7 var 4", 3, "older BTOR"),
        ("7 add 2 4", 10, "line ends"),
        ("7 add 2 4 8", 11, "defined above"),
        ("7 add 2 4 2", 11, "not the id of a value"),
        ("7 add 4 4 4", 7, "not the id of a sort"),
        ("7 add 1 4 4", 7, "4-bit word, not 1-bit word"),
        ("7 add 3 6 6", 9, "not a word"),
        ("7 add 2 4 4 4 x", 15, "too many words"),
        ("7 eq 1 6 -6", 10, "cannot be negated"),
        ("7 ite 2 4 4 4", 9, "not 1-bit word"),
        ("7 read 2 4 4", 10, "not an array"),
        ("7 slice 1 4 4 4", 13, "no bits from 4"),
        ("7 uext 2 4 1", 8, "5-bit word"),
        ("7 const 2 101", 11, "has 3 bits"),
        ("7 constd 2 16", 12, "does not fit"),
        ("7 constd 2 -9", 12, "does not fit"),
        ("7 consth 2 0xf", 12, "base 16"),
        ("7 zero 3", 8, "not array"),
        ("7 bad 4", 7, "not 1-bit word"),
        ("7 justice 999999999999", 23, "line ends"),
        ("7 next 2 4 4", 10, "takes a state"),
        ("7 next 3 6 4", 12, "that of the state"),
        ("7 init 2 5 4", 1, "cannot read an input"),
        ("7 init 2 5 -5", 1, "depends on itself"),
        ("7 sort bitvec 0", 15, "expected a width"),
        ("7 sort bitvec 99999999", 15, "limit"),
        ("7 sort array 2 3", 16, "arrays of arrays"),
    ],
)
def test_a_fault_is_given_its_place(line, column, words):
    with pytest.raises(InputError) as refusal:
        model_of("m.btor2", START + line)
    assert str(refusal.value).startswith(f"m.btor2:7:{column}: ") and words in refusal.value.message
