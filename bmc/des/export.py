"""The Kripke structure as an SMV model, and each property as a HyperLTL formula over it."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from bmc.des.findings import TooLarge
from bmc.des.limits import body_of, kripke_of
from bmc.des.options import DesOptions
from bmc.des.selection import selected
from bmc.engines.budget import Budget
from bmc.errors import InputError
from encoders.des.automata import Plant
from encoders.des.kripke import Kripke, Node
from encoders.des.properties import PROPERTIES, Atom, Body
from encoders.temporal.formula import Op

_HEADER = """\
-- An automaton with one observation a step, for HyperLTL formulas.
-- A step is a run that shows one symbol, with the unobservable events before and after it.
-- A trace may pause to mark an instant: `observed` is then tau, and the next step only returns.
MODULE main"""
_QUANTIFIERS = {"A": "Forall", "E": "Exists"}
_TRACES = "ABCD"
_INFIX = {Op.OR: "|", Op.UNTIL: "U"}


def export(plant: Plant, options: DesOptions) -> dict[str, str]:
    """The plant as SMV, with a `.hq` file for one property or a `.NAME.hq` file for each of several."""
    names = selected(options)
    try:
        bodies = {name: body_of(PROPERTIES[name], options.steps) for name in names}
        kripke = kripke_of(plant, Budget())
    except TooLarge as error:
        raise InputError(f"cannot be exported: {error}") from None
    formulas = {
        f".{name}.hq" if len(names) > 1 else ".hq": _hq(PROPERTIES[name].prefix, body)
        for name, body in bodies.items()
    }
    return {".smv": "\n".join(_smv(kripke)) + "\n", **formulas}


def _smv(kripke: Kripke) -> Iterator[str]:
    used = sorted({node.state for node in kripke.steps})
    states = dict(zip(used, _identifiers("s_", [kripke.states[x] for x in used]), strict=True))
    symbols = ["nothing", *_identifiers("e_", kripke.symbols[1:])]
    has_faults = any(node.faulty for node in kripke.steps)

    def at(node: Node, form: str = "{}") -> str:
        faulty = f" & {'' if node.faulty else '!'}{form.format('faulty')}" if has_faults else ""
        return f"{form.format('state')} = {states[node.state]}{faulty}"

    def among(nodes: Sequence[Node]) -> str:
        return _any(map(at, nodes))

    yield _HEADER
    yield from ("VAR", "  pause : boolean;", _enumeration("seen", symbols))
    yield from ["  faulty : boolean;"] if has_faults else []
    yield _enumeration("state", states.values())
    yield from ("DEFINE", "  observed := case pause : tau; TRUE : seen; esac;")
    yield from [] if has_faults else ["  faulty := FALSE;"]
    yield from (f"  {signal} := {among(nodes)};" for signal, nodes in kripke.labels.items())
    yield from ("CONSTANTS tau;", "INIT", f"  !pause & seen = nothing & ({among(kripke.initial)})")
    yield from ("TRANS", "  case", "    pause | next(pause) :")
    kept = ("seen", "faulty", "state") if has_faults else ("seen", "state")
    yield f"      next(pause) = !pause & {' & '.join(f'next({name}) = {name}' for name in kept)};"
    for node, steps in kripke.steps.items():
        ways = (f"next(seen) = {symbols[symbol]} & {at(to, 'next({})')}" for symbol, to in steps)
        yield f"    {at(node)} :\n      {_any(ways)};"
    yield from ("    TRUE : FALSE;", "  esac")


def _any(terms: Iterable[str]) -> str:
    return "\n      | ".join(terms) or "FALSE"


def _enumeration(variable: str, values: Iterable[str]) -> str:
    text = f"  {variable} : {{{', '.join(values)}}};"
    return textwrap.fill(text, 100, subsequent_indent="    ", break_long_words=False)


def _identifiers(prefix: str, names: Sequence[str]) -> list[str]:
    """The names as SMV identifiers: other characters become `_`, and clashes get a number."""
    plain = [prefix + re.sub(r"\W", "_", name, flags=re.ASCII) for name in names]
    owner: dict[str, int] = {word: k for k, word in enumerate(plain) if word == prefix + names[k]}
    for k, word in enumerate(plain):
        while owner.setdefault(word, k) != k:
            word += f"_{k}"
        plain[k] = word
    return plain


def _hq(prefix: str, body: Body) -> str:
    quantifiers = (
        f"{_QUANTIFIERS[letter]} {trace} ." for letter, trace in zip(prefix, _TRACES, strict=False)
    )
    return f"{' '.join(quantifiers)}\n{_formula(body)}\n"


def _formula(body: Body) -> str:
    """The formula in HyperQB's syntax, bracketed so that no reader's precedence matters."""
    if body.atom is not None:
        return _atom(body.atom)
    first, last = body.args[0], body.args[-1]
    if body.op is Op.OR and first.op is Op.NOT:
        return f"({_formula(first.args[0])} -> {_formula(last)})"
    if body.op is Op.AND:
        return f"({' & '.join(map(_formula, _conjuncts(body)))})"
    if body.op in _INFIX and first.op is not Op.TRUE:
        return f"({_formula(first)} {_INFIX[body.op]} {_formula(last)})"
    operator = {Op.NOT: "~", Op.NEXT: "X ", Op.UNTIL: "F ", Op.RELEASE: "G "}[body.op]
    return f"({operator}{_formula(last)})"


def _conjuncts(body: Body) -> list[Body]:
    return [part for arg in body.args for part in _conjuncts(arg)] if body.op is Op.AND else [body]


def _atom(atom: Atom) -> str:
    own = f"{atom.signal}[{_TRACES[atom.trace - 1]}]"
    return own if atom.other is None else f"({own} = {atom.signal}[{_TRACES[atom.other - 1]}])"
