"""The C# type of each of a game's values, its declaration, and the codec that converts it.

The codecs themselves are in `GameSupport.cs.txt`.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from cluster.client_types.csharp_text import (
    OBJECT_MEMBERS,
    block,
    call,
    camel,
    comment,
    constant,
    member_name,
    pascal,
)
from cluster.client_types.model import Description, Field, Member, NamedType, Scalar, Type
from cluster.client_types.source_text import Scope, quoted, remarks

_LONG_MAX = 2**63 - 1


class Mapped(NamedTuple):
    """One of the game's types in C#."""

    type: str
    label: str
    """A name for it, as a part of other names."""
    codec: str
    is_struct: bool = False

    @property
    def is_nullable(self) -> bool:
        return self.type.endswith("?")


class Parameters(NamedTuple):
    """Those of a command's method or a record's constructor."""

    declared: str
    fields: list[str]
    """The expressions that make the map to send."""


class Values:
    """Declares each type when it is first used."""

    def __init__(self, game: Description, type_names: Scope) -> None:
        self.declarations: list[list[str]] = []
        self.codecs: list[str] = []
        """The fields of the class `Codecs`, each after those that it uses."""
        self._type_names, self._codec_names = type_names, Scope()
        self._known: dict[tuple[str, str], Mapped] = {}
        self._made_up: dict[str, Mapped] = {}
        """The enums of `Literal`s and the classes of unions, by what they hold."""
        self._named: dict[str, Mapped] = {}
        names = type_names.take_all(game.named, pascal)
        for named in game.types:
            declare = self._record if named.type == "record" else self._enum
            self._named[named.name] = declare(names[named.name], named)

    def of(self, given: Type, place: str) -> Mapped:
        """A `Literal` has no name, so it takes that of the first place where it is used."""
        match given.type:
            case "named":
                return self._named[given.name]
            case "int":
                return self._integer(_needs_ulong(given.min, given.max or (given.below or 1) - 1))
            case "float":
                return self._mapped("double", "Double", "Codec.Double()", is_struct=True)
            case "bool":
                return self._scalar("bool", "Bool", "false")
            case "str":
                return self._scalar("string", "String", '""')
            case "bytes":
                return self._scalar("byte[]", "Bytes", "new byte[0]")
            case "list":
                item = self.of(given.parts[0], place)
                codec = f"Codec.List({item.codec})"
                return self._mapped(f"IReadOnlyList<{item.type}>", f"{item.label}List", codec)
            case "map":
                return self._map(*(self.of(part, place) for part in given.parts))
            case "tuple" if given.items:
                return self._tuple([self.of(item, place) for item in given.items], given.names)
            case "choice":
                return self._choice(given.values, place)
            case "union":
                return self._union(given.options, place)
        return self._any()

    def or_null(self, inner: Mapped) -> Mapped:
        if inner.is_nullable:
            return inner
        maker = "ValueOrNull" if inner.is_struct else "ObjectOrNull"
        label = f"Nullable{inner.label}" if inner.is_struct else inner.label
        return self._mapped(f"{inner.type}?", label, f"Codec.{maker}({inner.codec})")

    def parameters(self, fields: Sequence[Field], owner: str) -> Parameters:
        names = Scope().take_all((field.name for field in fields), camel)
        required, optional, sent = [], [], []
        for field in fields:
            name, mapped = names[field.name], self.of(field.type, owner + pascal(field.name))
            if not field.optional:
                required.append(f"{mapped.type} {name}")
                method = "Field"
            elif mapped.is_nullable and field.default is not None:
                optional.append(f"Optional<{mapped.type}> {name} = default")
                method = "FieldIfGiven"
            else:
                mapped = self.or_null(mapped)
                optional.append(f"{mapped.type} {name} = null")
                method = "FieldUnlessNull"
            sent.append(f"{mapped.codec}.{method}({quoted(field.name)}, {name})")
        return Parameters(", ".join(required + optional), sent)

    def read_fields(
        self, fields: Sequence[Field], owner: str, inherited: str
    ) -> tuple[list[str], list[str]]:
        """Return a class's properties, and the statements that set them from `fields`."""
        scope = Scope([owner, inherited, "Codecs", "Fields", "Value", *OBJECT_MEMBERS])
        names = scope.take_all((field.name for field in fields), pascal)
        properties, statements = [], []
        for field in fields:
            name, mapped = names[field.name], self.of(field.type, owner + pascal(field.name))
            mapped = self.or_null(mapped) if field.may_be_absent else mapped
            arguments = [quoted(field.name), mapped.codec, quoted(f"{owner}.{name}")]
            arguments += ["mayBeAbsent: true"] * field.may_be_absent
            properties += [*comment(remarks(field)), f"public {mapped.type} {name} {{ get; }}"]
            statements.append(f"this.{name} = fields.Read({', '.join(arguments)});")
        return properties, statements

    def _mapped(self, type_: str, label: str, maker: str, is_struct: bool = False) -> Mapped:
        if (type_, maker) not in self._known:
            name = self._codec_names.take(f"of{label}")
            self.codecs.append(f"public static readonly Codec<{type_}> {name} = {maker};")
            self._known[type_, maker] = Mapped(type_, label, f"Codecs.{name}", is_struct)
        return self._known[type_, maker]

    def _any(self) -> Mapped:
        return self._mapped("Value", "Value", "Codec.Any()", is_struct=True)

    def _integer(self, is_unsigned: bool) -> Mapped:
        label = "ULong" if is_unsigned else "Long"
        return self._mapped(label.lower(), label, f"Codec.{label}()", is_struct=True)

    def _scalar(self, type_: str, kind: str, zero: str) -> Mapped:
        maker = f"Codec.Scalar<{type_}>(ValueKind.{kind}, v => v.As{kind}(), v => v, {zero})"
        return self._mapped(type_, kind, maker, is_struct=type_ == "bool")

    def _map(self, key: Mapped, value: Mapped) -> Mapped:
        key = self._any() if key.is_nullable else key
        type_ = f"IReadOnlyDictionary<{key.type}, {value.type}>"
        label = f"{value.label}By{key.label}"
        return self._mapped(type_, label, f"Codec.Map({key.codec}, {value.codec})")

    def _tuple(self, items: list[Mapped], names: Sequence[str]) -> Mapped:
        numbered = [f"Item{number}" for number in range(1, max(len(items), 99) + 1)]
        scope = Scope([*numbered, *OBJECT_MEMBERS, "CompareTo", "Deconstruct", "Rest"])
        labels = [f" {scope.take(pascal(name))}" for name in names] + [""] * len(items)
        parts = ", ".join(item.type + label for item, label in zip(items, labels, strict=False))
        type_, new = f"({parts})", ""
        if len(items) == 1:
            type_ = f"global::System.ValueTuple<{items[0].type}>"
            new = f"new {type_}"
        read = ", ".join(f"{item.codec}.Read(v[{at}], place)" for at, item in enumerate(items))
        write = ", ".join(f"{item.codec}.Write(t.{numbered[at]})" for at, item in enumerate(items))
        zero = ", ".join(f"{item.codec}.Zero()" for item in items)
        maker = (
            f"Codec.Tuple<{type_}>((v, place) => {new}({read}), t => Value.List({write}), "
            f"() => {new}({zero}), {', '.join(item.codec for item in items)})"
        )
        return self._mapped(
            type_, "".join(item.label for item in items) + "Tuple", maker, is_struct=True
        )

    def _choice(self, values: Sequence[Scalar], place: str) -> Mapped:
        if (key := repr(sorted(map(repr, values)))) not in self._made_up:
            members = [Member(_name_for(value), value) for value in values]
            name = self._type_names.take(pascal(place))
            self._made_up[key] = self._enum(name, NamedType(name, "enum", members=tuple(members)))
        return self._made_up[key]

    def _enum(self, name: str, enum: NamedType) -> Mapped:
        scope = Scope(["Unrecognized"])
        names = [scope.take(member_name(member.name)) for member in enum.members]
        values = [member.value for member in enum.members]
        numbers = [value for value in values if type(value) is int]
        least, most = min(numbers, default=0), max(numbers, default=0)
        if len(numbers) == len(values) and (most <= _LONG_MAX or least >= 0):
            number = self._integer(_needs_ulong(least, most))
            start = f"{'[global::System.Flags] ' * enum.flags}public enum {name} : {number.type}"
            lines = [f"{each} = {value}," for each, value in zip(names, numbers, strict=True)]
            maker = f"Codec.Numbered({number.codec}, n => ({name})n, m => ({number.type})m)"
        else:
            start = f"public enum {name}"
            lines = [*comment("A value that these types do not know."), "Unrecognized,"]
            for each, value in zip(names, values, strict=True):
                lines += [*comment(constant(value)), f"{each},"]
            listed = ", ".join(map(constant, values))
            maker = f"Codec.Listed(n => ({name})n, m => (int)m, new Value[] {{ {listed} }})"
        self.declarations.append(block(start, lines))
        return self._mapped(name, name, maker, is_struct=True)

    def _union(self, options: Sequence[Type], place: str) -> Mapped:
        given = [self.of(option, place) for option in options if option.type != "null"]
        distinct = list({_erased(option): option for option in given}.values())
        if not distinct or any(option.type == "Value" for option in distinct):
            return self._any()
        mapped = distinct[0] if len(distinct) == 1 else self._union_class(distinct, place)
        return self.or_null(mapped) if len(given) < len(options) else mapped

    def _union_class(self, options: list[Mapped], place: str) -> Mapped:
        if (key := repr(sorted(option.codec for option in options))) in self._made_up:
            return self._made_up[key]
        name = "Or".join(option.label for option in options) if len(options) <= 3 else pascal(place)
        name = self._type_names.take(name)
        members = [
            f"internal {name}(Choice choice) : base(choice.Plain) => Content = choice.Content;"
        ]
        for option in options:
            choice = f"new Choice({option.codec}.Write(content), content)"
            members.append(f"public {name}({option.type} content) : this({choice}) {{ }}")
            if not option.type.startswith("IReadOnly"):  # C# has no conversion from an interface
                conversion = f"public static implicit operator {name}({option.type} content)"
                members.append(f"{conversion} => new {name}(content);")
        about = f"One of: {', '.join(option.type for option in options)}. Null if it is another."
        content = [*comment(about), "public object? Content { get; }"]
        self.declarations.append(
            block(f"public sealed class {name} : TypedValue", members, content)
        )
        codecs = ", ".join(option.codec for option in options)
        maker = f"Codec.Union(choice => new {name}(choice), {codecs})"
        self._made_up[key] = self._mapped(name, name, maker)
        return self._made_up[key]

    def _record(self, name: str, record: NamedType) -> Mapped:
        tags = {
            field.name: constant(field.type.values[0]) for field in record.fields if _is_tag(field)
        }
        fields = [field for field in record.fields if field.name not in tags]
        declared, sent = self.parameters(fields, name)
        sent += [f"({quoted(tag)}, {value})" for tag, value in tags.items()]
        properties, statements = self.read_fields(fields, name, "ToValue")
        about = "A field that is left out gets the game's default there, and reads as zero here."
        self.declarations.append(
            block(
                f"public sealed class {name} : TypedValue",
                comment(about if any(field.optional for field in fields) else None)
                + call(f"public {name}({declared}) : this(Fields.Of", sent, ") { }"),
                block(f"internal {name}(Fields fields) : base(fields.Map)", statements),
                properties,
            )
        )
        shapes = [f"fields => new {name}(fields)"]
        for field in record.fields:
            is_tag = field.name in tags
            codec = (
                f"Codec.Constant({tags[field.name]})" if is_tag else self.of(field.type, name).codec
            )
            flags = f"{constant(field.may_be_absent)}, {constant(is_tag)}"
            shapes.append(f"({quoted(field.name)}, {codec}, {flags})")
        return self._mapped(name, name, f"Codec.Record({', '.join(shapes)})")


def _erased(mapped: Mapped) -> tuple[str, str]:
    """The same for types that differ only in a tuple's names or in whether an object may be null.

    The label alone would not tell `string` from a record named `String`.
    """
    return mapped.label, re.split(r"\W", mapped.type)[0]


def _needs_ulong(least: float | None, most: float | None) -> bool:
    return least is not None and least >= 0 and most is not None and most > _LONG_MAX


def _is_tag(field: Field) -> bool:
    return len(field.type.values) == 1 and not field.may_be_absent


def _name_for(value: Scalar) -> str:
    if isinstance(value, str):
        return value or "Empty"
    return f"Number {value}".replace("-", "Minus ") if type(value) in (int, float) else str(value)
