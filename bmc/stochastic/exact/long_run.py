"""The long-run average of a reward in each closed class of a chain."""

import math
import random
from collections import Counter

import numpy as np

from bmc.engines.budget import Budget
from bmc.stochastic.exact.chain import Chain, Matrix, restricted
from bmc.stochastic.exact.enclosure import Enclosure, Numbers, States
from bmc.stochastic.exact.linear import PRECISION, System, accrued_within

_LARGE_CLASS = 1_000


def class_averages(chain: Chain, rates: Numbers, budget: Budget) -> Enclosure:
    """For each state of a closed class, the average there; 0 for the other states."""
    classes = chain.closed_classes
    closed = classes >= 0
    least, most = np.full(chain.size, np.inf), np.zeros(chain.size)
    np.minimum.at(least, classes[closed], rates[closed])
    np.maximum.at(most, classes[closed], rates[closed])
    best = Enclosure(np.where(closed, least[classes], 0), np.where(closed, most[classes], 0))
    pending = best.low < best.high
    for number in np.flatnonzero(np.bincount(classes[pending]) >= _LARGE_CLASS):
        members = classes == number
        best = best.meet(best.replaced(members, _by_bias(chain, members, rates[members], budget)))
        pending[members] = not best.is_narrow(members, PRECISION)
    if pending.any():
        best = best.meet(best.replaced(pending, _by_cycles(chain, pending, rates, budget)))
    return best


def _by_bias(chain: Chain, members: States, rates: Numbers, budget: Budget) -> Enclosure:
    """For any h, the average lies between the least and greatest entry of r + Q h (Odoni).

    They meet when h solves Poisson's equation. A term of rank one makes that equation regular.
    """
    moves = restricted(chain.moves, members)
    system = System(moves, chain.exits[members], chain.rounding, budget)
    if system.is_deep():
        system.aim_at(np.arange(len(rates)) == _typical_state(moves))
    ones = np.ones(len(rates))
    gain = 1 / system.smoothed(ones).sum()

    def times(bias: Numbers) -> Numbers:
        product: Numbers = system.times(bias) + gain * bias.sum()
        return product

    bias, low, high = np.zeros(len(rates)), float(rates.min()), float(rates.max())
    for accuracy in (1e-8, 1e-4, 1e-4):
        bias += system.krylov(times, rates - times(bias), 1 / chain.exits[members], accuracy, 400)
        averages, error = rates - system.times(bias), system.rounding_of(bias, rates)
        width = high - low
        low, high = max(low, (averages - error).min()), min(high, (averages + error).max())
        if high <= low * (1 + PRECISION) or high - low > width / 10:
            break
    return Enclosure(low * ones, high * ones)


def _typical_state(moves: Matrix) -> int:
    """The one that a random walk visits most."""
    state, visits, generator = 0, Counter[int](), random.Random(0)
    for _ in range(10 * math.isqrt(moves.shape[0])):
        entries = slice(*moves.indptr[state : state + 2])
        (state,) = generator.choices(moves.indices[entries].tolist(), moves.data[entries].tolist())
        visits[state] += 1
    return visits.most_common(1)[0][0]


def _by_cycles(chain: Chain, members: States, rates: Numbers, budget: Budget) -> Enclosure:
    """The reward of a cycle from one state of the class back to it, over the cycle's length."""
    classes, states = chain.closed_classes[members], np.flatnonzero(members)
    # Cycles from a state that is seldom visited are too long to compute with.
    exits = chain.exits[members]
    backwards = System(restricted(chain.moves, members).T.tocsr(), exits * (1 + 1e-9), 0, budget)
    visits = np.ones(len(states))
    for _ in range(50):
        visits += backwards.smoothed(1 - backwards.times(visits))
    order = np.lexsort((-visits * exits, classes))
    numbers, firsts = np.unique(classes[order], return_index=True)
    homes = states[order[firsts]]
    away = members.copy()
    away[homes] = False
    leaving = chain.moves[homes][:, away]
    wanted = np.zeros(chain.size, bool)
    wanted[chain.moves[homes].indices] = True

    def cycle(earned: Numbers) -> Enclosure:
        low, high = (
            earned[homes] + leaving @ end for end in accrued_within(chain, away, earned, wanted, budget)
        )
        return Enclosure(low, high).widened(2 * chain.rounding)

    reward, length = cycle(rates), cycle(np.ones(chain.size))
    own = np.searchsorted(numbers, classes)
    return Enclosure((reward.low / length.high)[own], (reward.high / length.low)[own])
