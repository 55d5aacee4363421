import itertools
import os
import shutil
import signal
import time
from dataclasses import replace

import pytest

import bmc
from benchmarks.cluster import dask_cluster, kill_tree
from bmc.batch import run
from bmc.processes.executor import executor
from bmc.processes.workers import Failure
from tests.product.samples import CASES, EXAMPLES


def square(number, budget):
    if number == 13:
        os.kill(os.getpid(), signal.SIGKILL)
    if number < 0:
        raise bmc.InputError("negative")
    time.sleep(0.05 * (number % 3 == 0))
    return number * number


def check_the_contract(pool):
    values = list(itertools.islice(pool.map(square, itertools.count()), 20))
    assert isinstance(values[13], Failure) and "crashed" in values[13].reason
    assert values[:13] + values[14:] == [n * n for n in range(20) if n != 13]
    answers = pool.map(square, [3, -1])
    assert next(answers) == 9
    with pytest.raises(bmc.InputError, match="negative"):
        next(answers)


@pytest.mark.parametrize("jobs", [1, 3])
def test_local_values_come_in_order_and_a_crash_is_one_failure(jobs):
    with executor(jobs) as pool:
        check_the_contract(pool)


def timeless(entries):
    return [replace(e, seconds=0) if isinstance(e, bmc.Result) else str(e) for e in entries]


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Named relative to a folder that no Dask worker is in, with a bad file among them."""
    (folder := tmp_path / "models").mkdir()
    monkeypatch.chdir(folder)
    for k in range(12):
        shutil.copy(EXAMPLES / ("controller.m", "controller_fails.m")[k % 2], f"{k}.m")
    (folder / "3.m").write_text("A = [1 2")
    return [f"{k}.m" for k in range(12)]


def test_a_batch_gives_the_same_report_for_any_number_of_jobs(files):
    one, three = (bmc.check(files[:5], jobs=jobs) for jobs in (1, 3))
    assert timeless(one.entries) == timeless(three.entries)
    assert {result.model for result in one.results} == {"0.m", "1.m", "2.m", "4.m"}
    assert one.status is bmc.Status.BAD_INPUT


def test_the_properties_of_one_model_keep_their_order_over_several_jobs(files):
    assert timeless(bmc.check("1.m", jobs=3).entries) == timeless(bmc.check("1.m").entries)


def test_a_cluster_agrees_with_local_processes_though_a_worker_is_killed(files, tmp_path):
    local = bmc.check(files, jobs=1)
    models, options = CASES["stochastic"]
    with dask_cluster(tmp_path) as (address, workers):
        with executor(cluster=address) as pool:
            assert pool.slots == 2
            check_the_contract(pool)
        sampled = bmc.check(models, **options, cluster=address)
        assert timeless(sampled.entries) == timeless(bmc.check(models, **options).entries)
        entries = run.entries(files, "check", bmc.Options(cluster=address))
        first = next(entries)
        kill_tree(workers[0])
        assert timeless([first, *entries]) == timeless(local.entries)
