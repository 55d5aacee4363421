"""The suite's verdicts worked out again, from the definitions and with none of the checker's code.

An error limit is broken by an input that is simulated here, or kept by a worst-case sum. Anything between is
"open", and the suite's limits are chosen so that nothing is.
"""

import math
import random
from fractions import Fraction

import numpy as np

SAMPLES = 20


def nearest(x):
    return math.floor(abs(x) + Fraction(1, 2)) * (1 if x > 0 else -1)


def rank(rows):
    rows, found = [list(row) for row in rows], 0
    while rows := [row for row in rows if any(row)]:
        first = rows.pop()
        pivot = next(k for k, x in enumerate(first) if x)
        rows = [[x - y * row[pivot] / first[pivot] for x, y in zip(row, first, strict=True)] for row in rows]
        found += 1
    return found


def responses(a, b, c, d):
    return np.array([d] + [c @ np.linalg.matrix_power(a, k) @ b for k in range(SAMPLES - 1)])


class Fixed:
    """Rounding to nearest, wrapping, each product rounded; inputs in [-1, 1]."""

    def __init__(self, parts, int_bits, frac_bits):
        self.one, self.top = 2**frac_bits, 2 ** (int_bits + frac_bits - 1)
        self.words = [
            np.array([[nearest(x * self.one) for x in row] for row in part], object) for part in parts
        ]
        self.ideal = [np.array(part, float) for part in parts]
        self.quantized = [np.array(part, float) / self.one for part in self.words]

    def fits(self):
        return all(-self.top <= x < self.top for part in self.words for x in part.flat)

    def proved(self):
        """None unless overflow is excluded."""
        a, b, c, d = self.quantized
        n, (p, m) = len(a), d.shape
        noise = [np.count_nonzero(np.hstack(pair) % 1, axis=1) / (2 * self.one) for pair in ((a, b), (c, d))]
        in_states = abs(responses(a, np.eye(n), np.eye(n), np.eye(n) * 0)).sum(0) @ noise[0]
        in_outputs = abs(responses(a, np.eye(n), c, np.zeros((p, n)))).sum(0) @ noise[0] + noise[1]
        states = abs(responses(a, b, np.eye(n), np.zeros((n, m)))).sum((0, 2)) + in_states
        following = abs(responses(a, b, a, b)).sum((0, 2)) + abs(a) @ in_states + noise[0]
        outputs = abs(responses(a, b, c, d)).sum((0, 2)) + in_outputs
        if max(*states, *following, *outputs) >= 0.999 * (self.top - 1) / self.one:
            return None
        return 1.001 * max(abs(responses(*self.quantized) - responses(*self.ideal)).sum((0, 2)) + in_outputs)

    def reached(self):
        rng, most = random.Random(0), min(self.one, self.top - 1)
        gap = responses(*self.quantized) - responses(*self.ideal)
        tries = [np.sign(gap[::-1, row]).astype(int) * most for row in range(gap.shape[1])]
        tries += [[[rng.randint(-most, most) for _ in gap[0, 0]] for _ in gap] for _ in range(3)]
        return max(self.error(np.array(inputs).tolist()) for inputs in tries)

    def error(self, inputs):
        def stored(left, right, values):
            products = ([w * x for w, x in zip(row, values, strict=True)] for row in np.hstack([left, right]))
            sums = (
                sum((2 * abs(x) + self.one) // (2 * self.one) * (1 if x > 0 else -1) for x in row)
                for row in products
            )
            return [(total + self.top) % (2 * self.top) - self.top for total in sums]

        a, b, c, d = self.ideal
        state, ideal, worst = [0] * len(a), np.zeros(len(a)), 0
        for u in inputs:
            worst = max(worst, *abs(stored(*self.words[2:], state + u) - (c @ ideal + d @ u)))
            state, ideal = stored(*self.words[:2], state + u), a @ ideal + b @ u
        return 0.999 * worst / self.one

    def is_stable(self):
        a = self.words[0] * Fraction(1, self.one)
        if rank(a - np.eye(len(a), dtype=int)) < len(a):
            return False
        radius = max(abs(np.linalg.eigvals(self.quantized[0])))
        assert abs(radius - 1) > 1e-6
        return radius < 1

    def verdicts(self, limit):
        """Of the error, stability, controllability and observability."""
        assert self.fits()
        a, b, c, _ = (part * Fraction(1) for part in self.words)
        powers = [np.linalg.matrix_power(self.words[0], k) for k in range(len(a))]
        controllable = rank(np.hstack([x @ b for x in powers])) == len(a)
        observable = rank(np.vstack([c @ x for x in powers])) == len(a)
        proved = self.proved()
        error = (
            "holds"
            if proved is not None and proved <= limit
            else "violated"
            if self.reached() > limit
            else "open"
        )
        return [error, *("holds" if x else "violated" for x in (self.is_stable(), controllable, observable))]
