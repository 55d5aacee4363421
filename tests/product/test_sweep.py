import pytest

import bmc
from bmc.batch.sweep import points_of
from tests.product.samples import EXAMPLES


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1:3", ["1", "2", "3"]),
        ("0.1:0.1:0.3", ["0.1", "0.2", "0.3"]),
        ("10:-4:1", ["10", "6", "2"]),
        ("1e2:50:200", ["100", "150", "200"]),
        ("0.5,1,2", ["0.5", "1", "2"]),
        ("4, 8", ["4", "8"]),
    ],
)
def test_ranges_and_lists(text, values):
    assert points_of({"k": text, "fixed": "[1:3]"}) == [{"k": value} for value in values]


@pytest.mark.parametrize("text", ["0,5", "1,000,000", "3:1", "1:0:2", "0:1e-9:1"])
def test_an_ambiguous_empty_or_huge_sweep_is_refused(text):
    with pytest.raises(bmc.InputError, match="--set k="):
        points_of({"k": text})


def test_the_largest_safe_gain():
    model = bmc.Source.of("gain.m", "k = 1; num = [k k]; den = 1; int_bits = 3; frac_bits = 5;")
    report = bmc.check(model, properties=["overflow"], settings={"k": "0.5:0.5:3"})
    *points, summary = report.results
    # The output reaches 2 k, and the format ends just short of 4.
    assert [result.verdict.value for result in points] == ["holds"] * 3 + ["violated"] * 3
    assert points[1].model == "gain.m (k=1)" and summary.numbers["largest_safe"] == 1.5
    assert len(summary.tables[0].rows) == 6 and report.status is bmc.Status.VIOLATED


def test_a_swept_probability_is_plotted(cli, tmp_path):
    (tmp_path / "m.sm").write_text("ctmc module m s : [0..1]; [] s=0 -> 1 : (s'=1); endmodule")
    (tmp_path / "p.csl").write_text("const double T; P=? [ F<=T s=1 ]")
    outcome = cli("check", "m.sm", "p.csl", "--set", "T=1:1:3", "--json", "--plot", "p.svg")
    estimates = [float(result["values"]["estimate"]) for result in outcome.results[:-1]]
    assert outcome.status == 0 and estimates == pytest.approx([0.632, 0.865, 0.950], abs=0.02)
    assert "sweep" in (tmp_path / "p.svg").read_text()


def test_a_name_that_the_model_lacks_is_one_error():
    with pytest.raises(bmc.InputError, match="nope"):
        bmc.check(EXAMPLES / "tmr.sm", spec=EXAMPLES / "tmr.csl", settings={"nope": "1:3"})
