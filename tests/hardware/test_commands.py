"""Circuits through the commands, and Verilog through Yosys as the manual shows it."""

import json
import re
import shutil
import subprocess

import pytest

import bmc
from bmc import saved
from tests.product.samples import EXAMPLES, ROOT

TIMER, FIFO = EXAMPLES / "hardware/timer.aag", EXAMPLES / "hardware/fifo.v"
COUNTER = """1 sort bitvec 1
2 sort bitvec 3
3 zero 2
4 state 2 count
5 init 2 4 3
6 input 1 go
7 inc 2 4
8 ite 2 6 7 4
9 next 2 4 8
10 state 2 limit
11 eq 1 4 10
12 redand 1 10
13 constraint 12
14 bad 11 full
15 justice 1 -11 stalls
"""
needs_yosys = pytest.mark.skipif(not shutil.which("yosys"), reason="no yosys")


@pytest.fixture
def counter(tmp_path):
    (path := tmp_path / "counter.btor2").write_text(COUNTER)
    return path


def test_properties_are_chosen_by_name_code_or_number():
    for choice in ({"properties": ["never_rings"]}, {"properties": ["j0"]}, {"index": 1}):
        (result,) = bmc.check(TIMER, **choice).results
        assert (result.property, result.verdict, result.certified) == ("never_rings", "holds", True)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"properties": ["ring"]}, "did you mean rings"),
        ({"index": 2}, "0 to 1"),
        ({"settings": {"n": 1}}, "--set does not apply"),
        ({"engine": "bdd"}, "auto or smt"),
    ],
)
def test_what_does_not_apply_is_refused(options, words):
    with pytest.raises(bmc.InputError, match=words):
        bmc.check(TIMER, **options)


def test_a_design_with_no_property_is_not_a_pass():
    with pytest.raises(bmc.InputError, match="nothing to check"):
        bmc.check(bmc.Source.of("m.btor2", "1 sort bitvec 1\n2 input 1\n3 output 2\n"))


def test_constraints_that_allow_no_run_are_reported():
    for name, text in (
        ("m.aag", "aag 1 0 1 0 0 1 1\n2 1\n1\n2\n"),
        ("m.btor2", COUNTER + "16 constraint -12"),
    ):
        *asked, fault = bmc.check(bmc.Source.of(name, text)).results
        assert {result.verdict for result in asked} == {"holds"}
        assert (fault.property, fault.verdict) == ("consistency", "violated")


def test_witnesses_have_their_standard_forms(counter, tmp_path):
    rings = bmc.check(TIMER, index=0, out=tmp_path).results[0]
    (text,) = bmc.emit(rings.saved).values()
    assert re.fullmatch(r"1\nb0\n00\n1\n1\n1\n[01]\n\.\n", text)
    full, stalls = bmc.check(counter, out=tmp_path).results
    text = bmc.emit(full.saved)["counter-b0.wit"]
    assert text.startswith("sat\nb0\n#0\n1 111 limit#0\n@0\n0 1 go@0\n#1\n1 111 limit#1\n@1\n")
    assert re.search(r"\n@7\n0 [01] go@7\n\.\n$", text)
    assert bmc.emit(stalls.saved) == {"counter-j0.wit": "sat\nj0\n#0\n1 111 limit#0\n@0\n0 0 go@0\n.\n"}


def test_waveforms_have_the_designs_names_and_widths(cli, counter, tmp_path):
    assert cli("check", counter, "--property", "full", "--vcd", "run.vcd").status == 1
    text = (tmp_path / "run.vcd").read_text()
    assert re.findall(r"\$var wire (\d+) \S+ (\w+)", text) == [("1", "go"), ("3", "count"), ("3", "limit")]


@pytest.mark.parametrize(
    ("name", "old", "new", "reproduced", "words"),
    [
        ("full", "go", "go", True, "fails at step 7"),
        ("full", " full", " moved", True, "moved fails at step 7"),
        ("full", "3 zero 2", "3 one 2", True, "fails at step 6"),
        ("full", "7 inc", "7 neg", False, "no bad state"),
        ("full", "constraint 12", "constraint -6", False, "constraint rules it out at step 0"),
        ("full", "bitvec 3", "bitvec 2", None, "does not fit"),
        ("stalls", "2 6 7 4", "2 6 7 7", True, "loop from step 0"),
        ("stalls", "1 -11", "1 11", False, "unmet"),
    ],
)
def test_a_run_is_replayed_on_an_edited_design(name, old, new, reproduced, words, counter, tmp_path):
    (result,) = bmc.check(counter, properties=[name], out=tmp_path).results
    found = bmc.replay(result.saved, bmc.Source.of("edited.btor2", COUNTER.replace(old, new)))
    assert found.reproduced is reproduced and words in found.replay.summary


def resaved(path, change):
    document = json.loads(path.read_text())
    change(document)
    document["digest"] = saved.digest(document)
    path.write_text(json.dumps(document))


def test_a_run_that_was_tampered_with_is_refused(cli, counter, tmp_path):
    path = tmp_path / cli("check", counter, "--index", "0", "--json").results[0]["saved"]
    resaved(path, lambda document: document["result"]["traces"][0]["steps"][3].update(count="4"))
    assert cli("replay", path).status == 2


def test_a_certificate_is_saved_rechecked_and_exported(cli, tmp_path):
    assert cli("check", TIMER, "--property", "never_rings", "--certificate", "proof.json").status == 0
    assert cli("replay", "proof.json").status == 0
    scripts = bmc.export(tmp_path / "proof.json")
    assert len(scripts) == 3
    for text in scripts.values() if shutil.which("cvc5") else ():
        assert (
            subprocess.run(["cvc5", "--lang=smt2"], input=text, text=True, capture_output=True).stdout
            == "unsat\n"
        )
    resaved(
        tmp_path / "proof.json", lambda document: document["results"][0]["certificate"].update(clauses=[])
    )
    outcome = cli("replay", "proof.json")
    assert outcome.status != 0 and "obligation fails" in outcome.stderr


def test_the_exported_query_is_satisfiable_from_the_shortest_run_on(counter):
    import z3

    def answers(bound):
        for text in bmc.export(counter, bound=bound).values():
            (solver := z3.Solver()).from_string(text)
            yield solver.check() == z3.sat

    assert [list(answers(bound)) for bound in (0, 6, 7)] == [[False, True], [False, True], [True, True]]


def manual_script(place):
    scripts = re.findall(r"yosys -q -p '(.*?)'", (ROOT / "docs/hardware.md").read_text(), re.DOTALL)
    return scripts[place].replace("examples/hardware/fifo.v", str(FIFO))


def yosys(script, folder):
    return subprocess.run(
        ["yosys", "-p", script], cwd=folder, capture_output=True, text=True, check=True
    ).stdout


@needs_yosys
@pytest.mark.parametrize("place", [0, 1], ids=["btor2", "aiger"])
def test_verilog_by_the_manuals_scripts(place, tmp_path):
    script = manual_script(place)
    made = tmp_path / script.split()[-1]
    yosys(script.replace("-DBUG", ""), tmp_path)
    assert [result.certified for result in bmc.check(made).results] == [True, True]
    yosys(script, tmp_path)
    failed = [result for result in bmc.check(made, out=tmp_path).results if result.traces]
    assert [[step["count"] for step in result.traces[0].steps] for result in failed] == [list("012345")]
    if made.suffix == ".btor2":
        (name,) = bmc.emit(failed[0].saved, out=tmp_path)
        log = yosys(f"read_verilog -formal -DBUG {FIFO}; prep -top fifo; sim -clock clk -r {name}", tmp_path)
        assert re.search(r"Assert \S*bounded.* failed", log)


@needs_yosys
@pytest.mark.parametrize(("assumption", "verdict"), [("", "violated"), ("assume (start);", "holds")])
def test_liveness_in_verilog(assumption, verdict, tmp_path):
    (tmp_path / "m.v").write_text(
        f"""module fifo(input clk, input start, output reg [1:0] phase);
          initial phase = 0;
          always @(posedge clk) if (phase != 0 || start) phase <= phase + 1;
          always @* begin {assumption} cover (phase == 2); assert property (s_eventually phase == 3); end
        endmodule"""
    )
    yosys(manual_script(1).replace(str(FIFO), "m.v"), tmp_path)
    (result,) = bmc.check(tmp_path / "fifo.aig").results
    assert (result.property, result.verdict) == ("j0", verdict)
