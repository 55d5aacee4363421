from bmc.controller.options import ControllerOptions
from bmc.controller.properties.algebra import check as algebraic
from bmc.controller.read import read
from bmc.engines.budget import Budget
from bmc.result import Verdict
from bmc.source import Inputs, Source

FORMAT = "\nint_bits = 4; frac_bits = 12;\n"


def load(text, name="model.m", **options):
    source = Source(name, text) if isinstance(text, bytes) else Source.of(name, text)
    return read(Inputs((source,)), ControllerOptions(**options))


def decide(name, model, route=algebraic.decide):
    """As the runner does: every violation is rechecked."""
    datapath = model.datapath()
    algebraic.require(name, model)
    result = route(name, model, datapath, Budget())
    if result.verdict is Verdict.VIOLATED:
        assert algebraic.recheck(model, datapath, result, edited=False).reproduced
    return result


def matrix(rows):
    return f"[{'; '.join(' '.join(map(str, row)) for row in rows)}]"


def matrices(*parts):
    return "".join(f"{name} = {matrix(rows)};\n" for name, rows in zip("ABCD", parts, strict=True))
