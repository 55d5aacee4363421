"""The batches of an outer test, in order: drawn here at first, and by the executor once that pays."""

import itertools
import pickle
import time
from collections.abc import Generator, Iterator
from functools import lru_cache
from typing import Any

from bmc.engines.budget import Budget
from bmc.processes.executor import cores, executor
from bmc.processes.workers import Failure
from bmc.stochastic.sampling.sampler import Drawn, Recipe, Sampler
from bmc.stochastic.semantics.system import MEASURED_PATHS

SECONDS_ALONE = 0.1


def batches(
    sampler: Sampler[Any], recipe: Recipe, operator: int, cut: int, budget: Budget
) -> Generator[Drawn, None, None]:
    """Endless; one ends at path `cut`. Close it to stop the workers."""
    options, start = sampler.options, sampler.system.initial
    first = sampler.draw(operator, start, range(MEASURED_PATHS), budget)
    yield first
    schedule = sampler.schedule(first.batch, cut)
    spreads = options.cluster is not None or (options.jobs or cores()) > 1
    began = time.process_time()
    for numbers in schedule:
        if spreads and time.process_time() - began >= SECONDS_ALONE:
            yield from _spread(sampler, recipe, operator, itertools.chain([numbers], schedule), budget)
        else:
            budget.check()
            yield sampler.draw(operator, start, numbers, budget)


def _spread(
    sampler: Sampler[Any], recipe: Recipe, operator: int, schedule: Iterator[range], budget: Budget
) -> Iterator[Drawn]:
    packed = pickle.dumps(recipe)
    sent, expected = itertools.tee(schedule)
    with executor(sampler.options.jobs, sampler.options.cluster) as pool:
        for drawn in pool.map(_draw, ((packed, operator, numbers) for numbers in sent)):
            budget.check()
            numbers = next(expected)
            # Dropping a lost batch would bias the test, since long paths are the likeliest to be lost.
            if isinstance(drawn, Failure):
                drawn = sampler.draw(operator, sampler.system.initial, numbers, budget)
            yield drawn


def _draw(job: tuple[bytes, int, range], budget: Budget) -> Drawn:
    packed, operator, numbers = job
    sampler = _unpacked(packed)
    return sampler.draw(operator, sampler.system.initial, numbers, budget)


@lru_cache(maxsize=1)
def _unpacked(packed: bytes) -> Sampler[Any]:
    recipe: Recipe = pickle.loads(packed)
    return recipe()
