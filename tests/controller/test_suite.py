import shutil

import pytest

from bmc.batch.suite import own_folder, read_cases
from bmc.errors import InputError
from tests.controller.suite_oracle import Fixed
from tests.controller.support import load

CASES = read_cases(own_folder())


def test_the_expected_verdicts_are_confirmed_independently():
    systems = {}
    for case in CASES:
        model = load((own_folder() / case.file).read_text(), settings={"word_bits": case.bits})
        system, signal = model.design.system, model.design.arithmetic.signal
        oracle = Fixed((system.a, system.b, system.c, system.d), signal.int_bits, signal.frac_bits)
        assert oracle.verdicts(model.error_limit) == list(case.expected.values()), case
        systems[case.file] = system
    assert set(systems) == {path.name for path in own_folder().glob("*.m")}
    assert (len(systems), len(CASES)) == (25, 75)
    assert {1, 8} <= {system.states for system in systems.values()} <= set(range(1, 9))
    assert sum(system.inputs > 1 for system in systems.values()) >= 5
    for name in CASES[0].expected:
        assert {case.expected[name] for case in CASES} == {"holds", "violated"}


@pytest.mark.parametrize(("verdict", "status"), [("violated", 0), ("holds", 1)])
def test_the_command_fails_on_a_changed_verdict(cli, tmp_path, verdict, status):
    shutil.copy(own_folder() / "cruise_pi.m", tmp_path)
    (tmp_path / "expected.tsv").write_text(f"file\tbits\tstability\ncruise_pi.m\t16\t{verdict}\n")
    outcome = cli("suite", ".")
    assert outcome.status == status
    assert f"counterexamples replayed: 1; verdicts changed: {status}" in outcome.stdout
    assert ("VIOLATED (was holds)" in outcome.stdout) == bool(status)


@pytest.mark.parametrize("text", ["", "file\tbits\tstability\n", "file\tbits\tstability\na.m\t8\tfine\n"])
def test_a_bad_table_is_refused(tmp_path, text):
    (tmp_path / "expected.tsv").write_text(text)
    with pytest.raises(InputError, match=r"expected\.tsv"):
        read_cases(tmp_path)
