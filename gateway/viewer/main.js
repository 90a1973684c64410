// Switches between the modes, and draws the current one on every animation frame.
//
// A mode has a `viewport`, `hasPlayer`, a `status` and a `hint`. Its methods are `draw`,
// `updatePanel`, `tooltipAt` for what is under the pointer, and `tap` for a click on the map.

import { Controls } from "./controls.js";
import { byId, setText, showFacts, showProblem } from "./dom.js";
import { InspectMode } from "./inspect-mode.js";
import { drawScale } from "./map-layer.js";
import { BACKGROUND, WHITE } from "./palette.js";
import { PlayMode } from "./play-mode.js";
import { ring } from "./shapes.js";

const PAGE_UPDATE_MS = 200;

const gateway = new URL(".", location.href);
const inspectMode = new InspectMode(gateway);
const modes = { play: new PlayMode(gateway, inspectMode), inspect: inspectMode };
let mode = modes.play;

const canvas = byId("map");
const context = canvas.getContext("2d", { alpha: false });
const controls = new Controls(canvas, () => mode);

function switchMode() {
  mode = location.hash === "#inspect" ? modes.inspect : modes.play;
  controls.pointer = null;
  for (const [name, each] of Object.entries(modes)) {
    byId(`${name}-panel`).hidden = each !== mode;
    byId(`${name}-tab`).setAttribute("aria-current", each === mode);
  }
  updatePage();
}

function updatePage() {
  const [words, tone] = mode.status;
  setText(byId("status"), words);
  byId("status").dataset.tone = tone;
  setText(byId("hint"), mode.hint);
  setText(byId("world-name"), inspectMode.inspector?.name ?? "");
  const mistake = inspectMode.inspector?.mistake;
  showProblem(byId("mistake"), mistake ? `Not reloaded, so the old code runs on.\n${mistake}` : "");
  mode.updatePanel(performance.now());
}

function clear(viewport) {
  [viewport.width, viewport.height] = [canvas.clientWidth, canvas.clientHeight];
  const [width, height] = [viewport.width, viewport.height].map((css) =>
    Math.round(css * devicePixelRatio),
  );
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.fillStyle = BACKGROUND;
  context.fillRect(0, 0, viewport.width, viewport.height);
}

function showTooltip(picked, viewport) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !picked;
  if (!picked) return;
  const [left, top] = picked.at;
  ring(context, picked.at, 11, WHITE);
  setText(tooltip.firstElementChild, picked.title);
  showFacts(tooltip.lastElementChild, picked.facts);
  const beside = (at, size, room) => Math.max(at + 16 + size < room ? at + 16 : at - 16 - size, 0);
  const x = beside(left, tooltip.offsetWidth, viewport.width);
  const y = beside(top, tooltip.offsetHeight, viewport.height);
  tooltip.style.translate = `${Math.round(x)}px ${Math.round(y)}px`;
}

function draw(now) {
  requestAnimationFrame(draw);
  const { viewport } = mode;
  clear(viewport);
  mode.draw(context, now);
  if (mode.hasPlayer || inspectMode.inspector) drawScale(context, viewport);
  showTooltip(controls.pointer && mode.tooltipAt(controls.pointer, now), viewport);
}

addEventListener("hashchange", switchMode);
switchMode();
setInterval(updatePage, PAGE_UPDATE_MS);
requestAnimationFrame(draw);
