"""Sample paths replay, and tampered ones do not."""

import json
from copy import deepcopy
from dataclasses import replace

import pytest

from bmc.errors import InputError
from bmc.result import Verdict
from bmc.stochastic.replay import replay
from tests.stochastic.support import EXAMPLES, PUMP, TMR, sample, study_of

PROPERTY = "P<0.1 [ up U<=120 working=1 ]"


def replayed(result, model=TMR, edited=False):
    return replay(*study_of(model, result.property), result, edited).reproduced


@pytest.fixture(scope="module")
def violation():
    result = sample(TMR, PROPERTY)
    assert result.verdict == "violated" and replayed(result)
    assert [step["working"] for step in result.traces[0].steps] == ["3", "2", "1"]
    return result


@pytest.mark.parametrize(
    "tamper",
    [
        lambda steps, evidence: steps.pop(),
        lambda steps, evidence: steps.pop(0),
        lambda steps, evidence: steps.pop(1),
        lambda steps, evidence: steps[1].update(voter="0"),
        lambda steps, evidence: steps[1].update(event="mend"),
        lambda steps, evidence: steps[1].update(time="nan"),
        lambda steps, evidence: steps[2].update(time="0"),
        lambda steps, evidence: steps[2].update(time="121"),
        lambda steps, evidence: steps[0].pop("voter"),
        lambda steps, evidence: evidence["tests"][0].update(answer=False),
        lambda steps, evidence: evidence["tests"].clear(),
        lambda steps, evidence: evidence["path"].update(operator=1),
    ],
)
def test_tampered_evidence(violation, tamper):
    result = deepcopy(violation)
    tamper(result.traces[0].steps, result.evidence)
    assert replayed(result) is False


def test_a_tampered_verdict(violation):
    assert replayed(replace(violation, verdict=Verdict.HOLDS)) is False
    assert replayed(replace(sample(TMR, "up"), verdict=Verdict.VIOLATED)) is False


def test_an_edited_model(violation):
    assert replayed(violation, TMR.replace("working>0 ->", "working>2 ->"), edited=True) is False
    assert replayed(violation, TMR.replace("1/4", "1/5"), edited=True) is True
    with pytest.raises(InputError, match="same variables"):
        replayed(violation, TMR + "global extra : bool;", edited=True)


def test_repair_after_the_failure_does_not_excuse_it():
    result = sample(PUMP, 'P<0.1 [ F<=365 "broken" ]')
    assert replayed(result, PUMP.replace("endmodule", "[] mode=2 -> 1 : (mode'=0); endmodule"), edited=True)


@pytest.mark.parametrize("time", ["39", "41"])
def test_a_clock_must_fire_within_its_delay(time):
    result = sample(PUMP, "P<0.1 [ F<=50 mode=1 ]")
    result.traces[0].steps[1]["time"] = time
    assert replayed(result, PUMP) is False


def test_a_very_long_path_is_cut_and_says_so():
    result = sample(TMR, "P>=0.5 [ G<=100000 true ]")
    assert "the first" in result.traces[0].note and replayed(result) is None


def test_variables_may_be_named_time_and_event():
    model = "ctmc module m time : [0..1]; event : bool; [] time=0 -> 1 : (time'=1); endmodule"
    assert list(sample(model, "P<0.1 [ F time=1 ]").traces[0].steps[1]) == [
        "(time)",
        "(event)",
        "time",
        "event",
    ]


def test_the_command_line_from_check_to_replay(cli, tmp_path):
    checked = cli("check", EXAMPLES / "tmr.sm", "--property", PROPERTY, "--engine", "sampling", "--json")
    (result,) = checked.results
    assert (checked.status, result["verdict"], result["scope"]) == (1, "violated", "statistical")
    (saved,) = (tmp_path / "bmc-out").glob("*.json")
    assert cli("replay", saved).status == 1
    assert cli("replay", saved, "--set", "failure=0").status == 0
    saved.write_text(json.dumps(json.loads(saved.read_text())).replace('"working": "2"', '"working": "3"'))
    assert cli("replay", saved).status == 2
