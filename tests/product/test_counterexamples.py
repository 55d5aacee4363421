import json
import random
import subprocess
import sys

import jsonschema
import pytest

import bmc
from bmc.saved import digest
from tests.product.samples import CASES, EXAMPLES, ROOT

SCHEMA = json.loads((ROOT / "bmc/schemas/counterexample.json").read_text())
STORED = sorted((ROOT / "tests/stored").glob("*/*.json"))
CERTIFICATES = sorted((ROOT / "tests/stored/certificates").glob("*/*.json"))


def label(path):
    return f"{path.parent.name}-{path.stem}"


def saved(kind, folder):
    models, options = CASES[kind]
    report = bmc.check(models, **options, out=folder)
    return next(result for result in report.results if result.verdict is bmc.Verdict.VIOLATED)


@pytest.mark.parametrize("kind", CASES)
def test_a_saved_file_fits_the_schema_and_reproduces(kind, tmp_path):
    result = saved(kind, tmp_path)
    with open(result.saved) as stream:
        jsonschema.validate(json.load(stream), SCHEMA)
    found = bmc.replay(result.saved)
    assert found.reproduced and found.status is bmc.Status.VIOLATED
    assert "reproduced: " in found._repr_html_()
    assert [list(trace.steps) for trace in found.result.traces] == [list(t.steps) for t in result.traces]


@pytest.mark.parametrize("path", STORED, ids=label)
def test_files_of_every_release_still_reproduce(path):
    """Never regenerate these: users hold files like them."""
    assert bmc.replay(path).reproduced


@pytest.mark.parametrize("path", CERTIFICATES, ids=label)
def test_certificates_of_every_release_are_still_confirmed(cli, path):
    done = cli("replay", path)
    assert done.status == 0 and "certified" in done.stdout


def test_every_kind_has_a_stored_file():
    assert {path.stem for path in STORED} >= {*CASES, "firmware"}
    assert {path.stem for path in CERTIFICATES} >= {"controller", "firmware", "smv", "hardware", "hybrid"}


def test_replay_needs_no_solver():
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['z3', 'pysmt', 'oxidd', 'llvmlite', 'pysat']))\n"
        "import bmc; print(all(bmc.replay(path).reproduced for path in sys.argv[1:]))"
    )
    done = subprocess.run([sys.executable, "-c", script, *STORED], capture_output=True, text=True)
    assert done.stdout == "True\n", done.stderr


def forged(document, path):
    """With a fitting digest, so that only replay stands in the way."""
    path.write_text(json.dumps(document | {"digest": digest(document)}))
    return path


@pytest.mark.parametrize("path", STORED, ids=label)
def test_any_edit_is_refused_but_a_new_layout_is_not(path, tmp_path):
    document = json.loads(path.read_text())
    (copy := tmp_path / "copy.json").write_text(json.dumps(document, indent=2), "utf-8-sig", newline="\r\n")
    assert bmc.replay(copy).reproduced
    document["result"]["verdict"] = "holds"
    copy.write_text(json.dumps(document))
    with pytest.raises(bmc.InputError, match="changed after it was saved"):
        bmc.replay(copy)


def places(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from places(child)


@pytest.mark.parametrize("path", STORED, ids=label)
def test_a_damaged_file_is_refused_and_never_crashes(path, tmp_path):
    chance, refused = random.Random(0), 0
    for _ in range(25):
        document = json.loads(path.read_text())
        part = chance.choice([document, document["result"]["evidence"], document["options"]]) or document
        node, key = chance.choice(list(places(part)))
        node[key] = chance.choice([None, -1, 10**6, "", "x", "1/0", [], {}, [[]], True])
        try:
            bmc.replay(forged(document, tmp_path / "damaged.json"))
        except bmc.InputError:
            refused += 1
    assert refused


@pytest.mark.parametrize("path", STORED, ids=label)
def test_a_run_cut_short_does_not_reproduce(path, tmp_path):
    document = json.loads(path.read_text())
    for trace in document["result"]["traces"]:
        trace["steps"] = trace["steps"][:1]
    with pytest.raises(bmc.InputError, match=r"does not (reproduce|fit)"):
        bmc.replay(forged(document, tmp_path / "cut.json"))


def test_a_later_format_asks_for_a_later_release(tmp_path):
    (tmp_path / "new.json").write_text(json.dumps(json.loads(STORED[0].read_text()) | {"version": 3}))
    with pytest.raises(bmc.InputError, match="later release"):
        bmc.replay(tmp_path / "new.json")


def test_the_command_line_replays_on_an_edited_model_and_writes_csv(cli, tmp_path):
    path = saved("controller", tmp_path).saved
    text = (EXAMPLES / "controller_fails.m").read_text()
    (tmp_path / "wider.m").write_text(text.replace("frac_bits = 6", "frac_bits = 12"))
    assert cli("replay", path, "--csv", "run.csv").status == 1
    assert (tmp_path / "run.csv").read_text().startswith("step,u1,")
    assert cli("replay", path, "--model", "wider.m").status == 0
    assert cli("replay", path, "--model", EXAMPLES / "tmr.sm").status == 2
