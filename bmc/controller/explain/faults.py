"""The result for a run that ends in an overflow."""

from fractions import Fraction

from bmc.controller.explain.charts import overflow_chart, signal_chart
from bmc.controller.explain.numbers import brief, digits_to_part, exact, real
from bmc.controller.explain.runs import recorded
from bmc.controller.semantics.run import Run
from bmc.result import Result, Scope, Verdict
from encoders.controller.datapath import Sum
from encoders.controller.formats import Format

NAME = "overflow"


def overflow_result(run: Run, bound: int, whole: bool) -> Result:
    assert run.first_fault is not None
    k, name = run.first_fault
    node, sample = run.datapath.by_name[name], run.sample(k)
    layout, values = node.type, {"sample": str(k)}
    if isinstance(layout, Format):
        unlimited = sample.overflows[name]
        wanted, stored = real(unlimited, layout), real(sample.values[name], layout)
        if layout.holds(unlimited, unlimited) and isinstance(node, Sum):
            what = f"the accumulator {node.register} overflows while summing {name}"
        else:
            end = Fraction(layout.most if wanted > 0 else layout.least) * layout.step
            shown = brief(wanted, max(6, digits_to_part(wanted, end)))
            what = f"{name} would be {shown}, past the {exact(end)} at which {layout} ends"
        what += f"; {brief(stored)} is stored"
        if name.startswith("adc_") and run.datapath.is_reading(node):
            source = node.operands[0]
            reading = real(sample.values[source], run.datapath.types[source])
            what = f"{source} = {brief(reading)} is beyond the range of the ADC, which saturates"
        values |= {"wanted": exact(wanted), "stored": exact(stored)}
        chart = overflow_chart(run, name, wanted)
    else:
        what = f"{name} passes the range of {layout}, and becomes {sample.values[name]}"
        chart = signal_chart(f"Before the overflow of {name}", run.until(max(0, k - 1)), name)
    record = recorded(run, whole, nodes=[name])
    record["evidence"]["node"] = name
    summary = f"at sample {k}, {what}"
    return Result(NAME, Verdict.VIOLATED, Scope.BOUNDED, summary, bound, values, **record, figures=[chart])
