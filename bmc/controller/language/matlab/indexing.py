"""Reading and writing parts of a value: `x(2, :)`, `c{1}`, `s.field`."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import product

from bmc.controller.language.matlab.values import (
    EMPTY,
    ZERO,
    Cell,
    Matrix,
    ScriptError,
    Unsupported,
    Value,
    as_matrix,
    check_size,
    describe,
    scalar,
    whole,
)


def extent(value: Value, place: int, count: int) -> int:
    """What `end` means as index number `place` of `count`."""
    matrix = _numbered(value) if isinstance(value, Cell) else as_matrix(value)
    return len(matrix.data) if count == 1 else (*matrix.shape, 1)[min(place, 2)]


def select(matrix: Matrix, indices: Sequence[Value]) -> Matrix:
    if len(indices) == 1:
        places = _places(indices[0], len(matrix.data), within=True)
        height, width = _shape_of_selection(matrix, indices[0], len(places))
    else:
        rows, columns = _rows_and_columns(matrix, indices, within=True)
        height, width = len(rows), len(columns)
        places = [j * matrix.height + i for j in columns for i in rows]
    return Matrix(height, width, tuple(matrix.data[k] for k in places), matrix.logical)


def store(matrix: Matrix, indices: Sequence[Value], new: Matrix) -> Matrix:
    """The matrix with those elements replaced, grown with zeros where an index lies beyond it."""
    if new.shape == (0, 0):
        return replace(_delete(matrix, indices), logical=matrix.logical)
    if matrix.logical and any(x not in (0, 1) for x in new.data):
        raise Unsupported(
            "a mask is given a value other than 0 or 1, which MATLAB and Octave treat differently"
        )
    if len(indices) == 1:
        places = _places(indices[0], len(matrix.data))
        matrix = _lengthened(matrix, max(places, default=-1) + 1)
        fits, room = len(places) == len(new.data), f"{len(places)} elements"
    else:
        rows, columns = _rows_and_columns(matrix if matrix.shape != (0, 0) else _room(indices, new), indices)
        matrix = _grown(matrix, max(rows, default=-1) + 1, max(columns, default=-1) + 1)
        places = [j * matrix.height + i for j in columns for i in rows]
        shape = len(rows), len(columns)
        fits = shape == new.shape or (1 in shape and shape == new.shape[::-1])
        room = f"{shape[0]}x{shape[1]} elements"
    if not fits and len(new.data) != 1:
        raise ScriptError(f"{describe(new)} does not fit into {room}")
    data = list(matrix.data)
    for place, x in zip(places, new.data if fits else new.data * len(places), strict=True):
        data[place] = x
    return Matrix(matrix.height, matrix.width, tuple(data), matrix.logical, matrix.analog, peak=matrix.peak)


def select_cells(cell: Cell, indices: Sequence[Value]) -> Cell:
    return _arranged(cell.items, select(_numbered(cell), indices))


def store_cell(cell: Cell, indices: Sequence[Value], item: Value) -> Cell:
    items = (*cell.items, item)
    return _arranged(items, store(_numbered(cell), indices, scalar(len(items))))


def _numbered(cell: Cell) -> Matrix:
    """Cell arrays are indexed as matrices are, so a matrix of their items' numbers stands in."""
    return Matrix(*cell.shape, tuple(map(Fraction, range(1, len(cell.items) + 1))))


def _arranged(items: Sequence[Value], numbers: Matrix) -> Cell:
    return Cell(tuple(items[whole(k) - 1] if k else EMPTY for k in numbers.data), max(1, numbers.height))


def _places(index: Value, length: int, within: bool = False) -> Sequence[int]:
    if index == ":":
        return range(length)
    matrix = as_matrix(index)
    places = (
        [k for k, x in enumerate(matrix.data) if x] if matrix.logical else [whole(x) - 1 for x in matrix.data]
    )
    if places and min(places) < 0:
        raise ScriptError(f"indices count from 1, but this one is {min(places) + 1}")
    if places and within and max(places) >= length:
        raise ScriptError(f"index {max(places) + 1} is beyond the size {length}")
    return places


def _rows_and_columns(
    matrix: Matrix, indices: Sequence[Value], within: bool = False
) -> tuple[Sequence[int], Sequence[int]]:
    if len(indices) != 2:
        raise Unsupported(f"a matrix takes one index or two, not {len(indices)}")
    rows, columns = _places(indices[0], matrix.height, within), _places(indices[1], matrix.width, within)
    check_size(len(rows), len(columns))
    return rows, columns


def _shape_of_selection(matrix: Matrix, index: Value, count: int) -> tuple[int, int]:
    if not isinstance(index, Matrix):
        return count, 1
    if 1 in matrix.shape and len(matrix.data) != 1 and 1 in index.shape:
        return (1, count) if matrix.height == 1 else (count, 1)
    if index.logical:
        return (1, count) if index.height == 1 else (count, 1)
    return index.shape


def _room(indices: Sequence[Value], new: Matrix) -> Matrix:
    """What `:` spans in a matrix that does not exist yet."""
    return new if all(index == ":" for index in indices) or 1 not in new.shape else _square(len(new.data))


def _square(n: int) -> Matrix:
    return Matrix(n, n, ())


def _lengthened(matrix: Matrix, length: int) -> Matrix:
    if length <= len(matrix.data):
        return matrix
    if min(matrix.shape) > 1:
        raise ScriptError(f"index {length} is beyond {describe(matrix)}")
    return _grown(matrix, length, 1) if matrix.height > 1 else _grown(matrix, 1, length)


def _grown(matrix: Matrix, height: int, width: int) -> Matrix:
    height, width = max(height, matrix.height), max(width, matrix.width)
    check_size(height, width)
    data = matrix.data
    if height > matrix.height:
        data = tuple(x for entries in matrix.columns for x in entries + (ZERO,) * (height - matrix.height))
    return replace(matrix, height=height, width=width, data=data + (ZERO,) * (height * width - len(data)))


def _delete(matrix: Matrix, indices: Sequence[Value]) -> Matrix:
    if len(indices) == 1:
        gone = set(_places(indices[0], len(matrix.data), within=True))
        kept = tuple(x for k, x in enumerate(matrix.data) if k not in gone)
        if not gone:
            return matrix
        return Matrix(len(kept), 1, kept) if matrix.width == 1 else Matrix(1, len(kept), kept)
    rows, columns = (set(places) for places in _rows_and_columns(matrix, indices, within=True))
    if len(rows) == matrix.height and indices[1] != ":":
        rows = set()
    elif len(columns) == matrix.width:
        columns = set()
    else:
        raise ScriptError("only whole rows or columns can be deleted")
    places = product(range(matrix.width), range(matrix.height))
    kept = tuple(
        x for (j, i), x in zip(places, matrix.data, strict=True) if i not in rows and j not in columns
    )
    return Matrix(matrix.height - len(rows), matrix.width - len(columns), kept)
