"""Loops over a sparse matrix in which each row needs the rows before it, so that NumPy cannot run them."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bmc.stochastic.exact.enclosure import Numbers, States
from bmc.stochastic.kernel.jit import compiled
from bmc.stochastic.kernel.lanes import Lanes, Value, scalar

_COUNT = Value("i64", "%count")


def sweep(matrix: Any, diagonal: Numbers, right: Numbers, values: Numbers, order: NDArray[np.int32]) -> None:
    """One pass of Gauss-Seidel over `diagonal * values = right + matrix @ values`, in place."""
    arrays = (*_pattern(matrix), matrix.data, diagonal, right, values, order)
    _sweep()(len(order), *(array.ctypes.data for array in arrays))


def spread(matrix: Any, starts: States, through: States) -> NDArray[np.int32]:
    """The starts, and then the states of `through` in the order of a search along the compressed axis."""
    queue, unseen = np.empty(len(starts), np.int32), through & ~starts
    count = int(starts.sum())
    queue[:count] = np.flatnonzero(starts)
    arrays = (*_pattern(matrix), queue, unseen)
    _spread()(count, *(array.ctypes.data for array in arrays))
    return queue[: int((starts | (through & ~unseen)).sum())]


def _pattern(matrix: Any) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    return matrix.indptr.astype(np.int32, copy=False), matrix.indices.astype(np.int32, copy=False)


@cache
def _sweep() -> Any:
    b = Lanes()
    total = b.cell("double")
    with b.count(0, _COUNT) as position:
        row = b.index("%order", position)
        b.store(total, b.load(b.item("double", "%right", row)))
        with b.count(b.index("%rows", row), b.index("%rows", b.op("+", row, 1))) as entry:
            value = b.load(b.item("double", "%values", b.index("%columns", entry)))
            b.store(
                total, b.op("+", b.load(total), b.op("*", b.load(b.item("double", "%data", entry)), value))
            )
        solved = b.op("/", b.load(total), b.load(b.item("double", "%diagonal", row)))
        b.store(b.item("double", "%values", row), solved)
    b.line("ret void")
    arrays = "ptr %rows, ptr %columns, ptr %data, ptr %diagonal, ptr %right, ptr %values, ptr %order"
    return compiled(b.text(f"void @run(i64 %count, {arrays}) nounwind"))


@cache
def _spread() -> Any:
    b = Lanes()
    head, tail = b.cell("i64"), b.cell("i64")
    b.store(head, scalar("i64", 0))
    b.store(tail, _COUNT)
    top = b.label()
    b.return_if(b.compare("=", b.load(head), b.load(tail)), 0)
    row = b.index("%queue", b.load(head))
    b.store(head, b.op("+", b.load(head), 1))
    with b.count(b.index("%rows", row), b.index("%rows", b.op("+", row, 1))) as entry:
        column = b.index("%columns", entry)
        with b.when(b.compare(">", b.load(b.item("i8", "%unseen", column)), 0)):
            b.store(b.item("i8", "%unseen", column), scalar("i8", 0))
            b.store(b.item("i32", "%queue", b.load(tail)), b.cast("trunc", column, "i32"))
            b.store(tail, b.op("+", b.load(tail), 1))
    b.line(f"br label %{top}")
    return compiled(b.text("i64 @run(i64 %count, ptr %rows, ptr %columns, ptr %queue, ptr %unseen) nounwind"))
