"""BTOR2 (Niemetz, Preiner, Wolf and Biere): one node a line, each after those that it reads."""

import re

from bmc.errors import InputError, suggest
from bmc.hardware.language.names import MAX_NODES, distinct_signals, properties_of
from bmc.hardware.language.resets import faulty_reset
from bmc.source import Source
from encoders.hardware.design import BIT, FIRST_NODES, Design, Node, Signal, Sort

MAX_WIDTH = 65_536

# The sorts of each operator's arguments, then of its result: w is one word, b a bit, s one sort of any kind,
# and a an array with index i and cells c.
_SIGNATURES = {
    op: signature
    for signature, ops in {
        "ww": "not inc dec neg",
        "wb": "redand redor redxor",
        "bbb": "iff implies",
        "ssb": "eq neq",
        "wwb": "sgt sgte slt slte ugt ugte ult ulte saddo uaddo sdivo udivo smulo umulo ssubo usubo",
        "www": "and nand nor or xnor xor rol ror sll sra srl add mul sdiv udiv smod srem urem sub",
        "bsss": "ite",
        "aic": "read",
        "aica": "write",
    }.items()
    for op in ops.split()
}
_NAMED_CONSTANTS = {"zero": 0, "one": 1, "ones": -1}
_CONSTANTS = {"const": (2, "[01]+"), "constd": (10, "-?[0-9]+"), "consth": (16, "[0-9a-fA-F]+")}
_ROLES = ("bad", "constraint", "fair", "output")
_KEYWORDS = (
    *("sort", "input", "state", "init", "next", "justice", "concat", "slice", "uext", "sext"),
    *(*_ROLES, *_NAMED_CONSTANTS, *_CONSTANTS, *_SIGNATURES),
)
_WORD, _INTEGER = re.compile(r"\S+"), re.compile(r"-?[0-9]{1,18}")


def read_btor2(source: Source) -> Design:
    return _Reader(source).design()


class _Reader:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._nodes = list(FIRST_NODES)
        self._defined: dict[int, int | Sort | None] = {}
        """What each id stands for: a node, a sort, or nothing that can be referred to."""
        self._steps: dict[str, dict[int, int]] = {"init": {}, "next": {}}
        self._init_lines: dict[int, int] = {}
        self._roles: dict[str, list[tuple[str, int]]] = {role: [] for role in _ROLES}
        self._justice: list[tuple[str, list[int]]] = []
        self._symbols: dict[int, str] = {}
        self._number, self._text, self._words, self._taken = 0, "", list[str](), 0
        """The line being read, and how many of its words have been."""

    def design(self) -> Design:
        for line in enumerate(self._source.text.split("\n"), start=1):
            self._number, self._text = line
            # A comment starts a word; a symbol may have a semicolon in it.
            self._words, self._taken = re.split(r"(?:^|\s);", self._text, maxsplit=1)[0].split(), 0
            if self._words:
                self._line()
        inputs, states = (
            [k for k, node in enumerate(self._nodes) if node.op == op] for op in ("input", "state")
        )
        constraints, fairness = ([each for _, each in self._roles[role]] for role in ("constraint", "fair"))
        properties = properties_of(self._roles["bad"], self._justice)
        init, nexts = self._steps.values()
        signals = self._signals(inputs, states)
        design = Design(
            False, self._nodes, inputs, states, init, nexts, constraints, fairness, properties, signals
        )
        if fault := faulty_reset(design):
            raise InputError(fault[1], self._source.name, self._init_lines[fault[0]], 1)
        return design

    def _line(self) -> None:
        if (name := self._integer("an id", least=1)) in self._defined:
            raise self._error(f"id {name} is defined twice")
        keyword, defined = self._word("a keyword"), None
        if keyword not in _KEYWORDS:
            older = "; is this the older BTOR format?" if keyword in ("var", "root") else ""
            raise self._error(f"unknown keyword {keyword[:30]!r}{older or suggest(keyword, _KEYWORDS)}")
        if keyword == "sort":
            self._defined[name] = self._new_sort()
            self._symbol()
            return
        if keyword in self._steps:
            self._step(keyword)
            self._symbol()
        elif keyword in self._roles:
            reference = self._argument(None if keyword == "output" else BIT)
            self._roles[keyword].append((self._symbol(), reference))
        elif keyword == "justice":
            conditions = [self._argument(BIT) for _ in range(self._integer("the number of conditions"))]
            self._justice.append((self._symbol(), conditions))
        else:
            if (defined := len(self._nodes)) > MAX_NODES:
                raise self._error(f"has more than the limit of {MAX_NODES:,} nodes")
            self._nodes.append(self._node(keyword, self._sort()))
            if symbol := self._symbol():
                self._symbols[defined] = symbol
        self._defined[name] = defined

    def _new_sort(self) -> Sort:
        kind = self._word("`bitvec` or `array`")
        if kind == "bitvec":
            if (width := self._integer("a width", least=1)) > MAX_WIDTH:
                raise self._error(f"is wider than the limit of {MAX_WIDTH:,} bits")
            return Sort(width)
        if kind != "array":
            raise self._error(f"expected `bitvec` or `array`, not {kind[:30]!r}")
        index, cells = self._sort(), self._sort()
        if index.address or cells.address:
            raise self._error("arrays of arrays are not supported", 3 if index.address else 4)
        return Sort(cells.width, index.width)

    def _node(self, op: str, sort: Sort) -> Node:
        if op in ("input", "state"):
            return Node(op, sort)
        if op in _SIGNATURES:
            *wanted, last = list(_SIGNATURES[op])
            sorts, args = {"b": BIT}, []
            for letter in wanted:
                args.append(self._argument(sorts.get(letter), array={"w": False, "a": True}.get(letter)))
                found = sorts[letter] = self._sort_of(args[-1])
                if letter == "a":
                    sorts |= {"i": Sort(found.address), "c": Sort(found.width)}
            node = Node(op, sorts[last], tuple(args))
        elif op in _NAMED_CONSTANTS or op in _CONSTANTS:
            value = _NAMED_CONSTANTS[op] if op in _NAMED_CONSTANTS else self._constant(op, sort.width)
            node = Node("const", Sort(sort.width), number=value % (1 << sort.width))
        else:
            node = self._resized(op)
        if node.sort != sort:
            raise self._error(f"the sort of this `{op}` is {node.sort}, not {sort}", 2)
        return node

    def _resized(self, op: str) -> Node:
        width = self._sort_of(first := self._argument(array=False)).width
        if op == "concat":
            second = self._argument(array=False)
            return Node(op, Sort(width + self._sort_of(second).width), (first, second))
        if op != "slice":
            return Node(op, Sort(width + self._integer("the number of bits to add")), (first,))
        upper, lower = self._integer("the upper bit"), self._integer("the lower bit")
        if not width > upper >= lower:
            raise self._error(f"a {width}-bit word has no bits from {upper} down to {lower}", 4)
        return Node(op, Sort(upper - lower + 1), (first,), lower)

    def _constant(self, op: str, width: int) -> int:
        (base, pattern), digits = _CONSTANTS[op], self._word("a constant")
        if not re.fullmatch(pattern, digits):
            raise self._error(f"{digits[:30]!r} is not a number in base {base}")
        if base == 2 and len(digits) != width:
            raise self._error(f"the constant has {len(digits)} bits, but its sort has {width}")
        if len(digits) > MAX_WIDTH or not -(1 << width - 1) <= (value := int(digits, base)) < 1 << width:
            raise self._error(f"the constant does not fit in a {width}-bit word")
        return value

    def _step(self, keyword: str) -> None:
        sort = self._sort()
        if (state := self._argument(sort)) < 0 or self._nodes[state].op != "state":
            raise self._error(f"`{keyword}` takes a state first")
        if state in self._steps[keyword]:
            raise self._error(f"this state has `{keyword}` twice")
        found = self._sort_of(value := self._argument())
        if found != sort and (keyword, found) != ("init", Sort(sort.width)):
            raise self._error(f"the sort of this value is {found}, but that of the state is {sort}")
        self._steps[keyword][state] = value
        if keyword == "init":
            self._init_lines[state] = self._number

    def _signals(self, inputs: list[int], states: list[int]) -> list[Signal]:
        """A state with no symbol takes that of a wire or an output that is only another name for it."""
        leaves = dict.fromkeys((*inputs, *states), "")
        wires = []
        for name, reference in (
            *((name, node) for node, name in self._symbols.items()),
            *self._roles["output"],
        ):
            while (node := self._nodes[abs(reference)]).op == "uext" and node.sort == self._sort_of(
                node.args[0]
            ):
                reference = node.args[0] if reference > 0 else -node.args[0]
            if leaves.get(reference) == "":
                leaves[reference] = name
            elif name and not name.startswith("$") and not node.sort.address:
                wires.append((name, reference))
        named = [
            (leaves[node] or f"{letter}{k}", node)
            for letter, nodes in (("i", inputs), ("s", states))
            for k, node in enumerate(nodes)
        ]
        return distinct_signals(Signal(name, self._sort_of(each), (each,)) for name, each in (*named, *wires))

    def _sort_of(self, reference: int) -> Sort:
        return self._nodes[abs(reference)].sort

    def _sort(self) -> Sort:
        if not isinstance(sort := self._defined.get(name := self._integer("the id of a sort")), Sort):
            raise self._error(f"{name} is not the id of a sort defined above")
        return sort

    def _argument(self, wanted: Sort | None = None, array: bool | None = None) -> int:
        name = self._integer("an argument", least=None)
        if not isinstance(node := self._defined.get(abs(name)), int):
            raise self._error(f"{abs(name)} is not the id of a value defined above")
        sort = self._nodes[node].sort
        if wanted not in (None, sort) or array not in (None, bool(sort.address)):
            expected = wanted or ("an array" if array else "a word")
            raise self._error(f"the sort of this argument is {sort}, not {expected}")
        if name < 0 and sort.address:
            raise self._error("an array cannot be negated")
        return node if name > 0 else -node

    def _symbol(self) -> str:
        if len(self._words) > self._taken + 1:
            raise self._error("too many words: after the arguments comes at most a symbol", self._taken + 1)
        return "".join(self._words[self._taken :])

    def _integer(self, what: str, least: int | None = 0) -> int:
        if not _INTEGER.fullmatch(word := self._word(what)) or (least is not None and int(word) < least):
            raise self._error(f"expected {what}, not {word[:30]!r}")
        return int(word)

    def _word(self, what: str) -> str:
        self._taken += 1
        if self._taken > len(self._words):
            raise self._error(f"the line ends where {what} is expected")
        return self._words[self._taken - 1]

    def _error(self, message: str, word: int | None = None) -> InputError:
        """An error located at a word of the line: by default, the last one read."""
        place, words = self._taken - 1 if word is None else word, list(_WORD.finditer(self._text))
        column = words[place].start() if place < len(self._words) else words[len(self._words) - 1].end()
        return InputError(message, self._source.name, self._number, column + 1)
