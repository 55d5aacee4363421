import psutil
import pytest

from bmc import InputError, InternalError, Report, Scope, Status, Verdict, runner
from bmc.processes import workers
from tests.product.scripted import request


def run(text, **options):
    share = runner.Share(request(text, **options))
    return Report([entry for _, entry in runner.run(share, lambda text: None)])


def verdicts(report):
    return [result.verdict.value for result in report.results]


def test_a_deaf_attempt_is_killed_and_the_next_task_runs():
    report = run("a hang\nb prove", timeout=1)
    assert verdicts(report) == ["unknown", "holds"]
    assert report.results[0].summary == "out of time after 1 s"
    assert report.status is Status.UNKNOWN


def test_what_was_learnt_outlives_the_timeout():
    (result,) = run("a learn", timeout=1, bound=7).results
    assert (result.verdict, result.scope, result.bound) == (Verdict.HOLDS, Scope.BOUNDED, 7)
    assert "out of time" in result.notes[0]


@pytest.mark.parametrize(
    "attempts", ["hang refute@0.05", "poll refute", "bounded refute@500", "crash refute@500"]
)
def test_a_later_attempt_can_decide(attempts):
    assert verdicts(run(f"a {attempts}\nb prove")) == ["violated", "holds"]


def test_an_attempt_that_stops_when_asked_keeps_its_process():
    first, _, last = run("a prove\nb poll refute\nc prove").results
    assert first.values["pid"] == last.values["pid"]


@pytest.mark.parametrize("behaviour", ["bounded", "learn"])
def test_with_no_bound_a_bounded_pass_is_unknown(behaviour):
    report = run(f"a {behaviour}", timeout=1)
    assert report.status is Status.UNKNOWN and report.results[0].bound == 7
    assert "clear up to 7" in report.results[0].summary


def test_a_pass_that_ends_short_of_its_bound_is_unknown():
    (result,) = run("a bounded", bound=9).results
    assert result.verdict is Verdict.UNKNOWN and "clear up to 7, but not up to 9" in result.summary


@pytest.mark.parametrize(
    "attempts", ["poll%1 poll%0.5 refute%0.2", "hang%1 refute%0.2", "crash%1 refute%0.01"]
)
def test_an_attempt_with_a_small_share_can_decide(attempts):
    assert verdicts(run(f"a {attempts}\nb prove%1 prove%1", timeout=6)) == ["violated", "holds"]


def test_only_a_confirmed_proof_is_certified():
    report = run("a sound\nb hard\nc slow\nd prove", timeout=2)
    assert verdicts(report) == ["holds"] * 4
    assert [result.certified for result in report.results] == [True, False, False, False]
    assert repr(report).count("[not certified]") == 3


def test_a_crash_is_unknown_with_its_reason():
    report = run("a crash\nb refute")
    assert verdicts(report) == ["unknown", "violated"]
    assert "crashed" in report.results[0].summary


def test_running_out_of_memory_is_unknown_with_its_reason():
    report = run("a grow\nb prove", memory=800)
    assert verdicts(report) == ["unknown", "holds"]
    assert "out of memory" in report.results[0].summary


@pytest.mark.parametrize("behaviour", ["bogus", "learn-bogus", "bug", "forged"])
def test_our_own_fault_is_never_shown_as_a_violation(behaviour):
    report = run(f"a {behaviour}\nb prove")
    assert verdicts(report) == ["unknown", "holds"]
    assert isinstance(report.problems[0].error, InternalError)
    assert report.status is Status.OUR_FAULT


def test_bad_input_ends_the_model_and_outranks_a_violation():
    report = run("a refute\nb bad\nc prove")
    assert verdicts(report) == ["violated"]
    assert isinstance(report.problems[0].error, InputError)
    assert str(report.problems[0]) == "m.script:3:4: no good"
    assert report.status is Status.BAD_INPUT


def test_a_fault_of_the_model_is_reported_only_when_found():
    assert [result.property for result in run("a prove\nfault1 prove\nfault2 refute").results] == [
        "a",
        "fault2",
    ]


def test_no_process_is_left():
    workers.stop_idle()
    before = set(psutil.Process().children(recursive=True))
    run("a hang refute")
    workers.stop_idle()
    assert set(psutil.Process().children(recursive=True)) <= before
