// @ts-check
// Plain JavaScript, with no build step, is checked by the same types.

import { connect } from "./world/game.js";

const client = await connect("ws://127.0.0.1:7777", { name: "ann" });
await client.call("greet", { times: 2 });
await client.call("greet", { times: "2" }); // wrong
