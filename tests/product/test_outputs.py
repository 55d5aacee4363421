"""Nothing of the user's is overwritten, and nothing stale is left for CI."""

import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

import bmc
from bmc.output import write_csv
from tests.product.samples import EXAMPLES

TANK, CROSSING = EXAMPLES / "smv/tank.smv", EXAMPLES / "smv/crossing.smv"
TOGGLE = "MODULE main VAR x : boolean; ASSIGN next(x) := !x; LTLSPEC G F x"


@pytest.mark.parametrize(
    ("flag", "name"),
    [
        ("--junit", "p.csl"),
        ("--html", "d.hq"),
        ("--junit", "pom.xml"),
        ("--html", "index.html"),
        ("--plot", "photo.png"),
        ("--vcd", "notes.txt"),
        ("--certificate", "package.json"),
    ],
)
def test_a_report_does_not_replace_a_users_file(flag, name, cli, tmp_path):
    (tmp_path / name).write_text("mine")
    outcome = cli("check", CROSSING, flag, name)
    assert outcome.status == 2 and name in outcome.stderr and outcome.stdout == ""
    assert (tmp_path / name).read_text() == "mine"


def test_reports_of_an_earlier_run_are_replaced(cli, tmp_path):
    (tmp_path / "r.xml").touch()  # As mktemp leaves it.
    words = ["--junit", "r.xml", "--html", "r.html", "--vcd", "r.vcd", "--plot", "r.png"]
    assert [cli("check", CROSSING, *words).status for _ in range(2)] == [1, 1]


def test_a_csv_file_is_bmcs_until_it_is_edited(tmp_path):
    path = tmp_path / "run.csv"
    write_csv(path, ["a"], [["1"]])
    write_csv(path, ["b"], [["2"]])
    assert path.read_text() == "b\n2\n"
    path.write_text("b\n3\n")
    with pytest.raises(bmc.InputError, match="not written by bmc"):
        write_csv(path, ["c"], [])


def test_emit_writes_all_of_its_files_or_none(cli, tmp_path):
    shutil.copy(EXAMPLES / "controller.m", tmp_path)
    (tmp_path / "controller.c").write_text("int mine;")
    assert cli("emit", "controller.m", "--out", ".").status == 2
    assert (tmp_path / "controller.c").read_text() == "int mine;" and not (tmp_path / "controller.h").exists()
    (tmp_path / "controller.c").unlink()
    assert [cli("emit", "controller.m", "--out", ".").status for _ in range(2)] == [0, 0]


def test_one_path_for_two_reports_is_an_error(cli, tmp_path):
    outcome = cli("check", CROSSING, "--junit", "r", "--html", "./r")
    assert outcome.status == 2 and "two reports" in outcome.stderr and not (tmp_path / "r").exists()


@pytest.mark.parametrize("words", [["absent.smv"], ["m.smv", "--bound", "-1"], ["m.smv", "--no-such-flag"]])
def test_a_green_junit_file_does_not_survive_bad_input(words, cli, tmp_path):
    (tmp_path / "m.smv").write_text(TOGGLE)
    assert cli("check", "m.smv", "--junit", "r.xml").status == 0
    assert cli("check", *words, "--junit=r.xml").status == 2
    if "--no-such-flag" in words:
        assert not (tmp_path / "r.xml").exists()
    else:
        assert ElementTree.parse(tmp_path / "r.xml").getroot().get("errors") == "1"


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("words", [[], ["--json"]])
def test_a_full_disk_under_the_output_is_no_traceback(words, tmp_path):
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "bmc", "check", CROSSING, *words]
        done = subprocess.run(command, cwd=tmp_path, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (
        2,
        "error: the output cannot be written: No space left on device\n",
    )
