"""Bounds on runs that have no input and no beginning, as limit cycles are.

First a box is shrunk by mapping it again and again. If nothing in it can overflow, every such run is the
response to its own roundings, which the envelope bounds.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bmc.controller.analysis.bounds import Analysis
from bmc.controller.analysis.envelope import Box, Envelope
from bmc.controller.analysis.ranges import RangeFinder
from bmc.controller.analysis.response import Response, responses
from bmc.controller.analysis.roundings import rounding_boxes
from encoders.controller.certificate import PartialSum, Ranges
from encoders.controller.datapath import Datapath, Input
from encoders.controller.domains.intervals import span_of

_MOST_ROUNDS = 700


def steady_ranges(datapath: Datapath) -> Ranges | None:
    """None if nothing bounds them: with an unstable plant, with floats, or if the datapath is not linear."""
    if datapath.has_floats or not datapath.is_linear:
        return None
    datapath = replace(
        datapath, inputs=tuple(Input(entry.name, entry.type, 0, 0) for entry in datapath.inputs)
    )
    finder, plant = RangeFinder(datapath), datapath.plant
    sensors = [
        PartialSum(node, 0, len(node.terms)) for node in datapath.fixed_nodes if datapath.is_reading(node)
    ]
    drive = None
    if datapath.has_plant:
        sensed = replace(
            plant, nodes=(*plant.nodes, *(sensor.node for sensor in sensors)), outputs=(plant.nodes[0].name,)
        )
        if (drive := _timeless(responses(sensed, sensors, 1).sums)) is None:
            return None
    whole = {name: span_of(layout) for name, layout in datapath.types.items()}

    def shrunk(ranges: Ranges | None, known: Mapping[tuple[str, int, int], list[float]]) -> Ranges:
        spans, peaks = ranges.spans if ranges else whole, dict(known)
        if drive is not None:
            boxes = [Box(column, *spans[entry.name]) for column, entry in enumerate(plant.inputs)]
            for sensor, peak in zip(sensors, Envelope(drive, boxes, None).peaks, strict=True):
                peaks[sensor.key] = np.minimum(peak, known.get(sensor.key, peak)).tolist()
        return finder.ranges(peaks, {d.name: spans[d.name] for d in datapath.delays if not d.exact})

    def settled(ranges: Ranges, known: Mapping[tuple[str, int, int], list[float]]) -> Ranges:
        for _ in range(_MOST_ROUNDS):
            before, ranges = ranges.spans, shrunk(ranges, known)
            if ranges.spans == before:
                break
        return ranges

    ranges = settled(shrunk(None, {}), {})
    if ranges.possible_overflows or not any(any(span) for span in ranges.spans.values()):
        return ranges
    analysis = Analysis(datapath, 1)
    if (response := _timeless(analysis.responses.sums)) is None:
        return ranges
    boxes = rounding_boxes(datapath, dict.fromkeys(ranges.spans, 0))
    return settled(
        ranges, dict(zip(analysis.rows, Envelope(response, boxes, None).peaks.tolist(), strict=True))
    )


def _timeless(response: Response) -> Response | None:
    """Without the initial state, which a response that dies out has long forgotten."""
    if response.tail is None:
        return None
    kept = np.arange(response.values.shape[2]) < response.values.shape[2] - 1
    return Response(response.values * kept, response.errors * kept, response.tail * kept)
