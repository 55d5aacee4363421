"""The initial states. An `init ... endinit` block is solved by halving ranges in interval arithmetic."""

from collections.abc import Sequence
from dataclasses import replace

from bmc.stochastic.language.modules import Declared
from bmc.stochastic.language.scope import Scope
from bmc.stochastic.language.syntax import Node, subnodes
from bmc.stochastic.semantics import expression as ex
from bmc.stochastic.semantics.expression import Sort
from bmc.stochastic.semantics.model import InitialStates

_MAX_WORK = 1_000_000


def initial_states(
    declared: Sequence[Declared], block: Node | None, scope: Scope
) -> tuple[tuple[int, ...], InitialStates | None]:
    """The first one, and all of them unless it is surely the only one."""
    if block is None:
        return tuple(each.initial for each in declared), None
    for each in declared:
        if each.has_init:
            raise each.place.error(
                f"{each.variable.name} has an initial value, but there is an init block too"
            )
    place, condition = scope.place(block), block.children[1]
    whole = scope.expression(condition, "bool")
    ranges = [(each.variable.low, each.variable.high) for each in declared]
    # The usual block is a list of equations, which need no search.
    for part in whole.args if whole.op == "and" else (whole,):
        if (flag := part.args[0] if part.op == "not" else part).op == "variable":
            ranges[flag.value] = (int(flag is part),) * 2
        elif part.op == "=" and part.args[0].op == "variable" and part.args[1].is_constant:
            low, high = ranges[part.args[0].value]
            ranges[part.args[0].value] = (int(max(low, min(high, part.args[1].value))),) * 2
    found: list[tuple[int, ...]] = []
    boxes = [ranges]
    for _ in range(_MAX_WORK // (len(declared) + _size(condition))):
        if not boxes:
            if not found:
                raise place.error("no state satisfies this init block")
            return found[0], None
        box = boxes.pop()
        if not _possible(condition, box, scope):
            continue
        index = next((index for index, (low, high) in enumerate(box) if low < high), None)
        if index is None:
            found.append(tuple(low for low, _ in box))
            if len(found) > 1:
                break
            continue
        low, high = box[index]
        middle = (low + high) // 2
        boxes += [[*box[:index], half, *box[index + 1 :]] for half in ((middle + 1, high), (low, middle))]
    if not found:
        raise place.error("cannot find a state that satisfies this block: give each variable an `init`")
    return found[0], InitialStates(whole, ranges)


def _size(node: Node) -> int:
    return 1 + sum([_size(child) for child in subnodes(node)])


def _possible(condition: Node, box: Sequence[tuple[int, int]], scope: Scope) -> bool:
    variables = {}
    for (name, variable), (low, high) in zip(scope.names.variables.items(), box, strict=True):
        if low == high:
            variables[name] = ex.constant(bool(low) if variable.sort is Sort.BOOL else low)
        else:
            variables[name] = replace(variable, low=low, high=high)
    narrowed = replace(scope, names=replace(scope.names, variables=variables, expanded={}))
    return bool(narrowed.expression(condition, "bool").high)
