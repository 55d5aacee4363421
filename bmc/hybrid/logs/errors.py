"""Seeking the errors of readings on many steps at once: `modelplex.error_search`, with arrays."""

from collections.abc import Callable, Mapping

import numpy as np

from bmc.hybrid.logs.arrays import Array, Estimate, approximate, estimate
from bmc.hybrid.modelplex.error_search import FIRST_ROOM, LEAST_ROOM, ROUNDS
from encoders.hybrid.logic.terms import names_in
from encoders.hybrid.modelplex.conditions import Condition, Group
from encoders.hybrid.modelplex.tolerance import Branch

_SWEEPS = 3
_EDGE = 2.0**-5


def fitting(branch: Branch, column: Callable[[str], Estimate], steps: Array) -> Array:
    """Those of the steps for which errors are found that surely pass the branch's check."""
    used = set().union(*(names_in(aim.term) for aim in branch.aims)).difference(branch.unknowns)
    readings = {name: column(name) for name in used}
    near = {name: reading.at(steps) for name, reading in readings.items()}
    errors = _projected(branch, {name: reading.value for name, reading in near.items()}, len(steps))
    near |= {name: Estimate.exact(row, 1.0) for name, row in zip(branch.unknowns, errors, strict=True)}
    passed = np.broadcast_to(_surely(branch.check, near), len(steps))
    found, steps = [steps[passed]], steps[~passed]
    errors, room = np.zeros((len(branch.unknowns), len(steps))), np.full(len(steps), FIRST_ROOM)
    for _ in range(ROUNDS + 1 if len(steps) else 0):
        known = {name: Estimate.nearest(reading.at(steps).value) for name, reading in readings.items()}
        known |= {name: Estimate.exact(row) for name, row in zip(branch.unknowns, errors, strict=True)}
        passed = np.broadcast_to(_surely(branch.check, known), len(steps))
        found.append(steps[passed])
        if not len(left := np.flatnonzero(~passed & (room >= LEAST_ROOM))) or not branch.unknowns:
            break
        steps, errors, room = steps[left], errors[:, left], room[left]
        moved, solved = _linear_step(
            branch, {name: known[name].at(left).value for name in used}, errors, room
        )
        errors, room = np.where(solved, moved, errors), np.where(solved, room, room / 16)
    return np.concatenate(found)


def _projected(branch: Branch, readings: Mapping[str, Array], count: int) -> Array:
    """A first guess that is far cheaper than the simplex method, and serves most steps: the errors are
    moved onto each linearised aim in turn (Kaczmarz's method)."""
    errors = np.zeros((len(branch.unknowns), count))
    known = {**readings, **dict.fromkeys(branch.unknowns, np.float64(0))}
    lines = []
    for aim in sorted(branch.aims, key=lambda aim: aim.width is not None):
        value, slopes = approximate(aim.term, known, branch.unknowns)
        scale = sum(map(np.abs, slopes.values()))
        if aim.width is not None or np.any(value < scale):
            width = np.inf if aim.width is None else float(aim.width)
            room = FIRST_ROOM * np.minimum(scale, width / 2)
            rows = [(errors[branch.unknowns.index(name)], slope) for name, slope in slopes.items()]
            lines.append(
                (room - value, width - room - value, rows, 1 / sum(s * s for _, s in rows) if rows else 0)
            )
    for _ in range(_SWEEPS):
        for low, high, rows, inverse in lines:
            reached = sum(row * slope for row, slope in rows)
            need = (np.minimum(np.maximum(reached, low), high) - reached) * inverse
            for row, slope in rows:
                row += need * slope
        np.fmin(np.fmax(errors, _EDGE - 1, out=errors), 1 - _EDGE, out=errors)
    return errors


def _surely(part: Group | Condition, known: Mapping[str, Estimate]) -> Array:
    if isinstance(part, Condition):
        return estimate(part.gap, known.__getitem__).is_positive()
    truth: Array = np.bool_(part.every)
    for inner in part.parts:
        truth = truth & _surely(inner, known) if part.every else truth | _surely(inner, known)
    return truth


def _linear_step(
    branch: Branch, readings: Mapping[str, Array], at: Array, room: Array
) -> tuple[Array, Array]:
    count, steps = at.shape
    known = {**readings, **dict(zip(branch.unknowns, at, strict=True))}
    table = np.zeros((len(branch.aims), count, steps))
    values, low, high = (np.empty((count + len(branch.aims), steps)) for _ in range(3))
    values[:count], low[:count], high[:count] = at, room - 1, 1 - room
    for i, aim in enumerate(branch.aims):
        value, slopes = approximate(aim.term, known, branch.unknowns)
        for name, slope in slopes.items():
            table[i, branch.unknowns.index(name)] = slope
        scale = np.abs(table[i]).sum(axis=0)
        inverse = np.where(scale > 0, 1 / scale, 0)
        table[i] *= inverse
        values[count + i] = value * inverse
        if aim.width is None:
            low[count + i], high[count + i] = room * (scale > 0), np.maximum(values[count + i], 0) + 4
        else:
            width = float(aim.width) * inverse
            low[count + i] = room * np.minimum(1, width / 2)
            high[count + i] = width - low[count + i]
    return _simplex(table, values, low, high)


def _simplex(table: Array, values: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """The last axis runs over the steps. Values and bounds change places as their variables do."""
    rows, count, size = table.shape
    result, solved = np.zeros((count + rows, size)), np.zeros(size, bool)
    live, labels = np.arange(size), np.repeat(np.arange(count + rows)[:, None], size, axis=1)
    for _ in range(2 * (count + rows) + 1):
        each = np.arange(len(live))
        targets = np.minimum(np.maximum(values[count:], low[count:]), high[count:])
        i = np.abs(targets - values[count:]).argmax(axis=0)
        target, row = targets[i, each], table[i, :, each].T
        need = target - values[count + i, each]
        done = need == 0
        result[labels[:, done], live[done]], solved[live[done]] = values[:, done], True
        gains = np.abs(row * (np.where((row > 0) == (need > 0), high[:count], low[:count]) - values[:count]))
        if not len(going := np.flatnonzero(~done & (gains.sum(axis=0) >= np.abs(need)))):
            break
        table, values, low, high, labels, live, i, target, row, need, gains = (
            part.take(going, axis=-1)
            for part in (table, values, low, high, labels, live, i, target, row, need, gains)
        )
        each, j = np.arange(len(live)), gains.argmax(axis=0)
        pivot, factors = row[j, each], table[:, j, each]
        values[j, each] += need / pivot
        values[count:] += factors * (need / pivot)
        values[count + i, each] = target
        row /= -pivot
        row[j, each], table[:, j, each] = 1 / pivot, 0
        table += factors[:, None] * row
        table[i, :, each] = row.T
        for part in (values, low, high, labels):
            part[j, each], part[count + i, each] = part[count + i, each], part[j, each]
    return result[:count], solved
