"""The library inside users' own programs."""

import re
import subprocess
import sys

import pytest

from tests.product.samples import EXAMPLES, ROOT

SPAWNED = "from bmc.processes.workers import Worker\nWorker.acquire.__func__.__defaults__ = (False,)\n"


def run_script(text, folder):
    (folder / "examples").symlink_to(EXAMPLES)
    (folder / "script.py").write_text(text)
    return subprocess.run(
        [sys.executable, "script.py"], cwd=folder, capture_output=True, text=True, timeout=250
    )


def test_a_pool_can_follow_a_check(tmp_path):
    done = run_script(
        """
import multiprocessing, bmc

def status(_):
    return int(bmc.check("examples/smv/crossing.smv").status)

first = status(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(first, pool.map(status, range(3)), status(0))
""",
        tmp_path,
    )
    assert (done.stdout, done.stderr) == ("1 [1, 1, 1] 1\n", "")


def test_a_worker_has_one_blas_thread_and_the_caller_keeps_its_own(tmp_path, monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    script = """
import numpy, threadpoolctl
from bmc.processes.workers import run_alone

def threads(*_):
    return {library["num_threads"] for library in threadpoolctl.threadpool_info()}

def with_scipy(*_):
    import scipy.linalg
    return threads()

threadpoolctl.threadpool_limits(2)
print(run_alone(with_scipy, None), threads())
"""
    done = run_script(script, tmp_path)
    assert (done.stdout, done.stderr) == ("{1} {2}\n", "")


PAGES = [page for page in sorted((ROOT / "docs").glob("*.md")) if "```python\nimport" in page.read_text()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manuals_snippets_run_where_processes_are_spawned(page, tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    done = run_script(SPAWNED + "print('begun')\n" + "\n".join(blocks), tmp_path)
    assert (done.returncode, done.stderr) == (0, "") and done.stdout.count("begun") == 1


def test_a_class_of_the_users_script_reaches_a_spawned_worker(tmp_path):
    script = """
from bmc.processes.workers import run_alone

class Queue:
    size = 7

print(run_alone(lambda queue, budget: queue.size, Queue()))
"""
    assert run_script(SPAWNED + script, tmp_path).stdout == "7\n"


def test_ctrl_c_during_the_imports_is_status_130(tmp_path):
    script = """
import os, runpy, signal, sys

def interrupt(event, args):
    if event == "import" and args[0] == "typer":
        os.kill(os.getpid(), signal.SIGINT)

sys.addaudithook(interrupt)
runpy.run_module("bmc", run_name="__main__")
"""
    done = run_script(script, tmp_path)
    assert (done.returncode, done.stderr) == (130, "")
