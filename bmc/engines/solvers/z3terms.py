"""pySMT terms of any environment as z3 expressions, built through z3's C interface.

z3's Python operators check and coerce their arguments, which costs ten times the call itself.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import pysmt.operators as op
import z3

from encoders.transition.system import Term

Expr: TypeAlias = Any
"""A z3 `ExprRef` of z3's main context."""

_FIXED_ARITY = {
    op.NOT: z3.Z3_mk_not,
    op.IMPLIES: z3.Z3_mk_implies,
    op.IFF: z3.Z3_mk_eq,
    op.EQUALS: z3.Z3_mk_eq,
    op.ITE: z3.Z3_mk_ite,
    op.LE: z3.Z3_mk_le,
    op.LT: z3.Z3_mk_lt,
    op.DIV: z3.Z3_mk_div,
    op.POW: z3.Z3_mk_power,
    op.TOREAL: z3.Z3_mk_int2real,
    op.ARRAY_SELECT: z3.Z3_mk_select,
    op.ARRAY_STORE: z3.Z3_mk_store,
    op.BV_NOT: z3.Z3_mk_bvnot,
    op.BV_AND: z3.Z3_mk_bvand,
    op.BV_OR: z3.Z3_mk_bvor,
    op.BV_XOR: z3.Z3_mk_bvxor,
    op.BV_CONCAT: z3.Z3_mk_concat,
    op.BV_ULT: z3.Z3_mk_bvult,
    op.BV_ULE: z3.Z3_mk_bvule,
    op.BV_SLT: z3.Z3_mk_bvslt,
    op.BV_SLE: z3.Z3_mk_bvsle,
    op.BV_NEG: z3.Z3_mk_bvneg,
    op.BV_ADD: z3.Z3_mk_bvadd,
    op.BV_SUB: z3.Z3_mk_bvsub,
    op.BV_MUL: z3.Z3_mk_bvmul,
    op.BV_UDIV: z3.Z3_mk_bvudiv,
    op.BV_UREM: z3.Z3_mk_bvurem,
    op.BV_SDIV: z3.Z3_mk_bvsdiv,
    op.BV_SREM: z3.Z3_mk_bvsrem,
    op.BV_LSHL: z3.Z3_mk_bvshl,
    op.BV_LSHR: z3.Z3_mk_bvlshr,
    op.BV_ASHR: z3.Z3_mk_bvashr,
}
_ANY_ARITY = {
    op.AND: z3.Z3_mk_and,
    op.OR: z3.Z3_mk_or,
    op.PLUS: z3.Z3_mk_add,
    op.MINUS: z3.Z3_mk_sub,
    op.TIMES: z3.Z3_mk_mul,
}
_CLASSES = {
    z3.Z3_BOOL_SORT: z3.BoolRef,
    z3.Z3_INT_SORT: z3.ArithRef,
    z3.Z3_REAL_SORT: z3.ArithRef,
    z3.Z3_BV_SORT: z3.BitVecRef,
    z3.Z3_ARRAY_SORT: z3.ArrayRef,
}


def _array(exprs: Sequence[Expr]) -> Any:
    """The expressions as a C array for z3. The caller keeps them alive."""
    return (z3.Ast * len(exprs))(*[expr.ast for expr in exprs])


class Substitution:
    """`z3.substitute` for formulas, with the lists prepared once."""

    def __init__(self, old: Sequence[Expr], new: Sequence[Expr]) -> None:
        self._alive = (old, new)
        self._lists = (len(old), _array(old), _array(new))

    def __call__(self, formula: Expr) -> Expr:
        return z3.BoolRef(z3.Z3_substitute(formula.ctx_ref(), formula.ast, *self._lists), formula.ctx)


class Converter:
    """Remembers what it has converted, so shared terms stay shared. Depth costs no stack.

    A symbol becomes the z3 constant of its name. Division of integers is SMT-LIB's `div`.
    """

    def __init__(self, rename: Callable[[str], str] = str) -> None:
        self._rename = rename
        self._context = z3.main_ctx()
        self._done: dict[Term, Expr] = {}

    def __call__(self, term: Term) -> Expr:
        done, stack = self._done, [term]
        while stack:
            top = stack[-1]
            if top in done:
                stack.pop()
            elif waiting := [arg for arg in top.args() if arg not in done]:
                stack.extend(waiting)
            else:
                done[stack.pop()] = self._build(top, [done[arg] for arg in top.args()])
        return _typed(done[term])

    def _build(self, term: Term, args: list[Expr]) -> Expr:
        kind, context = term.node_type(), self._context.ref()
        if kind in _FIXED_ARITY:
            ast = _FIXED_ARITY[kind](context, *[arg.ast for arg in args])
        elif kind in _ANY_ARITY:
            ast = _ANY_ARITY[kind](context, len(args), _array(args))
        else:
            return self._special(term, list(map(_typed, args)))
        return z3.ExprRef(ast, self._context)

    def _special(self, term: Term, args: list[Expr]) -> Expr:
        match term.node_type():
            case op.SYMBOL:
                return z3.Const(self._rename(term.symbol_name()), _sort(term.symbol_type()))
            case op.BOOL_CONSTANT:
                return z3.BoolVal(term.constant_value())
            case op.INT_CONSTANT:
                return z3.IntVal(int(term.constant_value()))
            case op.REAL_CONSTANT:
                return z3.RealVal(str(term.constant_value()))
            case op.BV_CONSTANT:
                return z3.BitVecVal(int(term.constant_value()), term.bv_width())
            case op.BV_EXTRACT:
                return z3.Extract(term.bv_extract_end(), term.bv_extract_start(), args[0])
            case op.BV_ZEXT:
                return z3.ZeroExt(term.bv_extend_step(), args[0])
            case op.BV_SEXT:
                return z3.SignExt(term.bv_extend_step(), args[0])
            case op.BV_ROL | op.BV_ROR:
                rotate = z3.Z3_mk_rotate_left if term.is_bv_rol() else z3.Z3_mk_rotate_right
                return z3.ExprRef(rotate(self._context.ref(), term.bv_rotation_step(), args[0].ast))
            case op.ARRAY_VALUE if len(args) == 1:
                return z3.K(_sort(term.array_value_index_type()), args[0])
            case op.BV_COMP:
                return z3.If(args[0] == args[1], z3.BitVecVal(1, 1), z3.BitVecVal(0, 1))
            case op.BV_TONATURAL:
                return z3.BV2Int(args[0])
            case op.FORALL | op.EXISTS:
                quantify = z3.ForAll if term.is_forall() else z3.Exists
                return quantify([self(symbol) for symbol in term.quantifier_vars()], args[0])
        raise NotImplementedError(f"no z3 form for pySMT's {op.op_to_str(term.node_type())}")


def _typed(expr: Expr) -> Expr:
    """The expression as the subclass of `ExprRef` that has its sort's operators."""
    if type(expr) is not z3.ExprRef:
        return expr
    context = expr.ctx_ref()
    return _CLASSES[z3.Z3_get_sort_kind(context, z3.Z3_get_sort(context, expr.ast))](expr.ast, expr.ctx)


def _sort(kind: Any) -> Any:
    if kind.is_array_type():
        return z3.ArraySort(_sort(kind.index_type), _sort(kind.elem_type))
    if kind.is_bv_type():
        return z3.BitVecSort(kind.width)
    return z3.BoolSort() if kind.is_bool_type() else z3.IntSort() if kind.is_int_type() else z3.RealSort()
