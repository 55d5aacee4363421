"""Terms as diagrams, against z3's reading of the same operators."""

from itertools import product

import pytest
import z3
from pysmt.environment import Environment

from bmc.engines.bdd.ordering.static import arrangements
from bmc.engines.bdd.space import Space
from encoders.transition.system import System, Variable

WORDS = {
    "BVAnd": lambda a, b: a & b,
    "BVOr": lambda a, b: a | b,
    "BVXor": lambda a, b: a ^ b,
    "BVAdd": lambda a, b: a + b,
    "BVSub": lambda a, b: a - b,
    "BVMul": lambda a, b: a * b,
    "BVUDiv": z3.UDiv,
    "BVURem": z3.URem,
    "BVSDiv": lambda a, b: a / b,
    "BVSRem": z3.SRem,
    "BVLShl": lambda a, b: a << b,
    "BVLShr": z3.LShR,
    "BVAShr": lambda a, b: a >> b,
    "BVConcat": z3.Concat,
    "BVComp": lambda a, b: z3.If(a == b, z3.BitVecVal(1, 1), z3.BitVecVal(0, 1)),
}
RELATIONS = {
    "Equals": lambda a, b: a == b,
    "BVULT": z3.ULT,
    "BVULE": z3.ULE,
    "BVSLT": lambda a, b: a < b,
    "BVSLE": lambda a, b: a <= b,
}
UNARY = {
    ("BVNot",): lambda a: ~a,
    ("BVNeg",): lambda a: -a,
    ("BVRol", 1): lambda a: z3.RotateLeft(a, 1),
    ("BVRor", 1): lambda a: z3.RotateRight(a, 1),
    ("BVRor", 3): lambda a: a,
    ("BVZExt", 2): lambda a: z3.ZeroExt(2, a),
    ("BVSExt", 2): lambda a: z3.SignExt(2, a),
    ("BVExtract", 1, 2): lambda a: z3.Extract(2, 1, a),
}


def words(width, *names):
    env = Environment()
    terms, kind = env.formula_manager, env.type_manager.BVType(width)
    variables = tuple(
        Variable(name, terms.Symbol(name, kind), terms.Symbol(name + "'", kind)) for name in names
    )
    return System(env, variables, (), ()), terms, *(variable.now for variable in variables)


@pytest.mark.parametrize("name", [*WORDS, *RELATIONS, *UNARY], ids=str)
def test_operator_on_every_operand(name):
    system, terms, a, b = words(3, "a", "b")
    space = Space(system)
    for x, y in product(range(8), repeat=2):
        left, right = z3.BitVecVal(x, 3), z3.BitVecVal(y, 3)
        if name in RELATIONS:
            claim = terms.Iff(
                getattr(terms, name)(a, b), terms.Bool(z3.is_true(z3.simplify(RELATIONS[name](left, right))))
            )
        else:
            ours = getattr(terms, name)(a, b) if name in WORDS else getattr(terms, name[0])(a, *name[1:])
            theirs = z3.simplify(WORDS[name](left, right) if name in WORDS else UNARY[name](left))
            claim = terms.Equals(ours, terms.BV(theirs.as_long(), theirs.size()))
        assert space.point({"a": x, "b": y}).imp(space.term(claim)).valid(), (x, y)


def test_wide_words_that_meet_are_interleaved():
    system, terms, a, b, c = words(64, "a", "b", "c")
    total = terms.Equals(terms.BVAdd(a, b), c)
    space = Space(system, next(arrangements(system, [total])))
    assert space.term(total).node_count() < 1000
    assert space.count(space.term(total), "abc") == 2**128


def test_pick_stays_near_where_it_may():
    system, terms, a, _ = words(4, "a", "b")
    space = Space(system)
    large = space.term(terms.BVULE(terms.BV(8, 4), a))
    assert space.pick(large) == {"a": 8, "b": 0}
    assert space.pick(large, near={"a": 3, "b": 5}) == {"a": 11, "b": 5}


def test_a_term_of_any_depth():
    system, terms, a = words(4, "a")
    total = a
    for _ in range(5008):
        total = terms.BVAdd(total, terms.BV(1, 4))
    assert Space(system).term(terms.Equals(total, a)).valid()
