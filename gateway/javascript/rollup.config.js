// Bundles src/ into worldshard.js. Run it with `make javascript`.
//
// The bundle is committed, so that installing worldshard needs no Node. Its header has a checksum
// of the sources and the bundled code, with which a test finds a stale or hand-edited bundle
// without running Rollup.

import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";

const header = (checksum) => `\
// The client of a worldshard world, for browsers and Node. It is one file with no imports, so that
// a page can load it as it stands. worldshard.d.ts describes what it exports.
//
// Generated from gateway/javascript/src by \`make javascript\`. Do not edit it.
// Checksum: ${checksum}

`;

function addHeader(_options, { "worldshard.js": bundle }) {
  // Rollup renames `name` to `name$1` if two modules define it, or one uses it without an import.
  const [, renamed] = /(\w+)\$\d/.exec(bundle.code) ?? [];
  if (renamed) this.error(`${renamed} is defined in two modules, or used without an import`);
  const hash = createHash("sha256");
  const sources = readdirSync("src", { recursive: true }).filter((name) => name.endsWith(".js"));
  for (const name of sources.sort()) hash.update(readFileSync(`src/${name}`));
  bundle.code = header(hash.update(bundle.code).digest("hex")) + bundle.code;
}

export default {
  input: "src/index.js",
  output: { file: "worldshard.js", format: "es" },
  treeshake: false,
  plugins: [{ name: "header", generateBundle: addHeader }],
};
