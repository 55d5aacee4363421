"""Verdicts for all time agree with a search of every reachable state, in Python's own integers."""

import os
import random
from dataclasses import replace

from bmc.controller.firmware import read
from bmc.result import Verdict
from tests.controller.firmware.compiled import compiled, decided

FIRST, COUNT = (int(os.environ.get(name, default)) for name, default in (("FIRST_SEED", 0), ("SEEDS", 8)))
INPUTS = range(-3, 4)


class Filter:
    """Two bytes of state, with a shift, a clamp and a condition. Nothing but a byte can overflow."""

    def __init__(self, seed):
        draw, self.name = random.Random(seed), f"step{seed}"
        self.gains = [draw.randint(-9, 9) for _ in range(3)] + [draw.randint(1, 40)]
        self.most, self.edge = draw.choice([20, 60, 127, 500]), draw.randint(-10, 30)
        self.bound = draw.choice([15, 40, 100])
        a, b, c, d = self.gains
        self.text = f"""int8_t {self.name}(int8_t x) {{ static int8_t p, q;
            int v = ({a} * p + {b} * q + {d} * x) >> 3;
            if (v > {self.most}) v = {self.most};
            if (p < {self.edge}) q = (int8_t)(({c} * q >> 3) + p); else q = p;
            p = (int8_t)v;
            assert(q <= {self.bound});
            return q; }}
        """

    def step(self, p, q, x):
        """The next state, which wraps, and whether it did."""
        a, b, c, d = self.gains
        exact = min((a * p + b * q + d * x) >> 3, self.most), (c * q >> 3) + p if p < self.edge else p
        state = tuple((value + 128) % 256 - 128 for value in exact)
        return state, state != exact

    def reachable(self):
        """The properties that some run violates. A failed assertion ends a run."""
        seen, waiting, violated = {(0, 0)}, [(0, 0)], set()
        while waiting:
            state = waiting.pop()
            for following, wrapped in (self.step(*state, x) for x in INPUTS):
                violated |= {"overflow"} if wrapped else set()
                if following[1] > self.bound:
                    violated.add("assertion")
                elif following not in seen:
                    seen.add(following)
                    waiting.append(following)
        return violated


def test_verdicts_are_those_of_exhaustive_search():
    filters = [Filter(seed) for seed in range(FIRST, FIRST + COUNT)]
    inputs, options = compiled("".join(each.text for each in filters), settings={"input_range": "[-3 3]"})
    verdicts = []
    for each in filters:
        model, violated = read.read(inputs, replace(options, function=each.name)), each.reachable()
        for name in ("overflow", "assertion"):
            verdicts.append(decided(model, replace(options, properties=[name])).verdict)
            expected = Verdict.VIOLATED if name in violated else Verdict.HOLDS
            assert verdicts[-1] is expected, (name, each.text)
    assert len(set(verdicts)) == 2
