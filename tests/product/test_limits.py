"""Every kind of model, and inputs far past the stated limits, under a cap on memory and processor time."""

import resource
import subprocess
import sys

import pytest

from tests.product.samples import CASES

DEEP = 30_000
SETTINGS = "B = 1; C = 1; D = 0; int_bits = 4; frac_bits = 8;"
ENTRY = 'ArchiveEntry "a" ProgramVariables Real x; End. Problem x > 0 -> [x := {};] x > 0 End. End.'
DOUBLING = "".join(f" MODULE m{k} VAR a : m{k + 1}; b : m{k + 1};" for k in range(40))
TOO_MUCH = {
    "nested.m": f"A = {'(' * DEEP}1{')' * DEEP}; {SETTINGS}",
    "matrix.m": "A = zeros(100000);",
    "power.m": "A = 10^(10^9);",
    "exponent.m": f"A = 1e999999999; {SETTINGS}",
    "nested.smv": f"MODULE main VAR x : boolean; LTLSPEC {'X ' * DEEP} x",
    "array.smv": "MODULE main VAR x : array 0..100000000 of boolean;",
    "modules.smv": f"MODULE main VAR a : m0;{DOUBLING} MODULE m40 VAR x : boolean;",
    "inputs.aig": "aig 999999999 999999999 0 1 0\n2\n",
    "word.btor2": "1 sort bitvec 999999999",
    "states.fsm": "99999999999\n\na 0 0\n",
    "nested.gen": f"<Generator>{'<A>' * DEEP}{'</A>' * DEEP}</Generator>",
    "nested.kyx": ENTRY.format(f"{'abs(' * DEEP}x{')' * DEEP}"),
    "power.kyx": ENTRY.format("((((9^60)^60)^60)^60)^60"),
    "nested.sm": f"ctmc module m x : [0..1]; [] x = 0 -> {'1 + (' * DEEP}x{')' * DEEP} : true; endmodule",
}


def capped(script, *words, cwd):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    command = [sys.executable, *script, *words]
    return subprocess.run(command, cwd=cwd, preexec_fn=cap, capture_output=True, text=True)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on the address space")
def test_what_is_past_a_limit_is_refused_with_its_line(tmp_path):
    for name, text in TOO_MUCH.items():
        (tmp_path / name).write_text(text)
    done = capped(["-m", "bmc"], "check", *TOO_MUCH, "--each", cwd=tmp_path)
    assert done.returncode == 2
    assert [line.split(":")[1:3] for line in done.stderr.splitlines()] == [[f" {n}", "1"] for n in TOO_MUCH]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on the address space")
@pytest.mark.parametrize(("kind", "engine"), [*((kind, "auto") for kind in CASES), ("smv", "bdd")])
def test_each_kind_is_checked_under_the_cap(kind, engine, tmp_path):
    models, options = CASES[kind]
    call = f"bmc.check({models!r}, **{options!r}, engine={engine!r}, jobs=1)"
    done = capped(["-c", f"import bmc; from pathlib import PosixPath; print({call}.status)"], cwd=tmp_path)
    assert (done.stdout, done.stderr) == ("1\n", "")
