"""Writes `game.d.ts`, and the few constants and functions that go with it as `game.js`."""

import json
from collections.abc import Iterable, Sequence

from cluster.client_types.model import (
    Command,
    Description,
    Field,
    Kind,
    NamedType,
    Scalar,
    Type,
)
from cluster.client_types.source_text import (
    Scope,
    comment_lines,
    identifier,
    indented,
    quoted,
    remarks,
)

_SAFE_INTEGER = 2**53 - 1

_KEYWORDS = """
    abstract accessor any arguments as asserts async await bigint boolean break case catch class
    const continue debugger declare default delete do else enum eval export extends false finally
    for function globalThis if implements import in infer instanceof interface intrinsic is keyof
    let module namespace never new null number object of package private protected public readonly
    return satisfies static string super switch symbol this throw true try type typeof undefined
    unique unknown var void while with yield
"""
_OUR_NAMES = """
    Call Changes Client Commands Entity Events Extract FAMILIES FINGERPRINT Families Frame GameEvent
    Infinity Input Int Me NaN Nothing Object Own PlayerKind Promise Uint8Array Value connect
    isCurrent isKind playsAs ws
    ClientError CommandError Disconnected Expired LoginRefused OutcomeUnknown Replaced Unreachable
"""

_DECLARATIONS = """\
/** That of the game which these types describe. */
export const FINGERPRINT: {fingerprint};

/** Whether the world runs that game. Ask again whenever the client reports a "fingerprint". */
export function isCurrent(client: {{ readonly fingerprint: string | null }}): boolean;

/** Logs in, and resolves once the first frame is in. */
export function connect(
  gateways: ws.Gateways,
  settings: ws.Login & ws.PlaySettings,
): Promise<Client>;

/** Whether an entity is of a kind or of a subclass of it. */
export function isKind<Given extends Entity | Me, Kind extends keyof Families>(
  entity: Given,
  kind: Kind,
): entity is Extract<Given, {{ kind: Families[Kind] }}>;

/** Whether the client's player is of a kind or of a subclass, and so has that kind's commands. */
export function playsAs<Kind extends PlayerKind>(
  client: {{ readonly me: Me }},
  kind: Kind,
): client is Client<Extract<Families[Kind], PlayerKind>>;

/** A session whose player is of one of these kinds. It has the commands that they all have. */
export type Client<Kind extends PlayerKind = PlayerKind> = ws.Client<{{
  me: {me};
  entity: Entity;
  event: GameEvent;
  changes: Changes;
  call: Call<{commands}>;
}}>;

export type Frame = ws.Frame<GameEvent, Changes>;
export type PlayerKind = keyof Commands;

export type Call<Offered> = <Name extends keyof Offered>(
  command: Name,
  ...args: [Offered[Name]] extends [(args: infer Args) => unknown]
    ? {{}} extends Args
      ? [args?: Args]
      : [args: Args]
    : never
) => Promise<Offered[Name] extends (args: never) => infer Result ? Result : never>;

/** An object with no keys. */
export type Nothing = {{ readonly [key: string]: never }};

/** {about_integers} */
export type Int = {integer};
"""

_FUNCTIONS = """\
export const FINGERPRINT = {fingerprint};

export const isCurrent = (client) => client.fingerprint === FINGERPRINT;
export const isKind = (entity, kind) => FAMILIES[kind].includes(entity.kind);
export const playsAs = (client, kind) => isKind(client.me, kind);
"""


def write_typescript(game: Description, library: str, safe_integers: bool) -> dict[str, str]:
    """Return the text of each file. `library` is the module to import the client from."""
    writer = _Writer(game, quoted(library), safe_integers)
    return {"game.d.ts": writer.declarations(), "game.js": writer.module()}


class _Writer:
    def __init__(self, game: Description, library: str, safe_integers: bool) -> None:
        self._game, self._library, self._safe_integers = game, library, safe_integers
        scope = Scope(f"{_KEYWORDS} {_OUR_NAMES}".split())
        self._kinds = scope.take_all((kind.name for kind in game.kinds), identifier)
        self._types = scope.take_all(game.named, identifier)
        self._enums = [named for named in game.types if named.type == "enum"]

    def module(self) -> str:
        families = [
            f"[{quoted(kind.name)}]: [{', '.join(self._family(kind))}],"
            for kind in self._game.kinds
        ]
        blocks = [
            [f"export * from {self._library};"],
            [_FUNCTIONS.format(fingerprint=quoted(self._game.fingerprint)).rstrip()],
            _block("const FAMILIES =", families, ";"),
        ]
        for enum in self._enums:
            members = [f"  [{quoted(each.name)}]: {_literal(each.value)}," for each in enum.members]
            start = f"export const {self._types[enum.name]} = Object.freeze({{"
            blocks.append([start, *members, "});"])
        return _joined(blocks)

    def declarations(self) -> str:
        game = self._game
        fixed = _DECLARATIONS.format(
            fingerprint=quoted(game.fingerprint),
            me="Extract<Me, { kind: Kind }>" if game.players else "Me",
            commands="Commands[Kind]" if game.players else "{}",
            integer="number" if self._safe_integers else "number | bigint",
            about_integers="Written with --safe-integers: the game keeps its integers below 2^53."
            if self._safe_integers
            else "An integer is a number, unless it is past 2^53. `Number(value)` takes both.",
        )
        families = [f"{_key(each.name)}: {_either(self._family(each))};" for each in game.kinds]
        return _joined(
            [
                [f"import type * as ws from {self._library};", f"export * from {self._library};"],
                [fixed.rstrip()],
                *(self._named(named) for named in game.types),
                self._inputs(),
                *(self._kind(kind, is_own=False) for kind in game.kinds),
                _comment("Any entity but the client's own player. Its `kind` tells which.")
                + _union("Entity", (self._kinds[kind.name] for kind in game.kinds)),
                _comment("Each kind of player as its own client sees it.")
                + _block(
                    "export namespace Own",
                    (line for kind in game.players for line in self._kind(kind, is_own=True)),
                ),
                _union("Me", (f"Own.{self._kinds[kind.name]}" for kind in game.players)),
                _comment("Each kind with its subclasses.")
                + _block("export interface Families", families),
                self._changes(),
                _comment("The commands of each kind of player.")
                + _block(
                    "export interface Commands",
                    (line for kind in game.players for line in self._commands(kind)),
                ),
                *self._events(),
            ]
        )

    def _family(self, base: Kind) -> list[str]:
        return [quoted(kind.name) for kind in self._game.family(base)]

    def _named(self, named: NamedType) -> list[str]:
        name = self._types[named.name]
        if named.type == "record":
            return _block(f"export type {name} =", self._fields(named.fields), ";")
        members = [f"readonly {_key(each.name)}: {_literal(each.value)};" for each in named.members]
        values = [each.value for each in named.members]
        if named.flags:
            is_safe = all(isinstance(v, int) and 0 <= v <= _SAFE_INTEGER for v in values)
            type_ = [f"export type {name} = {'number' if is_safe else 'number | bigint'};"]
            type_ = _comment("Flags: any of the members, combined with `|`.") + type_
        else:
            type_ = [f"export type {name} = {_either(map(_literal, values))};"]
        return type_ + _block(f"export const {name}:", members, ";")

    def _inputs(self) -> list[str]:
        commands = (command for kind in self._game.players for command in kind.commands)
        sent = self._game.within(field.type for each in commands for field in each.arguments)
        names = {each.name for each in sent if each.type == "named"}
        lines = []
        for named in self._game.types:
            if named.name in names and named.type == "record":
                start = f"export type {self._types[named.name]} ="
                fields = self._fields(named.fields, is_sent=True)
                lines += _block(start, fields, ";") if fields else [f"{start} Nothing;"]
        about = "Records as a command takes them: a field that has a default may be left out."
        return _comment(about) + _block("export namespace Input", lines) if lines else []

    def _kind(self, kind: Kind, is_own: bool) -> list[str]:
        lines = []
        for each in kind.properties:
            if is_own or each.audience == "public":
                lines.append(f"{_key(each.name)}: {self._type(each.type)};")
            elif each.audience == "team":
                lines += _comment("Absent unless it is on the player's team.")
                lines.append(f"{_key(each.name)}?: {self._type(each.type)};")
        start = f"export type {self._kinds[kind.name]} = ws.Entity<{quoted(kind.name)},"
        return _block(start, lines, ">;")

    def _changes(self) -> list[str]:
        types: dict[str, list[str]] = {}
        for kind in self._game.kinds:
            for each in kind.properties:
                types.setdefault(each.name, []).append(self._type(each.type))
        lines = [f"{_key(name)}?: {_either(types[name])};" for name in sorted(types)]
        about = "The new values that a frame brings for an entity of any kind."
        return _comment(about) + _block("export type Changes =", lines, ";")

    def _commands(self, kind: Kind) -> list[str]:
        lines = (line for command in kind.commands for line in self._command(command))
        return _block(f"{_key(kind.name)}:", lines, ";")

    def _command(self, command: Command) -> list[str]:
        start, end = f"{_key(command.name)}: (args:", f") => {self._type(command.result)};"
        fields = self._fields(command.arguments, is_sent=True)
        signature = _block(start, fields, end) if fields else [f"{start} Nothing{end}"]
        return _comment(command.doc) + signature

    def _events(self) -> list[list[str]]:
        lines = []
        for event in self._game.events:
            lines += _comment(event.doc)
            lines += _block(f"{_key(event.name)}:", self._fields(event.fields), ";")
        names = [quoted(event.name) for event in self._game.events]
        return [
            _comment("The fields of each declared event.")
            + _block("export interface Events", lines),
            _comment("A declared event. Its `name` tells which.")
            + _union("GameEvent", (f"ws.GameEvent<{name}, Events[{name}]>" for name in names)),
        ]

    def _fields(self, fields: Sequence[Field], is_sent: bool = False) -> list[str]:
        lines = []
        for field in fields:
            mark = "?" * (field.optional if is_sent else field.may_be_absent)
            type_ = self._type(field.type, is_sent)
            lines += [*_comment(remarks(field)), f"readonly {_key(field.name)}{mark}: {type_};"]
        return lines

    def _type(self, given: Type, is_sent: bool = False) -> str:
        parts = [self._type(part, is_sent) for part in given.parts]
        readonly = "readonly " * is_sent
        match given.type:
            case "int":
                return "number" if _is_safe_integer(given) else "Int"
            case "list":
                return f"{readonly}({parts[0]})[]" if " " in parts[0] else f"{readonly}{parts[0]}[]"
            case "tuple":
                if len(given.names) == len(parts) and all(map(_is_label, given.names)):
                    parts = [f"{n}: {part}" for n, part in zip(given.names, parts, strict=True)]
                return f"{readonly}[{', '.join(parts)}]"
            case "map":
                return self._map(given.parts[0], parts[1], is_sent)
            case "choice":
                return _either(map(_literal, given.values))
            case "union":
                return _either(parts)
            case "named":
                is_input = is_sent and self._game.named[given.name].type == "record"
                return "Input." * is_input + self._types[given.name]
        return {
            "null": "null",
            "bool": "boolean",
            "float": "number",
            "str": "string",
            "bytes": "Uint8Array",
            "any": "ws.Value",
        }[given.type]

    def _map(self, key: Type, value: str, is_sent: bool) -> str:
        """The library turns each key that it receives into text, and can send only text."""
        known = self._game.constants(key)
        if is_sent and not self._game.may_be_text(key):
            return "Nothing"
        if known and all(type(each) in (str, int) for each in known):
            keys = (quoted(str(each)) for each in known if not is_sent or isinstance(each, str))
            return f"{{ [key in {_either(keys)}]?: {value} }}"
        return f"{{ [key: string]: {value} }}"


def _is_safe_integer(given: Type) -> bool:
    def is_safe(*limits: float | None) -> bool:
        return any(each is not None and abs(each) <= _SAFE_INTEGER for each in limits)

    return is_safe(given.min, given.above) and is_safe(given.max, given.below)


def _is_label(name: str) -> bool:
    return identifier(name) == name and name not in _KEYWORDS.split()


def _literal(value: Scalar) -> str:
    """What the library decodes from it, which serves as a type too."""
    if isinstance(value, str):
        return quoted(value)
    return json.dumps(value) + "n" * (isinstance(value, int) and abs(value) > _SAFE_INTEGER)


def _key(name: str) -> str:
    return name if identifier(name) == name else quoted(name)


def _either(types: Iterable[str]) -> str:
    return " | ".join(dict.fromkeys(types)) or "never"


def _union(name: str, types: Iterable[str]) -> list[str]:
    """Of entities or events. If the game describes none, it is the library's untyped one."""
    untyped = "ws.GameEvent" if name == "GameEvent" else "ws.Entity"
    lines = [f"export type {name} =", *(f"  | {each}" for each in [*types] or [untyped])]
    return [*lines[:-1], f"{lines[-1]};"]


def _comment(text: str | None) -> list[str]:
    lines = [line.replace("*/", "*\\/") for line in comment_lines(text)]
    if len(lines) < 2:
        return [f"/** {line} */" for line in lines]
    return ["/**", *(f" * {line}".rstrip() for line in lines), " */"]


def _block(start: str, lines: Iterable[str], end: str = "") -> list[str]:
    inside = indented(lines, "  ")
    return [f"{start} {{", *inside, f"}}{end}"] if inside else [f"{start} {{}}{end}"]


def _joined(blocks: Iterable[list[str]]) -> str:
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"
