"""Textbook families of SMV models, each with one size. They are compared with NuSMV in `nusmv.py`."""

from collections.abc import Iterable


class _Model:
    """One module, written a variable at a time."""

    def __init__(self, inputs: str = "") -> None:
        self._inputs = f"IVAR {inputs}\n" if inputs else ""
        self._lines: list[str] = []

    def var(self, name: str, kind: str, init: object, *cases: str, otherwise: str | None = None) -> None:
        """Each case is `condition : value`. With none true it takes `otherwise`, or keeps its value."""
        start = "" if init is None else f"init({name}) := {init}; "
        arms = "".join(f"{case}; " for case in cases)
        step = f"case {arms}TRUE : {otherwise or name}; esac" if cases else otherwise or name
        self._lines.append(f"VAR {name} : {kind};\nASSIGN {start}next({name}) := {step};")

    def define(self, name: str, value: str) -> None:
        self._lines.append(f"DEFINE {name} := {value};")

    def text(self, *sections: str) -> str:
        return "MODULE main\n" + self._inputs + "\n".join((*self._lines, *sections)) + "\n"


def _all(terms: Iterable[str]) -> str:
    return "(" + (" & ".join(terms) or "TRUE") + ")"


def _any(terms: Iterable[str]) -> str:
    return "(" + (" | ".join(terms) or "FALSE") + ")"


def _select(index: str, name: str, count: int) -> str:
    arms = "".join(f"{index} = {k} : {name}{k}; " for k in range(count - 1))
    return f"case {arms}TRUE : {name}{count - 1}; esac"


def fifo(depth: int) -> str:
    """A circular buffer of 3-bit items, beside a shifting queue that must give the same output."""
    m = _Model("push : boolean; pop : boolean; data : 0..7;")
    m.define("put", f"push & size < {depth}")
    m.define("get", "!push & pop & size > 0")
    m.var("size", f"0..{depth}", 0, "put : size + 1", "get : size - 1")
    m.var("head", f"0..{depth - 1}", 0, f"get : (head + 1) mod {depth}")
    m.var("tail", f"0..{depth - 1}", 0, f"put : (tail + 1) mod {depth}")
    for k in range(depth):
        m.var(f"ring{k}", "0..7", 0, f"put & tail = {k} : data")
    for k in range(depth):
        m.var(f"line{k}", "0..7", 0, f"put & size = {k} : data", f"get : line{min(k + 1, depth - 1)}")
    return m.text(f"INVARSPEC size > 0 -> line0 = {_select('head', 'ring', depth)}")


def buffer(depth: int) -> str:
    """A circular buffer of bytes, one item of which is followed from entry to exit."""
    byte, m = "unsigned word[8]", _Model("push : boolean; pop : boolean; mark : boolean; data : word[8];")
    m.define("put", f"push & size < {depth}")
    m.define("get", "pop & size > 0")
    m.var("size", f"0..{depth}", 0, "put & !get : size + 1", "get & !put : size - 1")
    m.var("head", f"0..{depth - 1}", 0, f"get : (head + 1) mod {depth}")
    m.var("tail", f"0..{depth - 1}", 0, f"put : (tail + 1) mod {depth}")
    for k in range(depth):
        m.var(f"cell{k}", byte, "0ud8_0", f"put & tail = {k} : data")
    m.var("marked", "boolean", "FALSE", "!marked : put & mark", "get & head = place : FALSE")
    m.var("place", f"0..{depth - 1}", 0, "!marked : tail")
    m.var("item", byte, "0ud8_0", "!marked : data")
    return m.text(
        "SPEC AG EF size = 0", f"INVARSPEC marked & head = place -> item = {_select('head', 'cell', depth)}"
    )


def hanoi(discs: int) -> str:
    """The towers of Hanoi, which can always be finished."""
    m = _Model("source : 0..2; target : 0..2;")
    for k in range(discs):
        free = _all(f"disc{j} != source & disc{j} != target" for j in range(k))
        m.var(f"disc{k}", "0..2", 0, f"disc{k} = source & {free} : target")
    return m.text(f"SPEC AG EF {_all(f'disc{k} = 2' for k in range(discs))}")


def bubble_sort(count: int) -> str:
    """Sorts 4-bit numbers, a comparison at a time."""
    m = _Model()
    m.var("at", f"0..{count - 2}", 0, otherwise=f"(at + 1) mod {count - 1}")
    m.var("round", f"0..{count}", 0, f"at = {count - 2} & round < {count} : round + 1")
    for k in range(count):
        down = [f"at = {k} & a{k} > a{k + 1} : a{k + 1}"] if k + 1 < count else []
        up = [f"at = {k - 1} & a{k - 1} > a{k} : a{k - 1}"] if k else []
        m.var(f"a{k}", "0..15", None, *down, *up)
    m.define("sorted", _all(f"a{k} <= a{k + 1}" for k in range(count - 1)))
    return m.text("LTLSPEC F G sorted", f"INVARSPEC round = {count} -> sorted")


def bakery(count: int) -> str:
    """Lamport's bakery with tickets that run out."""
    m, top = _Model(f"turn : 0..{count - 1};"), 2 * count
    m.define("most0", "t0")
    for k in range(1, count):
        m.define(f"most{k}", f"t{k} > most{k - 1} ? t{k} : most{k - 1}")
    most = f"most{count - 1}"
    for k in range(count):
        first = _all(f"(t{j} = 0 | t{k} < t{j})" for j in range(count) if j != k)
        take, leave = f"turn = {k} & pc{k} = idle & {most} < {top}", f"turn = {k} & pc{k} = inside"
        enter = f"turn = {k} & pc{k} = waiting & {first}"
        m.var(
            f"pc{k}",
            "{idle, waiting, inside}",
            "idle",
            f"{take} : waiting",
            f"{enter} : inside",
            f"{leave} : idle",
        )
        m.var(f"t{k}", f"0..{top}", 0, f"{take} : {most} + 1", f"{leave} : 0")
    return m.text("SPEC AG (pc0 = waiting -> EF pc0 = inside)", "INVARSPEC !(pc0 = inside & pc1 = inside)")


def square_root(width: int) -> str:
    """An integer square root by taking away odd numbers."""
    m, word = _Model(), f"unsigned word[{width}]"
    m.var("n", word, None)
    m.define("odd", f"root + root + 0ud{width}_1")
    m.var("rest", word, "n", "rest >= odd : rest - odd")
    m.var("root", word, f"0ud{width}_0", f"rest >= odd : root + 0ud{width}_1")
    return m.text("SPEC AF rest < odd", "INVARSPEC root * root + rest = n")


def jugs(size: int) -> str:
    """Water is poured among three jugs, and can always be poured back."""
    sizes, m = (2 * size, size + 1, size - 1), _Model("source : 0..2; target : 0..2;")
    pairs = [(a, b) for a in range(3) for b in range(3) if a != b]
    for a, b in pairs:
        m.define(f"poured{a}{b}", f"min(jug{a}, {sizes[b]} - jug{b})")
    for k, most in enumerate(sizes):
        cases = [
            f"source = {a} & target = {b} : jug{k} {'-' if k == a else '+'} poured{a}{b}"
            for a, b in pairs
            if k in (a, b)
        ]
        m.var(f"jug{k}", f"0..{most}", 0 if k else most, *cases)
    return m.text(f"SPEC AG EF jug0 = {sizes[0]}", f"INVARSPEC jug0 + jug1 + jug2 = {sizes[0]}")


def accounts(count: int) -> str:
    """Money moves between accounts, under a scheduler that is a variable, and none is lost."""
    m, top = _Model(), 3 * count
    for name in ("payer", "payee"):
        m.var(name, f"0..{count - 1}", None, otherwise=f"0..{count - 1}")
    m.define("pays", f"payer != payee & {_select('payer', 'money', count)} > 0")
    for k in range(count):
        paid = f"pays & payer = {k} & money{k} > 0 : money{k} - 1"
        m.var(f"money{k}", f"0..{top}", 3, paid, f"pays & payee = {k} & money{k} < {top} : money{k} + 1")
    total = " + ".join(f"money{k}" for k in range(count))
    return m.text(f"SPEC AG EF money0 = {top}", f"INVARSPEC {total} = {top}")


def scrambler(width: int) -> str:
    """A self-synchronising scrambler, and the descrambler that undoes it."""
    m = _Model("data : boolean;")
    m.define("line", f"data xor s{width - 1} xor s{width // 3}")
    for name in "sd":
        for k in range(width):
            m.var(f"{name}{k}", "boolean", "FALSE", otherwise=f"{name}{k - 1}" if k else "line")
    m.var("given", "boolean", "FALSE", otherwise="data")
    m.var("received", "boolean", "FALSE", otherwise=f"line xor d{width - 1} xor d{width // 3}")
    return m.text("SPEC AG EF (s0 & !d1)", "INVARSPEC given = received")


def lights_out(side: int) -> str:
    """Each press flips a light and its neighbours, and every board that comes of that can be cleared."""
    m, cells = _Model(f"press : 0..{side**2 - 1};"), [divmod(k, side) for k in range(side**2)]
    for k, (row, column) in enumerate(cells):
        near = (j for j, (r, c) in enumerate(cells) if abs(r - row) + abs(c - column) <= 1)
        m.var(f"on{k}", "boolean", "FALSE", f"{_any(f'press = {j}' for j in near)} : !on{k}")
    return m.text(f"SPEC AG EF {_all(f'!on{k}' for k in range(side**2))}")


def leader_election(count: int) -> str:
    """Chang and Roberts's ring, with links that hold one message."""
    m = _Model(f"turn : 0..{count - 1};")
    for k in range(count):
        own, inbox, after = count - k, f"link{(k - 1) % count}", (k + 1) % count
        m.define(f"sends{k}", f"turn = {k} & !sent{k} & link{k} = 0")
        m.define(f"reads{k}", f"turn = {k} & sent{k} & {inbox} > 0 & ({inbox} <= {own} | link{k} = 0)")
        m.var(f"sent{k}", "boolean", "FALSE", f"sends{k} : TRUE")
        forward = f"reads{k} & {inbox} > {own} : {inbox}"
        m.var(f"link{k}", f"0..{count}", 0, f"sends{k} : {own}", forward, f"reads{after} : 0")
        m.var(f"leader{k}", "boolean", "FALSE", f"reads{k} & {inbox} = {own} : TRUE")
    return m.text("SPEC AG EF leader0", f"INVARSPEC {_all(f'!leader{k}' for k in range(1, count))}")


def stabilising_ring(count: int) -> str:
    """Dijkstra's K-state machines, which come to have one token from any start."""
    m = _Model(f"turn : 0..{count - 1};")
    m.define("token0", f"x0 = x{count - 1}")
    m.var("x0", f"0..{count - 1}", None, f"turn = 0 & token0 : (x0 + 1) mod {count}")
    for k in range(1, count):
        m.define(f"token{k}", f"x{k} != x{k - 1}")
        m.var(f"x{k}", f"0..{count - 1}", None, f"turn = {k} : x{k - 1}")
    tokens = ", ".join(f"token{k}" for k in range(count))
    return m.text(f"TRANS {_select('turn', 'token', count)}", f"SPEC AF AG count({tokens}) = 1")


def arbiter(count: int) -> str:
    """McMillan's synchronous bus arbiter: fixed priorities, and a token that prevents starvation."""
    m = _Model()
    for k in range(count):
        m.var(f"request{k}", "boolean", None, otherwise="{FALSE, TRUE}")
        m.var(f"token{k}", "boolean", "FALSE" if k else "TRUE", otherwise=f"token{(k - 1) % count}")
        m.var(f"waits{k}", "boolean", "FALSE", otherwise=f"request{k} & (waits{k} | token{k})")
        m.define(f"grant{k}", f"grant{k - 1} & !request{k - 1}" if k else "!override")
        m.define(f"ack{k}", f"request{k} & (waits{k} & token{k} | grant{k})")
    m.define("override", _any(f"waits{k} & token{k}" for k in range(count)))
    last = count - 1
    return m.text(
        f"LTLSPEC G (request{last} -> F (ack{last} | !request{last}))", f"INVARSPEC !(ack0 & ack{last})"
    )


def euclid(width: int) -> str:
    """The greatest common divisor by subtraction, which ends."""
    m, word, zero = _Model(), f"unsigned word[{width}]", f"0ud{width}_0"
    m.var("a", word, None, "a > b : a - b")
    m.var("b", word, None, "b > a : b - a")
    return m.text(f"INIT a != {zero} & b != {zero}", "SPEC AF a = b", f"INVARSPEC a != {zero}")


def divider(width: int) -> str:
    """Restoring division, a bit at a time, against the operator."""
    m, word = _Model(), f"unsigned word[{width}]"
    m.var("a", word, None)
    m.var("b", word, None)
    m.var("left", f"0..{width}", width, "left > 0 : left - 1")
    m.define("trial", f"rest :: q[{width - 1}:{width - 1}]")
    m.define("fits", "trial >= extend(b, 1)")
    m.var("q", word, "a", f"left > 0 : q[{width - 2}:0] :: word1(fits)")
    m.var("rest", word, f"0ud{width}_0", f"left > 0 : resize(fits ? trial - extend(b, 1) : trial, {width})")
    return m.text(f"INVARSPEC left = 0 & b != 0ud{width}_0 -> rest < b & q * b + rest = a")


def kanban(cards: int) -> str:
    """Ciardo and Tilgner's Petri net of four production cells."""
    moves = {"enter": (["free0"], ["busy0"]), "leave": (["done3"], ["free3"])}
    moves["fork"] = ["done0", "free1", "free2"], ["free0", "busy1", "busy2"]
    moves["join"] = ["done1", "done2", "free3"], ["free1", "free2", "busy3"]
    for k in range(4):
        moves[f"ok{k}"], moves[f"redo{k}"] = ([f"busy{k}"], [f"done{k}"]), ([f"busy{k}"], [f"back{k}"])
        moves[f"retry{k}"] = [f"back{k}"], [f"busy{k}"]
    m = _Model(f"move : {{{', '.join(moves)}}};")
    for name, (takes, gives) in moves.items():
        room = [*(f"{place} > 0" for place in takes), *(f"{place} < {cards}" for place in gives)]
        m.define(f"fires_{name}", _all([f"move = {name}", *room]))
    for place in (f"{kind}{k}" for k in range(4) for kind in ("free", "busy", "back", "done")):
        less = [f"fires_{name} : {place} - 1" for name, (takes, _) in moves.items() if place in takes]
        more = [f"fires_{name} : {place} + 1" for name, (_, gives) in moves.items() if place in gives]
        m.var(place, f"0..{cards}", cards if place.startswith("free") else 0, *less, *more)
    return m.text(f"SPEC AG EF {_all(f'free{k} = {cards}' for k in range(4))}")


def fischer(count: int) -> str:
    """Fischer's timed mutual exclusion, with clocks that tick together."""
    m = _Model(f"turn : 0..{count};")
    m.define("tick", "turn = 0 & " + _all(f"!(pc{k} = asking & clock{k} >= 2)" for k in range(1, count + 1)))
    writes = []
    for k in range(1, count + 1):
        ask, write = f"turn = {k} & pc{k} = idle & lock = 0", f"turn = {k} & pc{k} = asking"
        test, leave = f"turn = {k} & pc{k} = waiting & clock{k} > 2", f"turn = {k} & pc{k} = inside"
        steps = (
            f"{ask} : asking",
            f"{write} : waiting",
            f"{test} : lock = {k} ? inside : idle",
            f"{leave} : idle",
        )
        m.var(f"pc{k}", "{idle, asking, waiting, inside}", "idle", *steps)
        m.var(f"clock{k}", "0..3", 0, f"{ask} | {write} : 0", f"tick & clock{k} < 3 : clock{k} + 1")
        writes += [f"{write} : {k}", f"{leave} : 0"]
    m.var("lock", f"0..{count}", 0, *writes)
    return m.text("SPEC AG EF pc1 = inside", "INVARSPEC !(pc1 = inside & pc2 = inside)")


def solitaire(columns: int) -> str:
    """Peg solitaire on four rows. Can one peg be left in the corner that began empty?"""
    holes = [(row, column) for row in range(4) for column in range(columns)]
    jumps = [
        [f"p{r + k * down}_{c + k * right}" for k in range(3)]
        for r, c in holes
        for down, right in ((0, 1), (0, -1), (1, 0), (-1, 0))
        if (r + 2 * down, c + 2 * right) in holes
    ]
    m, names = _Model(f"jump : 0..{len(jumps) - 1};"), [f"p{r}_{c}" for r, c in holes]
    for k, (start, over, end) in enumerate(jumps):
        m.define(f"jumps{k}", f"jump = {k} & {start} & {over} & !{end}")
    for name in names:
        moved = _any(f"jumps{k}" for k, jump in enumerate(jumps) if name in jump)
        m.var(name, "boolean", "FALSE" if name == "p0_0" else "TRUE", f"{moved} : !{name}")
    return m.text(f"INVARSPEC !(p0_0 & {_all(f'!{name}' for name in names[1:])})")


def snooping(count: int) -> str:
    """MESI caches on one bus, with a 2-bit value."""
    m = _Model(f"who : 0..{count - 1}; act : {{load, store, evict}}; data : 0..3;")
    dirty = [f"state{k} = modified" for k in range(count)]
    m.define(
        "current", "case " + "".join(f"{d} : value{k}; " for k, d in enumerate(dirty)) + "TRUE : memory; esac"
    )
    m.define("miss", _any(f"who = {k} & act = load & state{k} = invalid" for k in range(count)))
    m.define("cached", _any(f"state{k} != invalid" for k in range(count)))
    m.var(
        "memory",
        "0..3",
        0,
        f"miss | act = evict & {_any(f'who = {k} & {d}' for k, d in enumerate(dirty))} : current",
    )
    m.var("written", "0..3", 0, "act = store : data")
    for k in range(count):
        own = f"who = {k} & act = store : modified", f"who = {k} & act = evict : invalid"
        others = "act = store : invalid", f"miss & state{k} != invalid : shared"
        fill = f"who = {k} & miss : cached ? shared : exclusive"
        m.var(f"state{k}", "{modified, exclusive, shared, invalid}", "invalid", *own, fill, *others)
        m.var(f"value{k}", "0..3", 0, f"who = {k} & act = store : data", f"who = {k} & miss : current")
    fresh = _all(f"(state{k} != invalid -> value{k} = written)" for k in range(count))
    return m.text("SPEC AG EF state0 = exclusive", f"INVARSPEC {fresh}")


def bypass(width: int) -> str:
    """Four registers with a delayed write and a bypass, against four with neither."""
    m = _Model(f"first : 0..3; second : 0..3; target : 0..3; loads : boolean; data : word[{width}];")
    word, zero = f"unsigned word[{width}]", f"0ud{width}_0"
    for index in ("first", "second"):
        m.define(f"fast_{index}", f"{index} = pending ? result : {_select(index, 'fast', 4)}")
        m.define(f"plain_{index}", _select(index, "plain", 4))
    m.var("pending", "0..3", 0, otherwise="target")
    m.var("result", word, zero, otherwise="loads ? data : fast_first + fast_second")
    for k in range(4):
        m.var(f"fast{k}", word, zero, f"pending = {k} : result")
    for k in range(4):
        m.var(f"plain{k}", word, zero, f"target = {k} : loads ? data : plain_first + plain_second")
    return m.text("INVARSPEC plain0 = (pending = 0 ? result : fast0)")


def queens(count: int) -> str:
    """Queens are placed a row at a time. The counterexample is a solution."""
    m = _Model(f"column : 1..{count};")
    safe = _all(
        f"(row <= {k} | q{k} != column & q{k} - column != row - {k} & column - q{k} != row - {k})"
        for k in range(count)
    )
    m.define("places", f"row < {count} & {safe}")
    m.var("row", f"0..{count}", 0, "places : row + 1")
    for k in range(count):
        m.var(f"q{k}", f"0..{count}", 0, f"places & row = {k} : column")
    return m.text(f"INVARSPEC row < {count}")


def readers_writers(count: int) -> str:
    """Processes that read together or write alone, under a counter and a flag."""
    users = "".join(f"  u{k} : process user(readers, writing);\n" for k in range(count))
    return f"""MODULE user(readers, writing)
VAR state : {{idle, to_read, to_write, reads, writes}};
DEFINE
  may_read := state = to_read & !writing & readers < {count};
  may_write := state = to_write & !writing & readers = 0;
ASSIGN
  init(state) := idle;
  next(state) := case
    state = idle : {{idle, to_read, to_write}}; may_read : reads; may_write : writes;
    state in {{reads, writes}} : idle; TRUE : state;
  esac;
  next(readers) := case
    may_read : readers + 1; state = reads & readers > 0 : readers - 1; TRUE : readers;
  esac;
  next(writing) := case may_write : TRUE; state = writes : FALSE; TRUE : writing; esac;
FAIRNESS running
MODULE main
VAR readers : 0..{count}; writing : boolean;
{users}ASSIGN init(readers) := 0; init(writing) := FALSE;
SPEC AG (u0.state = to_write -> EF u0.state = writes)
LTLSPEC G (u0.state = to_write -> F u0.state = writes)
INVARSPEC !(u0.state = writes & u1.state = reads)
"""


def cryptographers(count: int) -> str:
    """Chaum's dining cryptographers speak in turn, and the parity tells whether one of them paid."""
    m = _Model()
    m.var("payer", f"0..{count}", None)
    m.var("speaker", f"0..{count}", 0, f"speaker < {count} : speaker + 1")
    for k in range(count):
        m.var(f"coin{k}", "boolean", None)
    for k in range(count):
        m.var(
            f"says{k}",
            "boolean",
            "FALSE",
            f"speaker = {k} : coin{k} xor coin{(k + 1) % count} xor payer = {k}",
        )
    m.define("odd", " xor ".join(f"says{k}" for k in range(count)))
    return m.text(f"LTLSPEC F G (odd <-> payer < {count})")
