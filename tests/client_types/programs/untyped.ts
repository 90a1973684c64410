// A program that knows nothing of its game, and code that is shared with one that does.

import type { Client as TypedClient } from "./world/game.js";
import { connect } from "./world/worldshard.js";
import type { Client, Entity, Fields, Frame, GameEvent, Value } from "./world/worldshard.js";

const label = (entity: Entity): Value | undefined => entity.props["name"] ?? entity.kind;
const fieldsOf = (event: GameEvent): Fields => event.fields;
const changesIn = (frame: Frame): Fields | undefined => frame.changed.get(1);

export async function untyped(url: string): Promise<[number, Value]> {
  const client: Client = await connect(url, { name: "ann" });
  [client.me, ...client.entities.values()].map(label);
  client.on("event", fieldsOf);
  client.on("frame", changesIn);
  return [await client.call<number>("give", { to: 1 }), await client.call("anything")];
}

export function typed(client: TypedClient) {
  [client.me, ...client.entities.values()].map(label);
  client.on("event", fieldsOf);
}
