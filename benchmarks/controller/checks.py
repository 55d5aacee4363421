"""Controllers: whole commands against their targets, the bracket's width, and plain bit-vector unrolling."""

import importlib.util
import random
import statistics
import sys
import tempfile
from fractions import Fraction
from functools import partial
from pathlib import Path

from benchmarks.measure import CORPUS, bmc, measure, print_table
from benchmarks.product_models import dense_matrices

PEER_SECONDS = 60
_BITWUZLA = """
import sys, bitwuzla
parser = bitwuzla.Parser(bitwuzla.TermManager(), bitwuzla.Options())
parser.parse(sys.argv[1])
"""
_Z3 = """
import sys, z3
solver = z3.Solver()
solver.from_file(sys.argv[1])
print(solver.check())
"""
_NUMBER_FORMATS = [
    (
        "8th-order cascade in float32, all time",
        "3 s, 500 MB",
        "[z, p, k] = cheby2(8, 60, 0.12); sos = zp2sos(z, p, k); number_type = 'float32';error_limit = 1e-3;",
    ),
    (
        "the same, fused and transposed, measured",
        "3 s, 500 MB",
        "[z, p, k] = cheby2(8, 60, 0.12); sos = zp2sos(z, p, k); number_type = 'float32'; fused = true;"
        "realization = 'TDFII';",
    ),
    (
        "FIR of 4,096 taps in 24 bits, all time",
        "5 s, 500 MB",
        "h = fir1(4095, 0.23); int_bits = 3; frac_bits = 21; accumulator = 'wide'; error_limit = 1e-3;",
    ),
    (
        "the same in Q15, which overflows",
        "5 s, 500 MB",
        "h = fir1(4095, 0.23); int_bits = 1; frac_bits = 15; accumulator = 'wide'; error_limit = 0.1;",
    ),
    ("the same in float32, measured", "5 s, 500 MB", "h = fir1(4095, 0.23); number_type = 'float32';"),
]


def state_space(folder, states, int_bits, frac_bits, seed=1):
    """A dense, stable controller."""
    text = dense_matrices(states, seed, poles=(0.6, 0.92), input_gain=0.4, output_gain=0.6, digits=".6g")
    path = folder / f"states{states}_{int_bits}_{frac_bits}_{seed}.m"
    path.write_text(f"{text}int_bits = {int_bits}; frac_bits = {frac_bits};\n")
    return path


def fresh_controller(seed, number_type="fixed"):
    """Dense and stable, of 1 to 8 states and 1 or 2 inputs, in 16 to 32 bits or in floats."""
    rng = random.Random(seed)
    states, inputs = rng.choice([1, 2, 2, 3, 4, 6, 8]), rng.choice([1, 1, 1, 2])
    text = dense_matrices(states, seed, poles=(0.4, 0.92), input_gain=0.5, output_gain=0.9, digits=".6g")
    if inputs > 1:
        column = "; ".join(f"{rng.uniform(-0.5, 0.5):.6g}" for _ in range(states))
        text += f"B = [B, [{column}]]; D = [D, {rng.uniform(-0.5, 0.5):.6g}];\n"
    if number_type != "fixed":
        return f"{text}number_type = '{number_type}';\n"
    rounding, accumulator = rng.choice(["nearest"] * 2 + ["floor"]), rng.choice(["guarded"] * 3 + ["wide"])
    modes = f"rounding = '{rounding}'; accumulator = '{accumulator}';"
    return f"{text}int_bits = 6; frac_bits = {rng.choice([10, 10, 18, 26])}; {modes}\n"


def fresh_filter(seed):
    """In float32, of order 2 to 6."""
    rng = random.Random(seed)
    order, cutoff = rng.choice([2, 2, 4, 6]), f"{rng.uniform(0.04, 0.5):.3f}"
    design = rng.choice([f"butter({order}, {cutoff})", f"cheby1({order}, 1, {cutoff})"])
    form = "C" * (order > 2) + rng.choice(["DFI", "DFI", "DFII", "TDFII"])
    return f"[num, den] = {design}; realization = '{form}'; number_type = 'float32';\n"


def bracket(path, bound):
    values = bmc("check", path, "--bound", bound, "--property", "quantization-error").results[0]["values"]
    return float(Fraction(values["reached"])), float(Fraction(values["proved"]))


def row(name, target, run):
    verdicts = sorted({result["verdict"] for result in run.results})
    return name, target, run.cpu, run.wall, run.megabytes, f"{len(run.results)}: {', '.join(verdicts)}"


def commands(folder):
    published = sorted((CORPUS / "controllers" / "published").glob("*.ss"))
    if published:
        names = ["stability", "controllability", "observability", "quantization-error"]
        words = [word for name in names for word in ("--property", name)]
        yield row(
            "300 published checks",
            "10 CPU s",
            bmc("check", *published, *words, "--bound", 2, "--limit", 0.001018),
        )
    for states, bound, target in ((2, 20, "1 s, 300 MB"), (8, 20, "1 s, 300 MB"), (30, 200, "30 s")):
        path = state_space(folder, states, 6, 26)
        reached, proved = bracket(path, bound)
        for side, limit in (("under", 0.9 * reached), ("over", 1.1 * proved)):
            name = f"{states} states, 32 bits, bound {bound}, limit {side} the bracket"
            yield row(name, target, bmc("check", path, "--bound", bound, "--limit", limit))
    (path := folder / "cascade.m").write_text(
        "[num, den] = butter(8, 0.2); realization = 'CTDFII';"
        "int_bits = 4; frac_bits = 20; error_limit = 1e-3;"
    )
    yield row("8th-order cascade, bound 200", "3 s, 500 MB", bmc("check", path, "--bound", 200))
    for name, target, text in _NUMBER_FORMATS:
        (path := folder / "formats.m").write_text(text)
        yield row(name, target, bmc("check", path))
    (path := folder / "filter.m").write_text("[num, den] = cheby1(4, 1, 0.2); error_limit = 1e-3;")
    yield row("`tune`, 4th-order filter", "5 s, 500 MB", bmc("tune", path))


def plain_unrolling(path, limit):
    """The exact formula with every word at its full width, as a bounded model checker would write it."""
    from bmc.controller.options import ControllerOptions
    from bmc.controller.read import read
    from bmc.engines.solvers.smt import smtlib
    from bmc.source import Inputs, Source
    from encoders.controller.domains.integers import BitVectors
    from encoders.controller.queries import error_query

    datapath = read(Inputs((Source.load(path),)), ControllerOptions()).datapath()
    steps = Fraction(repr(limit)) / datapath.arithmetic.signal.step
    query = error_query(datapath, BitVectors(), [19], steps, None, exact=False)
    (script := path.with_suffix(".smt2")).write_text(smtlib(query.assertions))
    return script


def against_unrolling(folder):
    from concurrent.futures import ThreadPoolExecutor

    path = state_space(folder, 2, 4, 12)
    reached, proved = bracket(path, 20)
    programs = [_Z3, _BITWUZLA] if importlib.util.find_spec("bitwuzla") else [_Z3]
    for limit in (1.1 * proved, 0.9 * reached):
        ours = bmc("check", path, "--bound", 20, "--limit", limit, "--property", "quantization-error")
        script = plain_unrolling(path, limit)
        with ThreadPoolExecutor(len(programs)) as pool:
            runs = list(
                pool.map(measure, ([sys.executable, "-c", p, script] for p in programs), [PEER_SECONDS] * 2)
            )
        marks = ["over " * (run.status is None) for run in runs]
        cells = [
            f"{m}{run.wall:.1f}, {m}{run.wall / ours.wall:.0f}x" for m, run in zip(marks, runs, strict=True)
        ]
        yield ours.results[0]["verdict"], ours.wall, *cells, *["not installed"] * (2 - len(cells))


def widths():
    for folder in ("state-space", "filters"):
        paths = sorted((CORPUS / "controllers" / folder).glob("*.m"))
        results = bmc("check", *paths, "--property", "overflow", "--property", "quantization-error").results
        safe = {r["model"] for r in results if r["property"] == "overflow" and r["verdict"] == "holds"}
        values = [
            r["values"] for r in results if r["property"] == "quantization-error" and r["model"] in safe
        ]
        ratios = [float(Fraction(v["reached"]) / Fraction(v["proved"])) for v in values]
        yield folder, len(ratios), statistics.median(ratios), min(ratios)


def fresh_widths(folder):
    """The seeds below 1000 were used in tuning the search."""
    families = {
        "state space, fixed point": fresh_controller,
        "state space, float32": partial(fresh_controller, number_type="float32"),
        "filters, float32": fresh_filter,
    }
    for name, family in families.items():
        paths = [folder / f"fresh{seed}.m" for seed in range(1000, 1025)]
        for seed, path in enumerate(paths, 1000):
            path.write_text(family(seed))
        cells = []
        for bound in ([], ["--bound", 20]):
            results = bmc("check", *paths, *bound, "--property", "quantization-error").results
            values = [result["values"] for result in results]
            ratios = [float(Fraction(v["reached"]) / Fraction(v["proved"])) for v in values]
            cells += [statistics.median(ratios), min(ratios)]
        yield name, *cells


def main():
    with tempfile.TemporaryDirectory() as name:
        columns = ["command", "target", "CPU s", "wall s", "MB", "results"]
        print_table("Controllers: whole commands", columns, commands(Path(name)))
        columns = ["25 random designs", "all time: median", "least", "bound 20: median", "least"]
        print_table("Error reached over error proved", columns, fresh_widths(Path(name)))
        if (CORPUS / "controllers").is_dir():
            columns = ["corpus folder", "files that cannot overflow", "median", "least"]
            print_table("Error reached over error proved, at bound 20", columns, widths())
        else:
            print(f"\nThe published checks and the bracket's width are skipped: no corpus at {CORPUS}.")
        title = (
            f"Against plain bit-vector unrolling: 2 states, 16 bits, bound 20, stopped after {PEER_SECONDS} s"
        )
        print_table(title, ["verdict", "bmc s", "z3 s", "Bitwuzla s"], against_unrolling(Path(name)))


if __name__ == "__main__":
    main()
