"""The product with a tableau has a fair path exactly if the oracle finds one that satisfies the formula."""

import random

import pytest

from encoders.temporal.formula import Formula, Op
from encoders.temporal.tableau import product
from tests.oracles.transition import Oracle, random_ltl, random_system


@pytest.mark.parametrize("seed", range(30))
def test_fair_paths_of_the_product(seed):
    rng = random.Random(seed)
    system = random_system(rng, bits=2)
    formula = random_ltl(rng, system, 2, inputs=True)
    refutable = Oracle(product(system, Formula(Op.NOT, (formula,)))).has_fair_path()
    assert refutable != Oracle(system).ltl(formula)
