"""The ideal system of a design with limits, in doubles: a guide for searches.

An exact run of it needs more digits at every sample, so its time grows at least with its length squared.
"""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from bmc.controller.analysis.response import Floats
from bmc.controller.search.batch import as_float
from bmc.controller.semantics.record import record
from encoders.controller.datapath import Constant, Datapath, Literal, Node, Operation, Sum, Term
from encoders.controller.formats import FLOAT64, TRUTH, Exact
from encoders.controller.simulate import Stimulus


class RoughIdeal:
    def __init__(self, datapath: Datapath) -> None:
        ideal = self._ideal = datapath.ideal
        self._doubles = replace(
            ideal,
            inputs=tuple(replace(entry, type=FLOAT64) for entry in ideal.inputs),
            delays=tuple(replace(d, type=FLOAT64, initial=_double(d.initial)) for d in ideal.delays),
            nodes=tuple(map(_in_doubles, ideal.nodes)),
        )

    @staticmethod
    def suits(datapath: Datapath) -> bool:
        """Whether a guide is needed and possible: the graph is not linear, and does no arithmetic on bits."""
        return not datapath.is_linear and not any(
            node.structural or (isinstance(node, Operation) and node.type != TRUTH) for node in datapath.nodes
        )

    def signals(self, inputs: Stimulus, names: Sequence[str]) -> Floats:
        """By name and sample, in the units that the datapath's signals hold."""
        types = self._ideal.types
        reals = np.array(inputs, float) * [float(entry.type.step) for entry in self._ideal.inputs]
        columns = record(self._doubles, reals.tolist(), None, names, (), 0).columns
        steps = np.array([float(types[name].step) for name in names])
        values = np.nan_to_num(np.array([columns[name].values for name in names], float))
        held: Floats = values.clip(-1e100, 1e100) / steps[:, None]
        return held


def _in_doubles(node: Node) -> Node:
    if not isinstance(node.type, Exact):
        return node
    if isinstance(node, Sum):
        return Sum(node.name, FLOAT64, tuple(Term(_double(t.coefficient), t.operand) for t in node.terms))
    if isinstance(node, Literal):
        return replace(node, type=FLOAT64, constant=_double(node.constant))
    return replace(node, type=FLOAT64)


def _double(constant: Constant) -> Constant:
    return Constant.of(Fraction(as_float(constant.ideal)))
