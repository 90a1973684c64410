// Each marked line must fail to compile, and no other.

import { type Client, type Entity, type Me, isKind, playsAs, Rarity } from "./world/game.js";

export async function commands(client: Client) {
  await client.call("greet");
  await client.call("great"); // wrong
  await client.call("greet", { time: 1 }); // wrong
  await client.call("greet", { times: "1" }); // wrong
  await client.call("haunt", { whom: 1 }); // wrong
  const length: number = await client.call("greet"); // wrong
  if (playsAs(client, "Ghost")) {
    await client.call("haunt", { whom: 1 });
    await client.call("haunt"); // wrong
    await client.call("haunt", {}); // wrong
    await client.call("close"); // wrong
  } else await client.call("greet");
  if (!playsAs(client, "Hero")) return length;
  await client.call("stow", { item: { name: "rope", rarity: Rarity.RARE } });
  await client.call("stow", { item: { count: 2 } }); // wrong
  await client.call("stow", { item: { name: "rope", rarity: 3 } }); // wrong
  await client.call("stow", { item: { name: "rope", colour: 3 } }); // wrong
  await client.call("hold", { thing: { damage: 1, sort: "axe" } }); // wrong
  await client.call("close", { now: true }); // wrong
  await client.call("count", { by_number: { 1: 2 } }); // wrong
  (await client.call("stow", { item: { name: "rope" } })).weight; // wrong
  (await client.call("Close")).any; // wrong
  return client.me.props.gold;
}

export function properties(other: Entity, me: Me) {
  other.props.hp; // wrong
  other.kind === "Wolff"; // wrong
  isKind(other, "Wolff"); // wrong
  me.props.name;
  me.props.gold; // wrong
  if (isKind(other, "Beast")) {
    other.props.hp;
    other.props.wolf; // wrong
    other.props.secret; // wrong
    other.props.orders?.length;
    other.props.orders.length; // wrong
    other.props.hp = 1; // wrong
  }
  if (other.kind === "Hero") {
    other.props.gold; // wrong
    other.props.plan.length; // wrong
    other.props.big + 1; // wrong
    other.props.pair[2]; // wrong
    other.props.blob.toUpperCase(); // wrong
    other.props.held.damage; // wrong
    other.props.stance === "wild"; // wrong
    other.props.note.Note.toString(); // wrong
    other.props.stock[Rarity.RARE].toString(); // wrong
    other.props.stock[3]; // wrong
  }
  if (me.kind === "Hero") me.props.plan.length;
}

export function events(client: Client) {
  client.on("event", (event) => {
    event.name === "level_down"; // wrong
    event.fields.level; // wrong
    if (event.name !== "level_up") return;
    event.fields.prize?.count;
    event.fields.levels; // wrong
    event.fields.prize.count; // wrong
  });
  client.on("frame", (frame) => {
    frame.changed.get(1)?.hp;
    frame.changed.get(1)?.mana; // wrong
    frame.events[0]?.name === "level_down"; // wrong
  });
}
