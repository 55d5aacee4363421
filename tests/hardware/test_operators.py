"""BTOR2's operators against z3's own."""

from itertools import product

import pytest
import z3

from bmc.hardware import check
from encoders.hardware.simulate import run
from tests.hardware.designs import checked, model_of


def overflow(operation, signed):
    def overflows(a, b):
        low = -(1 << a.size() - 1) if signed else 0
        value = operation(z3.BV2Int(a, signed), z3.BV2Int(b, signed))
        return z3.Or(value < low, value >= low + (1 << a.size()))

    return overflows


REFERENCE = {
    "not": lambda a: ~a,
    "inc": lambda a: a + 1,
    "dec": lambda a: a - 1,
    "neg": lambda a: -a,
    "redand": z3.BVRedAnd,
    "redor": z3.BVRedOr,
    "redxor": lambda a: sum(z3.Extract(k, k, a) for k in range(a.size())),
    "eq": lambda a, b: a == b,
    "neq": lambda a, b: a != b,
    "sgt": lambda a, b: a > b,
    "sgte": lambda a, b: a >= b,
    "slt": lambda a, b: a < b,
    "slte": lambda a, b: a <= b,
    "ugt": z3.UGT,
    "ugte": z3.UGE,
    "ult": z3.ULT,
    "ulte": z3.ULE,
    "and": lambda a, b: a & b,
    "nand": lambda a, b: ~(a & b),
    "or": lambda a, b: a | b,
    "nor": lambda a, b: ~(a | b),
    "xor": lambda a, b: a ^ b,
    "xnor": lambda a, b: ~(a ^ b),
    "rol": z3.RotateLeft,
    "ror": z3.RotateRight,
    "sll": lambda a, b: a << b,
    "sra": lambda a, b: a >> b,
    "srl": z3.LShR,
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "sdiv": lambda a, b: a / b,
    "udiv": z3.UDiv,
    "smod": lambda a, b: a % b,
    "srem": z3.SRem,
    "urem": z3.URem,
    "saddo": overflow(lambda a, b: a + b, True),
    "uaddo": overflow(lambda a, b: a + b, False),
    "ssubo": overflow(lambda a, b: a - b, True),
    "usubo": overflow(lambda a, b: a - b, False),
    "smulo": overflow(lambda a, b: a * b, True),
    "umulo": overflow(lambda a, b: a * b, False),
    "sdivo": lambda a, b: z3.Not(z3.BVSDivNoOverflow(a, b)),
    "udivo": lambda a, b: z3.BoolVal(False),
    "concat": lambda a, b: z3.Concat(a, b),
    "iff": lambda a, b: a == b,
    "implies": lambda a, b: ~a | b,
    "sext 2": lambda a: z3.SignExt(2, a),
    "uext 2": lambda a: z3.ZeroExt(2, a),
    "slice 2 1": lambda a: z3.Extract(2, 1, a),
}


def widths_of(op):
    return [1] if op in ("iff", "implies") else [3] if op.startswith("slice") else [1, 3]


@pytest.mark.parametrize(("op", "width"), [(op, width) for op in REFERENCE for width in widths_of(op)])
def test_an_operator_is_z3s_in_simulation_and_in_both_encodings(op, width, monkeypatch):
    meaning, (keyword, *indices) = REFERENCE[op], op.split()
    arity = meaning.__code__.co_argcount
    table = {}
    for args in product(range(1 << width), repeat=arity):
        value = z3.simplify(meaning(*(z3.BitVecVal(arg, width) for arg in args)))
        size, table[args] = (1, int(bool(value))) if z3.is_bool(value) else (value.size(), value.as_long())
    lines = ["1 sort bitvec 1", f"2 sort bitvec {width}", f"3 sort bitvec {size}", "4 input 2", "5 input 2"]
    lines += [" ".join(["6", keyword, "3", *["4", "5"][:arity], *indices]), "7 zero 1"]
    wrong = 7
    for args, value in table.items():
        n = wrong + 1
        lines += [f"{n} constd 2 {args[0]}", f"{n + 1} constd 2 {args[-1]}", f"{n + 2} constd 3 {value}"]
        lines += [f"{n + 3} eq 1 4 {n}", f"{n + 4} eq 1 5 {n + 1}", f"{n + 5} neq 1 6 {n + 2}"]
        lines += [f"{n + 6} and 1 {n + 3} {n + 4}", f"{n + 7} ite 1 {n + 6} {n + 5} {wrong}"]
        wrong = n + 7
    model = model_of("m.btor2", "\n".join([*lines, f"{wrong + 1} bad {wrong}"]))
    design = model.design
    steps = run(design, [dict(zip(design.inputs, args, strict=False)) for args in table])
    assert [values[design.inputs[1] + 1] for values in steps] == list(table.values())
    assert checked(model)[0].is_proof()
    monkeypatch.setattr(check, "_MOST_GATES", 0)
    assert checked(model)[0].is_proof()
