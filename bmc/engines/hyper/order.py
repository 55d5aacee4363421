"""A variable order for formulas under which runs of one model stay nearly equal.

In the usual order each trace has a stretch of its own. That suits runs that have little to do with each
other, but a diagram that equates n of their variables then has 2^n nodes.
"""

from collections import defaultdict
from collections.abc import Hashable

from bmc.engines.bdd.ordering.static import arrangements
from encoders.temporal.hyper import HyperFormula


def interleaved(formula: HyperFormula) -> tuple[str, ...]:
    """A variable order that puts each variable beside its copies in the other traces."""
    families: dict[Hashable, list[str]] = defaultdict(list)
    for trace in formula.prefix:
        for place, variable in enumerate(trace.system.variables):
            families[trace.name if trace.model is None else trace.model, place].append(variable.name)
    copies = {name: family for family in families.values() for name in family}
    order = next(arrangements(formula.whole))
    return tuple(dict.fromkeys(copy for name, _ in order for copy in copies[name]))
