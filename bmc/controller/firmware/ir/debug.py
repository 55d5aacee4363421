"""What the debug information says: the source's names, types and lines."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from math import prod
from typing import Literal

from bmc.controller.firmware.ir.places import Line, Place
from bmc.controller.firmware.ir.syntax import unescaped

_FIELD = re.compile(r'(\w+): ("[^"]*"|[^,)]*)')
_POINTERS = ("DW_TAG_pointer_type", "DW_TAG_reference_type", "DW_TAG_rvalue_reference_type")
_KEYWORDS = {"signed", "unsigned", "char", "short", "int", "long"}


@dataclass(frozen=True)
class SourceType:
    kind: Literal["signed", "unsigned", "bool", "float", "pointer", "array", "struct", "void"]
    name: str = "void"
    size: int = 0
    """In bytes."""
    const: bool = False
    volatile: bool = False
    node: str = ""
    """Its metadata, from which members and what it points to are read when they are needed."""

    @property
    def is_number(self) -> bool:
        return self.kind in ("signed", "unsigned", "bool", "float")


@dataclass(frozen=True)
class Leaf:
    """A number or a pointer inside a variable."""

    name: str
    offset: int
    type: SourceType


class Debug:
    def __init__(self, nodes: Mapping[str, str], lines: Mapping[int, Line], pointer_size: int) -> None:
        self._nodes, self._lines, self._pointer_size = nodes, lines, pointer_size
        self.fields, self.type, self.place = cache(self._fields), cache(self._type), cache(self._place)

    def _fields(self, node: str) -> dict[str, str]:
        found = _FIELD.findall(self._nodes.get(node, ""))
        return {
            key: unescaped(value[1:-1]).decode(errors="replace") if value[:1] == '"' else value.lstrip("!")
            for key, value in found
        }

    def _items(self, node: str) -> list[str]:
        return [item.strip(" !") for item in self._nodes.get(node, "").strip("!{}").split(",") if item]

    def _place(self, node: str) -> Place | None:
        fields = self.fields(node)
        line = self._lines.get(int(fields.get("line", 0)))
        return Place(line, int(fields.get("column", 1))) if line else None

    def name(self, node: str) -> str:
        """With its classes and namespaces: `ctl::PI::update`."""
        fields = self.fields(node)
        scope = fields.get("scope", "")
        is_named = re.search(r"!DI(Namespace|CompositeType)", self._nodes.get(scope, "")[:30])
        outer = self.name(scope) if is_named else ""
        return "::".join(filter(None, (outer, fields.get("name"))))

    def is_cpp(self, subprogram: str) -> bool:
        return "plus_plus" in self.fields(self.fields(subprogram).get("unit", "")).get("language", "")

    def variable(self, node: str) -> tuple[str, SourceType]:
        """The name and type of a local or a global."""
        node = self.fields(node).get("var", node)
        return self.name(node), self.type(self.fields(node).get("type", ""))

    def signature(self, subprogram: str) -> list[SourceType]:
        """The result's type, then the parameters'."""
        types = self.fields(self.fields(subprogram).get("type", "")).get("types", "")
        return [self.type(node) for node in self._items(types)] or [SourceType("void")]

    def _type(self, node: str) -> SourceType:
        fields = self.fields(node)
        tag, name, size = fields.get("tag"), fields.get("name", ""), int(fields.get("size", 0)) // 8
        if encoding := fields.get("encoding"):
            if encoding in ("DW_ATE_float", "DW_ATE_boolean"):
                return SourceType("float" if encoding == "DW_ATE_float" else "bool", name, size)
            return SourceType("signed" if encoding.startswith("DW_ATE_signed") else "unsigned", name, size)
        if tag in ("DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type"):
            return SourceType("struct", name, size, node=node)
        if tag is None:
            return SourceType("void")
        base = self.type(fields.get("baseType", ""))
        if tag in _POINTERS:
            sign = "*" if tag == _POINTERS[0] else "&"
            return SourceType(
                "pointer", f"{'const ' * base.const}{base.name} {sign}", self._pointer_size, node=node
            )
        if tag == "DW_TAG_array_type":
            return SourceType("array", f"{base.name}[]", size, base.const, base.volatile, node)
        if tag == "DW_TAG_const_type":
            return replace(base, const=True)
        if tag in ("DW_TAG_volatile_type", "DW_TAG_atomic_type"):
            return replace(base, volatile=True)
        return replace(base, name=name) if name and tag != "DW_TAG_member" else base

    def spelling(self, kind: SourceType, is_cpp: bool) -> str:
        """The type as a declaration writes it."""
        fields = self.fields(kind.node)
        if kind.kind != "struct" or fields.get("name") != kind.name:
            return kind.name
        tag = "union " if fields.get("tag") == "DW_TAG_union_type" else "struct "
        return self.name(kind.node) if is_cpp else tag + kind.name

    def target(self, kind: SourceType) -> SourceType:
        """What a pointer points to, or an array's type of element."""
        return self.type(self.fields(kind.node).get("baseType", ""))

    def leaves(self, kind: SourceType, name: str, offset: int = 0) -> Iterator[Leaf]:
        """Bit fields are left out, and the members of a union overlap."""
        elements = self._items(self.fields(kind.node).get("elements", ""))
        if kind.kind == "array":
            counts = [self.fields(node).get("count", "0") for node in elements]
            shape, item = (
                [max(0, int(count)) if count.isdigit() else 0 for count in counts],
                self.target(kind),
            )
            for index in range(prod(shape)):
                digits = (index // prod(shape[axis + 1 :]) % count for axis, count in enumerate(shape))
                indexed = name + "".join(f"[{digit}]" for digit in digits)
                yield from self.leaves(_within(item, kind), indexed, offset + index * item.size)
        elif kind.kind == "struct":
            for member in map(self.fields, elements):
                is_data = member.get("tag") in ("DW_TAG_member", "DW_TAG_inheritance")
                if is_data and not re.search("BitField|StaticMember", member.get("flags", "")):
                    inner = ".".join(filter(None, (name, member.get("name"))))
                    start = offset + int(member.get("offset", 0)) // 8
                    yield from self.leaves(_within(self.type(member["baseType"]), kind), inner, start)
        elif kind.kind != "void":
            yield Leaf(name, offset, kind)

    def integer_named(self, name: str, bits: int) -> bool | None:
        """Whether the integer type of this name is signed; None if it is no one such type with these bits."""
        words = [word for word in name.split("::")[-1].split() if word not in ("const", "volatile")]
        if words and _KEYWORDS.issuperset(words) and words != ["char"]:
            return "unsigned" not in words
        kinds = {self.type(node) for node in self._by_name.get(" ".join(words), ())}
        found = {kind.kind for kind in kinds if kind.size * 8 == bits}
        return found == {"signed"} if found in ({"signed"}, {"unsigned"}) else None

    def enumerators(self) -> dict[str, str]:
        """Their values, by name. A name that two enumerations use differently is left out."""
        nodes = (node for node, text in self._nodes.items() if text.startswith("!DIEnumerator"))
        pairs = {(fields["name"], fields["value"]) for fields in map(self.fields, nodes)}
        uses = Counter(name for name, _ in pairs)
        return {name: f"({value})" for name, value in pairs if uses[name] == 1}

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for node, text in self._nodes.items():
            if found := re.match(r'!DI(?:BasicType\(|DerivedType\(tag: DW_TAG_typedef, )name: "(\w+)"', text):
                names.setdefault(found[1], []).append(node)
        return names


def _within(member: SourceType, whole: SourceType) -> SourceType:
    if not (whole.const or whole.volatile):
        return member
    return replace(member, const=member.const or whole.const, volatile=member.volatile or whole.volatile)
