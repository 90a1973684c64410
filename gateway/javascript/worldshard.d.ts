/** What a game sends. An integer past 2^53 is a bigint, and a map's integer keys become strings. */
export type Value =
  null | boolean | number | bigint | string | Uint8Array | Value[] | { [key: string]: Value };

export type Fields = { [name: string]: Value };
export type Point = [x: number, y: number];

/** The URL of a gateway, or those of several gateways of one world, which are tried in turn. */
export type Gateways = string | URL | readonly (string | URL)[];

export interface ConnectionSettings {
  /** A class with the browser's interface. The default is the global one. */
  WebSocket?: new (url: string) => unknown;
  /** Cancels the login. It has no effect afterwards. */
  signal?: AbortSignal;
  /** How long to wait for the first frame or chart. The default is 30,000. */
  loginTimeoutMs?: number;
  /** Told the place in the gateway's queue while the login waits there, and then 0. */
  onQueued?: (place: number) => void;
  /** How long to keep trying after a lost connection. The default is the grace period + 30 s. */
  resumeTimeoutMs?: number;
  /** After two pings in silence, the connection counts as lost. The default is 2,000; 0 is off. */
  pingIntervalMs?: number;
}

export type Login = { name: string; token?: undefined } | { token: string; name?: undefined };

export interface PlaySettings extends ConnectionSettings {
  /** A map for the game, read when the session starts. */
  options?: object;
  /** How far `renderTick` trails the frames. The default is 1.5 ticks plus the measured jitter. */
  delayMs?: number;
  /** A longer jump is drawn as a teleport. By default that is judged from the entity's speed. */
  teleportDistance?: number;
}

/** Logs in, and resolves once the first frame is in. Rejects with `Unreachable` or `LoginRefused`. */
export function connect(gateways: Gateways, settings: Login & PlaySettings): Promise<Client>;

/**
 * Watches the whole map. It resolves once the first chart (the list of regions) is in, and rejects
 * as `connect` does.
 */
export function inspect(
  gateways: Gateways,
  settings?: ConnectionSettings & { token?: string },
): Promise<Inspector>;

export type State = "connected" | "resuming" | "closed";

export interface Session<Events> {
  readonly state: State;
  /** Whether `state` is "connected". */
  readonly connected: boolean;
  /** The gateway that is in use or being tried. A redirect changes it, and not `state`. */
  readonly url: string;
  /** How often the session has come back from a lost connection. */
  readonly resumes: number;
  /** The round trip of the last ping that was answered. */
  readonly roundTripMs: number | null;
  readonly bytesReceived: number;
  /** Under `worldshard dev`: why the game's files as last saved are not running. */
  readonly mistake: string | null;
  /** Why the session is over, or null while it lasts. */
  readonly ending: Disconnected | null;
  /** Resolves with `ending`, and never rejects. */
  readonly closed: Promise<Disconnected>;
  /** Adds a listener, and returns a function that removes it. */
  on<Name extends keyof Events>(event: Name, listener: (value: Events[Name]) => void): () => void;
  /** The game's description, or null if the world does not give it to this client. */
  describe(): Promise<Description | null>;
  /** Logs out, and waits up to two seconds for the gateway to confirm it. */
  close(): Promise<void>;
}

/** What a client knows of its game, which here is nothing. `worldshard types` writes exact ones. */
export interface UntypedGame {
  me: Entity;
  entity: Entity;
  event: GameEvent;
  changes: Fields;
  call<Result = Value>(command: string, args?: object): Promise<Result>;
}

/** One player's session. Its state is that of the newest frame. */
export interface Client<Game extends Record<keyof UntypedGame, unknown> = UntypedGame>
  extends Session<{
    frame: Frame<Game["event"], Game["changes"]>;
    event: Game["event"];
    state: State;
    fingerprint: string;
  }> {
  /** The player, with its owner-only properties. */
  readonly me: Game["me"];
  /** The id of the player's entity. */
  readonly id: number;
  /** Everything else in view, by id. */
  readonly entities: ReadonlyMap<number, Game["entity"]>;
  readonly view: View | null;
  /** The camera that is in effect, after the world's limits. */
  readonly camera: Camera | null;
  readonly tick: number;
  /** In ticks a second. */
  readonly tickRate: number;
  /** The name of the player's map, and that of its instance if the map has instances. */
  readonly map: string;
  readonly instance: string | null;
  /** That of the player's map. */
  readonly mapSize: readonly [width: number, height: number];
  /** The walls around the player, if its layer has any and the world sends them. */
  readonly terrain: KnownTerrain | null;
  /** That of the running game's description. The event of this name reports a change. */
  readonly fingerprint: string | null;
  /** The fractional tick to draw at a time of `performance.now()`. A call carries the last. */
  renderTick(now?: number): number;
  /** How many moves, cameras and calls no frame has yet shown as applied. */
  readonly unappliedInputs: number;
  /** Whether the world lets this player steer just now. */
  readonly canSteer: boolean;
  /** Where to draw the player at this moment. It follows `steer` at once. */
  readonly predictedPosition: [x: number, y: number];
  readonly predictedFacing: number;
  /** How far the server's last word has moved the predicted player. 0 if it was right. */
  readonly correction: number;
  /**
   * Walks in a direction at the player's speed until told otherwise. (0, 0) stops.
   * `facing` is in radians. Without it the player faces the way that it walks.
   */
  steer(dx: number, dy: number, facing?: number | null): void;
  /** Has the server walk the player to a point, at the game's own speed. */
  moveTo(x: number, y: number): void;
  /** Asks to see a rectangle too. If the game allows it, it applies once the camera is at rest. */
  moveCamera(x: number, y: number, halfWidth: number, halfDepth: number): void;
  /**
   * Runs a command exactly once, through lost connections too. Rejects with `CommandError` if the
   * world turned it down, `OutcomeUnknown` if the session ended after it was sent, and
   * `Disconnected` if it ended before.
   */
  call: Game["call"];
  /** The same as `close`. */
  logOut(): Promise<void>;
}

/** An entity is the same object for as long as it is in view, and then stays as last seen. */
export interface Entity<Kind extends string = string, Props = Fields> {
  readonly id: number;
  /** The name of its class in the game. */
  readonly kind: Kind;
  readonly props: Readonly<Props>;
  /** Where it is at the tick of the newest frame. */
  readonly position: Point;
  readonly altitude: number;
  /** In radians from -pi to pi: 0 along +x, and counter-clockwise. */
  readonly facing: number;
  /** In units a second. */
  readonly velocity: Point;
  /** Where to draw it at a tick from `Client.renderTick`. */
  positionAt(tick: number): Point;
  /** Which way to draw it facing at that tick. It turns the short way round, in 0.1 s. */
  facingAt(tick: number): number;
}

/** What one tick changed. Apply `left` before `entered`; neither holds the player's own id. */
export interface Frame<Event = GameEvent, Changes = Fields> {
  readonly tick: number;
  readonly left: readonly number[];
  readonly entered: readonly number[];
  /** Those of `left` that were destroyed. The others are just out of view. */
  readonly destroyed: readonly number[];
  /** The new values of properties, by entity. */
  readonly changed: ReadonlyMap<number, Changes>;
  readonly events: readonly Event[];
  /**
   * Whether the server sent the whole view again. The other fields still hold only what changed.
   * Under a byte budget some states follow in later frames, and known entities stay in view.
   */
  readonly snapshot: boolean;
}

export interface GameEvent<Name extends string = string, Content = Fields> {
  /** The id of the entity that emitted it, which need not be in view. It is 0 on a channel. */
  readonly entity: number;
  readonly name: Name;
  readonly fields: Content;
  /** The channel that it was published on, if any. */
  readonly channel?: string;
}

export interface View {
  readonly shape: "circle" | "square" | "rectangle" | "sphere" | "cube" | "cylinder" | "all";
  /** A pair for a rectangle or a cylinder, and null for "all". */
  readonly radius: number | readonly [number, number] | null;
  readonly leaveRadius: number | readonly [number, number] | null;
}

/** It never changes: a frame that brings more makes a new one. */
export interface KnownTerrain {
  /** The side of a cell. */
  readonly cell: number;
  /** Those of the whole terrain. */
  readonly bounds: readonly [x0: number, y0: number, x1: number, y1: number];
  /** The part that has been sent. */
  readonly known: readonly [x0: number, y0: number, x1: number, y1: number];
  /** The tick of the frame that made it. */
  readonly changedAt: number;
  /** Null for a point of the terrain that has not been sent. All outside it is blocked. */
  isFree(x: number, y: number): boolean | null;
  /** The same for a cell, counted from the corner (x0, y0) of `bounds`. */
  isCellFree(column: number, row: number): boolean | null;
}

export interface Camera {
  readonly x: number;
  readonly y: number;
  readonly halfWidth: number;
  readonly halfDepth: number;
}

export type Regions = ReadonlyMap<number, Region>;

export interface InspectorEvents {
  chart: Regions;
  survey: Region;
  plan: Plan;
  traps: Traps;
  details: Details;
  /** The gateway has turned down a `look` or a `follow`. The one before it has ended too. */
  declined: { readonly request: "look" | "follow"; readonly reason: string };
  state: State;
}

export interface Inspector extends Session<InspectorEvents> {
  /** The world's name. */
  readonly name: string;
  readonly tickRate: number;
  /** Of the plane on which the seamless maps lie side by side. Bounds and dots are on it. */
  readonly mapSize: readonly [width: number, height: number];
  /** By name, with `main` first. */
  readonly maps: ReadonlyMap<string, WorldMap>;
  readonly regions: Regions;
  /** Keeps `plan` and `traps` up to date for an area, in place of the last. Null ends that. */
  look(area: (Partial<Area> & Pick<Area, "bounds">) | null): void;
  /** Null until the first comes. An earlier area's stays until then, if it is of the same layer. */
  readonly plan: Plan | null;
  readonly traps: Traps | null;
  /** Keeps `details` up to date for an entity, in place of the last. Null ends that. */
  follow(id: number | null): void;
  readonly details: Details | null;
  /** The token's account and the guest of exactly this name, as far as they exist. */
  findPlayers(name: string): Promise<FoundPlayer[]>;
}

/** A rectangle on one layer of a map or an instance. `look` defaults to layer 0 of `main`. */
export interface Area {
  readonly map: string;
  readonly instance: string | null;
  readonly layer: number;
  readonly bounds: readonly [x0: number, y0: number, x1: number, y1: number];
}

/** The walls and rooms of an area. */
export interface Plan {
  readonly area: Area;
  /** Null if the layer has no terrain, or is not layer 0 and has nobody on it. */
  readonly walls: WallPicture | null;
  /** The largest first. */
  readonly rooms: readonly {
    readonly name: string;
    readonly corners: readonly (readonly [x: number, y: number])[];
  }[];
  /** How many the area has, which may be more than are listed. */
  readonly roomCount: number;
}

/** The walls as they are now, in up to 512 by 512 squares that cover the terrain in an area. */
export interface WallPicture {
  /** The terrain's cell size. */
  readonly cell: number;
  /** Of the whole terrain. All that is outside it is blocked. */
  readonly bounds: readonly [x0: number, y0: number, x1: number, y1: number];
  /** Along a square's side: 1, 2, 4 or 8. */
  readonly cellsPerSquare: number;
  /** The low corner of the first square. */
  readonly x: number;
  readonly y: number;
  readonly columns: number;
  readonly rows: number;
  /** Row by row: 0 is free, 1 less than half blocked, 2 half or more, and 3 all blocked. */
  readonly squares: Uint8Array;
}

export interface Traps {
  readonly area: Area;
  /** An even sample, if there are over 2,000. */
  readonly circles: readonly {
    readonly entity: number;
    readonly x: number;
    readonly y: number;
    readonly radius: number;
  }[];
  readonly count: number;
}

/** One entity in full. */
export interface Details {
  readonly id: number;
  readonly state: "present" | "offline" | "gone" | "unreachable";
  /** Null unless it is a player. */
  readonly account: { readonly name: string; readonly guest: boolean } | null;
  /** Its `kind`, `position`, `properties` and more. Null if it is gone or unreachable. */
  readonly facts: Readonly<Record<string, Value>> | null;
  /** The tick that `sees` is of. */
  readonly tick: number;
  /** Whether every region reported on that tick, so that `seenBy` is of that tick too, and whole. */
  readonly exact: boolean;
  readonly sees: EntityList;
  readonly seenBy: EntityList;
}

export interface EntityList {
  readonly count: number;
  /** Those with the lowest ids, 1,000 at most. */
  readonly entities: readonly { readonly id: number; readonly kind: string }[];
}

export interface FoundPlayer {
  readonly id: number;
  readonly name: string;
  readonly guest: boolean;
  readonly online: boolean;
}

export interface WorldMap {
  readonly size: readonly [width: number, height: number];
  readonly instanced: boolean;
  /** The x at which it starts on the plane, or null if it is instanced. */
  readonly origin: number | null;
}

export interface Region {
  readonly id: number;
  readonly bounds: readonly [x0: number, y0: number, x1: number, y1: number];
  /** The newest survey, or null before the first. */
  readonly survey: Survey | null;
}

/** One region's report to an inspector: its figures, and where its entities are. */
export interface Survey {
  readonly tick: number;
  /** When it arrived, on the clock of `performance.now()`. */
  readonly receivedAt: number;
  /** When it would have arrived at the lowest recent latency. Extrapolate dots from this time. */
  readonly takenAt: number;
  /** The region's statistics, such as `entities`, `load` and `handoffs_in`. */
  readonly figures: Readonly<Record<string, number>>;
  readonly kinds: readonly string[];
  readonly dots: Dots;
  /** The region's seamless maps and instances, up to 1,000. Empty in a world of one map. */
  readonly zones: readonly Zone[];
  /** Null in a world of one map. */
  readonly places: Places | null;
}

/** A seamless map or one instance, with how much of it a region owns. */
export interface Zone {
  readonly map: string;
  readonly instance: string | null;
  readonly entities: number;
  readonly players: number;
}

/** Where each dot is on its own map. */
export interface Places extends Pick<Dots, "x" | "y" | "vx" | "vy"> {
  /** An index into the survey's `zones`, or 65,535 if they leave its instance out. */
  readonly zone: Uint16Array;
}

/** A region's entities and ghosts, in columns. */
export interface Dots {
  readonly length: number;
  readonly id: Float64Array;
  readonly x: Float32Array;
  readonly y: Float32Array;
  readonly vx: Float32Array;
  readonly vy: Float32Array;
  /** An index into the survey's `kinds`. */
  readonly kind: Uint16Array;
  /** Bits from `DotFlag`. */
  readonly flags: Uint16Array;
  /** In radians, from the x axis towards the y axis. */
  readonly facing: Float32Array;
  readonly layer: Uint32Array;
  /** 0 is no team. */
  readonly team: Uint32Array;
}

export const DotFlag: { readonly GHOST: 1; readonly PLAYER: 2; readonly HANDED_OFF: 4 };

/** The codec of the protocol. `encode` takes only what a gateway accepts, at any size. */
export const msgpack: {
  encode(value: unknown): Uint8Array;
  decode(data: Uint8Array | ArrayBuffer): Value;
};

/** The base of every error below. Bad arguments throw `TypeError` or `RangeError` instead. */
export class ClientError extends Error {}

/** The command reached the world, which turned it down. */
export class CommandError extends ClientError {
  constructor(command: string, code: string, reason: string);
  readonly command: string;
  /** "refused", "unknown_command", "bad_arguments" or "failed". */
  readonly code: string;
  readonly reason: string;
}

/** The session ended, or a reply did not come. The command takes effect once or not at all. */
export class OutcomeUnknown extends ClientError {}

/** The session is over, or never began. */
export class Disconnected extends ClientError {
  constructor(code: string, reason: string, options?: { cause?: unknown });
  /** A goodbye's code, such as "kicked" or "bad_name", or "unreachable". */
  readonly code: string;
  readonly reason: string;
}

/** No gateway answered, at the start or for as long as the client tried to resume. */
export class Unreachable extends Disconnected {}

/** The gateway or the game did not admit the login. */
export class LoginRefused extends Disconnected {}

/** The account has logged in somewhere else. */
export class Replaced extends Disconnected {}

/** The connection was lost for longer than the world's grace period. */
export class Expired extends Disconnected {}

type Scalar = null | boolean | number | bigint | string;

/** All that a game's clients can be shown and can call. */
export interface Description {
  fingerprint: string;
  kinds: {
    name: string;
    player: boolean;
    bases: string[];
    properties: { name: string; type: DescribedType; audience: "public" | "team" | "owner" }[];
    commands: {
      name: string;
      doc: string | null;
      arguments: DescribedField[];
      result: DescribedType;
    }[];
  }[];
  events: { name: string; class: string; doc: string | null; fields: DescribedField[] }[];
  types: (
    | { name: string; type: "record"; fields: DescribedField[] }
    | { name: string; type: "enum"; flags: boolean; members: { name: string; value: Scalar }[] }
  )[];
}

export interface DescribedField {
  name: string;
  type: DescribedType;
  optional: boolean;
  default?: Scalar;
  may_be_absent?: true;
}

export type DescribedType = (
  | { type: "null" | "bool" | "int" | "float" | "str" | "bytes" | "any" }
  | { type: "list"; item: DescribedType }
  | { type: "tuple"; items: DescribedType[]; names?: string[] }
  | { type: "map"; key: DescribedType; value: DescribedType }
  | { type: "choice"; values: Scalar[] }
  | { type: "union"; options: DescribedType[] }
  | { type: "named"; name: string }
) & {
  [limit in "min" | "max" | "above" | "below" | "min_length" | "max_length"]?: number | bigint;
} & { format?: "datetime" | "date" | "time" | "uuid" | "seconds" };
