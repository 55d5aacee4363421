"""Controllers with limits, and questions about all time: whole commands, and the width of the brackets."""

import random
import statistics
import tempfile
from fractions import Fraction
from pathlib import Path

from benchmarks.measure import bmc, print_table

FIRST_SEED = 5000
"""The methods were developed on lower seeds."""
DESIGNS = 12
SCHEMES = ("clamp", "conditional", "back-calculation")


def loop(seed, order):
    """A PI, or beyond first order a PID, with a limited drive. It is tuned roughly by lambda tuning."""
    rng = random.Random(seed)
    gain, slow = rng.uniform(1.3, 3), rng.uniform(0.5, 2)
    lags = [slow * rng.uniform(*shares) for shares in ((1, 1), (0.25, 0.6), (0.08, 0.25))][:order]
    ts = slow / rng.choice([10, 20, 40])
    den = "1"
    for lag in lags:
        den = f"conv({den}, [{lag:.4f} 1])"
    closed = sum(lags[2:]) + ts + slow * rng.uniform(0.25, 0.7)
    kp, ti, td = slow / gain / closed, slow * rng.uniform(0.5, 1), sum(lags[1:2])
    gains = f"{kp * (1 + td / ti):.4f}, {kp / ti:.4f}, {kp * td:.4f}, {max(td / 5, ts):.4f}"
    return f"""Ts = {ts:.4f}; plant = c2d(tf({gain:.3f}, {den}), Ts); controller = pid({gains}, Ts);
output_limit = [-1 1]; anti_windup = '{SCHEMES[seed % 3]}';
int_bits = 7; frac_bits = {rng.choice([13, 17, 25])};
"""


def values(result):
    return [abs(float(Fraction(result["values"].get(name, "1e300")))) for name in ("reached", "proved")]


def loops(folder):
    """With a limit on each side of the bracket; then every default property, with the limit above it."""

    def limited(limit, *words):
        return bmc("check", path, "--set", f"response_limit=[-{limit} {limit}]", *words)

    for order in (1, 2, 3):
        ratios, alone, whole, decided = [], [], [], 0
        for seed in range(FIRST_SEED, FIRST_SEED + DESIGNS):
            (path := folder / "loop.m").write_text(loop(seed, order))
            reached, proved = values(bmc("check", path, "--property", "response").results[0])
            ratios.append(reached / proved)
            above = min(1.1 * proved, 2 * reached)
            for limit, verdict in ((0.9 * reached, "violated"), (above, "holds")):
                alone.append(run := limited(limit, "--property", "response"))
                decided += run.results[0]["verdict"] == verdict
            whole.append(limited(above))
        seconds = ([run.cpu for run in runs] for runs in (alone, whole))
        yield (
            order,
            statistics.median(ratios),
            min(ratios),
            f"{decided} of {len(alone)}",
            *(summary(each) for each in seconds for summary in (statistics.median, max)),
            round(max(run.megabytes for run in alone + whole)),
        )


def filters(folder):
    """With a limit on each side of the bracket."""
    for order in (2, 4, 8):
        rng, seconds, ratios, decided = random.Random(FIRST_SEED + order), [], [], 0
        for _ in range(4):
            design = rng.choice([f"butter({order}, ", f"cheby1({order}, 1, "])
            design += f"{10 ** rng.uniform(-1.5, -0.4):.3f})"
            (path := folder / "filter.m").write_text(
                f"[z, p, k] = {design}; sos = zp2sos(z, p, k); int_bits = 4; frac_bits = 28;"
                f" realization = '{rng.choice(['DFI', 'TDFII'])}';"
                f" accumulator = '{rng.choice(['wide', 'guarded'])}';"
            )
            reached, proved = values(bmc("check", path).results[0])
            ratios.append(reached / proved)
            for limit, verdict in ((0.9 * reached, "violated"), (1.1 * proved, "holds")):
                seconds.append((run := bmc("check", path, "--limit", limit)).cpu)
                decided += run.results[0]["verdict"] == verdict
        yield (
            order,
            statistics.median(ratios),
            f"{decided} of {len(seconds)}",
            statistics.median(seconds),
            max(seconds),
        )


def main():
    with tempfile.TemporaryDirectory() as name:
        columns = ["reached/proved, median (target: 0.85)", "least", "decided"]
        costs = ["CPU s, median", "most"]
        title = f"{DESIGNS} loops with a limited drive for each order of plant (target: 3 s, 500 MB)"
        print_table(title, ["order", *columns, *costs, "all defaults", "most", "MB"], loops(Path(name)))
        title = "Filters for all time, with the limit outside the bracket (target: 2 s)"
        print_table(title, ["order", "reached/proved, median", "decided", *costs], filters(Path(name)))


if __name__ == "__main__":
    main()
