"""`bmc tune`: the bits that it saves over one format, its time, and whether `bmc check` proves its answer."""

import tempfile
from pathlib import Path

from benchmarks.controller.code import equalizer
from benchmarks.measure import CORPUS, bmc, print_table
from benchmarks.product_models import dense_matrices

_MOTOR = "Ts = 0.01; plant = c2d(tf(3, conv([0.3 1], [0.05 1])), Ts); controller = pid(0.9, 2.5, 0, 0, Ts);"


def state_space(states):
    text = dense_matrices(states, 7, poles=(0.6, 0.95), input_gain=3, output_gain=0.1, digits=".6g")
    return f"{text}error_limit = 1e-3;"


def designs():
    """Each with its options."""
    shipped = CORPUS / "controllers" / "shipped"
    if shipped.is_dir():
        yield "lqg-stage.m", (shipped / "lqg-stage.m").read_text(), []
        yield "order-8-q15.m", (shipped / "order-8-q15.m").read_text(), ["--limit", 0.01]
    yield "4th-order filter", "[num, den] = cheby1(4, 1, 0.2); error_limit = 1e-3;", []
    band = "[z, p, k] = ellip(4, 1, 60, [0.1 0.15]); sos = zp2sos(z, p, k); error_limit = 1e-3;"
    yield "8th-order band-pass", band, []
    yield "the same in floats", f"{band} number_type = 'float32'; error_limit = 1e-5;", []
    yield "8-band equalizer", f"{equalizer(11)} error_limit = 1e-4;", ["--realization", "CDFI"]
    yield "255-tap FIR", "num = fir1(254, 0.2); den = 1; accumulator = 'wide'; error_limit = 1e-3;", []
    yield "8 states", state_space(8), []
    yield "8 states, total bits", state_space(8), ["--objective", "total-bits"]
    yield "30 states", state_space(30), []
    yield "PI around a motor", f"{_MOTOR} error_limit = 1e-3;", []
    clamped = "output_limit = [-1 1]; anti_windup = 'back-calculation'; error_limit = 0.01;"
    yield "the same, clamped", f"{_MOTOR} {clamped}", []


def rows(folder):
    for name, text, options in designs():
        (path := folder / "design.m").write_text(text)
        run = bmc("tune", path, *options, "--timeout", 300)
        (result,) = run.results
        values, verdicts = result["values"], {result["verdict"]}
        for note in (note for note in result["notes"] if note.startswith("Set ")):
            path.write_text(f"{text}\n{note.removeprefix('Set ')}\n")
            limit = options * (options[:1] == ["--limit"])
            names = ["--property", "overflow", "--property", "quantization-error"]
            results = bmc("check", path, *limit, *names, "--timeout", 300).results
            verdicts = {f"{each['verdict']}, {each['scope']}" for each in results}
        single = int(values["int_bits"]) + int(values["frac_bits"]) if "int_bits" in values else "-"
        cells = values.get("bits", "-"), single, values.get("total_bits", "-")
        yield name, *cells, run.cpu, run.megabytes, "; ".join(sorted(verdicts))


def main():
    with tempfile.TemporaryDirectory() as name:
        columns = ["design", "bits", "in one format", "bits in all", "CPU s", "MB", "check of the answer"]
        print_table("bmc tune", columns, rows(Path(name)))


if __name__ == "__main__":
    main()
