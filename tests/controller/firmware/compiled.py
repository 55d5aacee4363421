"""Read and decide C text in this process."""

import shutil

import pytest

from bmc.controller.firmware import certify, check, gather, read, replay
from bmc.controller.firmware.options import FirmwareOptions
from bmc.engines.budget import Budget
from bmc.source import Inputs, Source

HEADERS = "".join(f"#include <{name}.h>\n" for name in ("assert", "math", "stdbool", "stdint", "string"))
needs_gcc = pytest.mark.skipif(shutil.which("gcc") is None, reason="gcc is not installed")


def compiled(text, name="program.c", **options):
    """The headers come first, so the text starts at line 6."""
    chosen = FirmwareOptions(**options)
    return gather.gather(Inputs((Source.of(name, HEADERS + text),)), chosen), chosen


def model_of(text, name="program.c", **options):
    inputs, chosen = compiled(text, name, **options)
    return read.read(inputs, chosen), chosen


def decided(model, options):
    """The first result, replayed and certified."""
    result = check.plan(model, options).tasks[0].attempts[0].run(Budget(600))
    if result.has_evidence():
        assert replay.replay(model, options, result, False).reproduced
    if result.certificate:
        assert certify.certify(model, options, result, Budget()).reproduced
    return result


def result_of(text, name="program.c", **options):
    return decided(*model_of(text, name, **options))
