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
from encoders.controller.certificate import Ranges
from encoders.controller.datapath import Datapath, Input, Kind

_MOST_ROUNDS = 700


def steady_ranges(datapath: Datapath) -> Ranges | None:
    """None if there is a plant that is not stable by itself: nothing then bounds what it does."""
    datapath = replace(
        datapath, inputs=tuple(Input(entry.name, entry.type, 0, 0) for entry in datapath.inputs)
    )
    finder, signal = RangeFinder(datapath), datapath.arithmetic.signal
    stored = [node.name for node in datapath.nodes if node.kind is Kind.STORED]
    sensors = [node for node in datapath.nodes if node.kind is Kind.SAMPLED]
    drive = None
    if datapath.has_plant:
        plant = replace(
            datapath,
            inputs=tuple(Input(name, signal, 0, 0) for name in stored),
            delays=tuple(delay for delay in datapath.delays if delay.exact),
            nodes=tuple(node for node in datapath.nodes if node.kind is Kind.EXACT),
        )
        if (drive := _timeless(responses(plant, [node.terms for node in sensors], 1).sums)) is None:
            return None

    def shrunk(ranges: Ranges | None, known: Mapping[tuple[str, int, int], list[float]]) -> Ranges:
        whole = signal.least, signal.most
        spans = (
            ranges.spans if ranges else dict.fromkeys([*stored, *(d.name for d in datapath.delays)], whole)
        )
        peaks = dict(known)
        if drive is not None:
            boxes = [Box(column, *spans[name]) for column, name in enumerate(stored)]
            for node, peak in zip(sensors, Envelope(drive, boxes, None).peaks, strict=True):
                key = node.name, 0, 1
                peaks[key] = np.minimum(peak, known.get(key, peak)).tolist()
        return finder.ranges(
            peaks, {delay.name: spans[delay.name] for delay in datapath.delays if not delay.exact}
        )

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
