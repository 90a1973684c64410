// Plays the awkward game. Each expected value must have the type of what is read, and equal it.

import * as game from "./world/game.js";
import { connect, isCurrent, isKind, Mixed, Mood, Perks, playsAs, Rarity } from "./world/game.js";

declare const process: { argv: string[] };

const TEXT = 'a "b" \\ */ <c> & {d} `${e}` \\u0022\n\r\u2028\u2029\x85\u202e\0 é 龍 🐉';

const show = (value: unknown) =>
  JSON.stringify(value, (_, part) => {
    if (part instanceof Uint8Array) return `bytes ${part}`;
    return typeof part === "bigint" ? `bigint ${part}` : part;
  });

function same<T>(found: T, expected: NoInfer<T>) {
  if (show(found) !== show(expected)) throw new Error(`${show(found)} is not ${show(expected)}`);
}

async function until(holds: () => boolean) {
  for (const deadline = Date.now() + 60_000; !holds(); ) {
    if (Date.now() > deadline) throw new Error(`timed out: ${holds}`);
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
}

const url = process.argv[2]!;
const [client, ghost] = [await connect(url, { name: "ann" }), await connect(url, { name: "ghost" })];
if (!playsAs(client, "Hero") || !playsAs(ghost, "Ghost")) throw new Error("the wrong kinds");
same([playsAs(client, "Visitor"), playsAs(client, "Ghost")], [true, false]);
same(await ghost.call("haunt", { whom: 3 }), true);
same(await client.call("greet", { times: 2 }), "hihi");

await until(() => client.me.props.bag !== undefined);
const { props } = client.me;
same([props.gold, props.big, props.toString], [5, 2n ** 60n, 4]);
same(props.plan, "north");
same(props.blob, new Uint8Array([0, 255]));
same(props.scores, { 7: 1.5 });
same(props.stock[Rarity.RARE], 3);
same(props.spot, [1, 2]);
same(props.pair, [1, "a"]);
same(props.bag, [{ name: "rope", count: 1, rarity: Rarity.COMMON, tags: ["a", "b"] }]);
same(props.perks, Perks.SWIM | Perks.FLY);
same(props.mood, TEXT);
same(Mood[TEXT], TEXT);
same(props.mixed, Mixed.HUGE);
same(props.held, { damage: 2, sort: "shield" });
same(props.note, { "to-do": "nap" });
same(props.born, "2020-02-29");
same(props.rest, 1.5);

await until(() => client.entities.size === 3 && ghost.entities.has(client.id));
const beasts = [...client.entities.values()].filter((other) => isKind(other, "Beast"));
same(beasts.map((beast) => beast.props.hp), [30]);
same(beasts[0]!.props.orders, undefined);
const seen = ghost.entities.get(client.id)!;
same(seen.kind === "Hero" && !("gold" in seen.props) && seen.props.plan === undefined, true);

const events: game.GameEvent[] = [];
client.on("event", (event) => events.push(event));
const lamp = await client.call("stow", { item: { name: "lamp", rarity: Rarity.RARE } });
same(lamp, { name: "lamp", count: 1, rarity: 2, tags: [] });
same(await client.call("hold"), { damage: 9, sort: "sword" });
same(await client.call("hold", { thing: null }), null);
same(await client.call("count", { by_number: {} }), 0);
const byNumber = { by_number: { 1: 2 } as {} };
same(await client.call("count", byNumber).catch((error) => error.code), "bad_arguments");
same(await client.call('say "*/ <it> \\ é', { params: "p", this: true }), TEXT);
const [blob, note, by_mood] = [new Uint8Array([1]), { "to-do": "", Note: 1 }, { a: [1, null] }];
const stance = 'a "*/\n';
const [mood, mixed, perks] = [Mood.Class, Mixed.NOTHING, Perks.FLY];
const sent = { blob, big: -(2n ** 63n), spot: [0.5, 1], mood, mixed, perks, stance } as const;
same(
  await client.call("echo", { ...sent, note, by_mood }),
  [blob, -(2n ** 63n), [0.5, 1], "b", null, 2, stance, note, by_mood],
);
await until(() => events.length === 4);
const heard = events.map((event) => (event.name === "level_up" ? event.fields.prize : event.name));
same(heard.slice(0, 3), [lamp, 'odd "*/ <event>', "item"]);
const refusal = await client.call("greet", { times: 4 }).catch((error) => error);
same(refusal instanceof game.CommandError && refusal.code, "bad_arguments");

console.log(`current: ${isCurrent(client)}`);
let isTold = false;
client.on("fingerprint", () => {
  console.log(`current: ${isCurrent(client)}`);
  isTold = true;
});
console.log("save now");
await until(() => isTold);
same(await client.call("close"), null);
await until(() => client.entities.size === 4);
console.log(`resumes: ${client.resumes}`);
await Promise.all([client.close(), ghost.close()]);
