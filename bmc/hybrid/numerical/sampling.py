"""Random points that satisfy a formula, by a random walk from a few known ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bmc.hybrid.numerical.floats import Point, function_of, margin_of, root_of, shortened
from encoders.hybrid.logic.formulas import atoms, conjuncts, gap, names
from encoders.hybrid.logic.syntax import Compare, Formula


def walk(
    formula: Formula, seeds: Sequence[Point], count: int, chance: np.random.Generator, steps: int = 30
) -> dict[str, Any]:
    """An array of `count` values for each name of the seeds, which satisfy the formula themselves.

    Each step moves some values of every point, by anything from a thousandth to several times their size, and
    is undone where it leaves the formula. An equation is kept by solving it for one of its names.
    """
    picked = np.arange(count) % len(seeds)
    points = {name: np.array([seed[name] for seed in seeds], dtype=float)[picked] for name in seeds[0]}
    margin, solved = margin_of(formula), _dependents(formula)
    share = min(1.0, 2.5 / max(1, len(points) - len(solved)))
    for _ in range(steps):
        size = 10 ** chance.uniform(-3, 0.5, count)
        moved = {}
        for name, values in points.items():
            change = chance.normal(size=count) * size * (1 + np.minimum(abs(values), 30))
            moved[name] = np.where(chance.random(count) < share, shortened(values + change, 4), values)
        for atom, name in solved:
            moved[name] = root_of(function_of(gap(atom)), moved, name)
        inside = margin(moved) > 0
        points = {name: np.where(inside, moved[name], values) for name, values in points.items()}
    return points


def _dependents(formula: Formula) -> list[tuple[Compare, str]]:
    """For each equation a name that no earlier one mentions, if there is one: by choice, one of its sides."""
    equations = [atom for atom in atoms(formula) if atom.relation == "=" and atom in conjuncts(formula)]
    found, fixed = [], set[str]()
    while equations:
        equations.remove(atom := min(equations, key=lambda atom: len(names(atom) - fixed)))
        sides = [getattr(side, "name", "") for side in (atom.left, atom.right)]
        if free := sorted(names(atom) - fixed, key=lambda name: (name not in sides, name)):
            found.append((atom, free[0]))
        fixed |= names(atom)
    return found
