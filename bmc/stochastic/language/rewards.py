"""Reward structures, each as one expression: the rate at which a state earns.

A transition's reward counts in the state that it leaves, weighted by its rate or probability. Every expected
value stays the same, and a sampled reward is then bounded however many transitions a path takes.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

from bmc.errors import suggest
from bmc.source import Place
from bmc.stochastic.language.scope import Scope
from bmc.stochastic.language.syntax import Node
from bmc.stochastic.semantics import expression as ex
from bmc.stochastic.semantics.expression import Expr
from bmc.stochastic.semantics.model import Action, Model, ModelType

_ZERO = ex.constant(0.0)


@dataclass(frozen=True)
class Rewards:
    """The `rewards` blocks of a model. One is read only when a property uses it."""

    blocks: Sequence[Node]
    scope: Scope
    model: Model

    def rate(self, index: Node | None, asking: Scope, place: Place, transitions: bool) -> tuple[Expr, Place]:
        """That of the block that `R{index}` names, and where the block is."""
        block = self._block(index, asking, place)
        earned: list[Expr] = []
        by_label: dict[str | None, list[Expr]] = {}
        for action, guard, value in (item.children for item in block.children[1:]):
            amount = ex.real(self.scope.expression(value, "double"))
            amount = ex.choice(self.scope.expression(guard, "bool"), amount, _ZERO)
            if action is None:
                earned.append(amount)
            elif transitions:
                by_label.setdefault(self._label(action), []).append(amount)
        if by_label:
            earned.append(self._of_transitions({label: _sum(items) for label, items in by_label.items()}))
        return _sum(earned), self.scope.place(block) if any(block.children) else place

    def _block(self, index: Node | None, asking: Scope, place: Place) -> Node:
        if not self.blocks:
            raise place.error("the model has no `rewards` block")
        if index is None:
            return self.blocks[0]
        if (node := index.children[0]).data == "quoted":
            name, names = node.children[0], [block.children[0] or "" for block in self.blocks]
            if names.count(name) > 1:
                raise asking.place(node).error(f"there are several reward structures named {name}")
            if name not in names:
                raise asking.place(node).error(f"there is no reward structure {name}{suggest(name, names)}")
            return self.blocks[names.index(name)]
        if not 1 <= (number := int(asking.constant(node, "int"))) <= len(self.blocks):
            raise asking.place(node).error(f"the reward structures are numbered from 1 to {len(self.blocks)}")
        return self.blocks[number - 1]

    def _label(self, action: Node) -> str | None:
        label: str | None = action.children[1]
        if any(event.label == label for event in self.model.timed):
            raise self.scope.place(action).error(
                "a reward on an action with a general delay is not supported"
            )
        if label is not None and label not in self.scope.names.actions:
            hint = suggest(label, self.scope.names.actions)
            raise self.scope.place(action).error(f"the model has no action {label}{hint}")
        return label

    def _of_transitions(self, amounts: dict[str | None, Expr]) -> Expr:
        weights = [(action.label, _weight(action)) for action in self.model.actions]
        mean = _sum(
            _where_positive(weight, ex.arithmetic("*", weight, amounts[label]))
            for label, weight in weights
            if label in amounts
        )
        if self.model.type is not ModelType.DTMC:
            return mean
        total = _sum(weight for _, weight in weights)
        mean = _where_positive(total, ex.arithmetic("/", mean, total))
        if mean.is_constant or any(amount.low < 0 for amount in amounts.values()):
            return mean
        return replace(mean, low=0, high=max(amount.high for amount in amounts.values()))


def _weight(action: Action) -> Expr:
    sums = (_sum(ex.choice(each.active, each.weight, _ZERO) for each in party) for party in action.parties)
    return reduce(partial(ex.arithmetic, "*"), sums)


def _where_positive(weight: Expr, value: Expr) -> Expr:
    return ex.choice(ex.comparison(">", weight, _ZERO), value, _ZERO)


def _sum(terms: Iterable[Expr]) -> Expr:
    """In pairs, so that the expression stays shallow."""
    parts = list(terms) or [_ZERO]
    while len(parts) > 1:
        pairs = [ex.arithmetic("+", *parts[i : i + 2]) for i in range(0, len(parts) - 1, 2)]
        parts = pairs + parts[2 * len(pairs) :]
    return parts[0]
