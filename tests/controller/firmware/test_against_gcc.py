"""Random programs: the datapath and the interpreter agree with gcc and its sanitizers."""

import os
import subprocess
from dataclasses import replace

import pytest

from bmc.controller.firmware import read
from bmc.controller.firmware.explain.faults import event_of
from bmc.controller.semantics.run import Run
from tests.controller.firmware.compiled import compiled, needs_gcc
from tests.controller.firmware.programs import CHECKS, Program

FIRST, COUNT = (int(os.environ.get(name, default)) for name, default in (("FIRST_SEED", 0), ("SEEDS", 16)))
RUNS, SAMPLES = 4, 8
MAIN = """
#include <sys/wait.h>
#include <unistd.h>
int main(void)
{
    int program, count;
    long long a[64], b[64];
    while (scanf("%d %d", &program, &count) == 2) {
        for (int k = 0; k < count; k++)
            scanf("%lld %lld", &a[k], &b[k]);
        if (!fork()) {
            for (int k = 0; k < count; k++) {
                printf("%lld ", call(program, a[k], b[k]));
                fflush(stdout);
            }
            _Exit(0);
        }
        wait(0);
        puts("");
        fflush(stdout);
    }
}
"""


def native_outputs(programs, stimuli, folder):
    """Of each run, up to its first fault."""
    cases = "".join(f"case {i}: return {each.prefix}step(a, b);\n" for i, each in enumerate(programs))
    text = "".join(each.checked for each in programs)
    call = f"static long long call(int i, long long a, long long b) {{ switch (i) {{ {cases} }} return 0; }}"
    (folder / "all.c").write_text(CHECKS + text + call + MAIN)
    checks = (
        "-fsanitize=signed-integer-overflow,integer-divide-by-zero,shift-exponent,bounds,float-cast-overflow"
    )
    command = ["gcc", "-w", "-ffp-contract=off", checks, "-fsanitize-undefined-trap-on-error", "all.c", "-lm"]
    subprocess.run(command, cwd=folder, check=True)
    runs = [(i, run) for i, runs in enumerate(stimuli) for run in runs]
    fed = "".join(f"{i} {len(run)} {' '.join(f'{a} {b}' for a, b in run)}\n" for i, run in runs)
    done = subprocess.run(["./a.out"], cwd=folder, input=fed, capture_output=True, text=True, check=True)
    return iter([int(word) for word in line.split()] for line in done.stdout.split("\n"))


@needs_gcc
@pytest.mark.parametrize("name", ["all.c", "all.cpp"])
def test_outputs_and_first_faults_are_gccs(name, tmp_path):
    first = FIRST + COUNT * name.endswith("pp")
    programs = [Program(seed, f"p{seed}_") for seed in range(first, first + COUNT)]
    stimuli = [[program.stimulus(SAMPLES) for _ in range(RUNS)] for program in programs]
    native = native_outputs(programs, stimuli, tmp_path)
    inputs, options = compiled("".join(each.text for each in programs), name, target="x86-64")
    faulty = 0
    for program, runs in zip(programs, stimuli, strict=True):
        model = read.read(inputs, replace(options, function=f"{program.prefix}step"))
        for stimulus in runs:
            run = Run(model.datapath, stimulus)
            clean = run.first_fault[0] if run.first_fault else SAMPLES
            assert run.columns(["return"])["return"].values[:clean] == next(native), (program.text, stimulus)
            if run.first_fault:
                faulty += 1
                assert event_of(model, run).site.hazard.category == "overflow"
    assert 0.15 < faulty / (COUNT * RUNS) < 0.85
