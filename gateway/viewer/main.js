// Switches between the modes, and draws the current one on every animation frame.
//
// A mode has a `viewport`, `hasPlayer`, a `status`, the `zone` that it shows and the `scene` of
// picker.js, which are null until it is connected. Its methods are `draw`, `updatePanel` and
// `hint`. One with a player also has `ownId`, `ownValues`, `walkTo` and `walkUpTo`.

import { Controls } from "./controls.js";
import { byId, setText, showProblem } from "./dom.js";
import { InspectMode } from "./inspect-mode.js";
import { Legend } from "./legend.js";
import { drawScale } from "./map-layer.js";
import { BACKGROUND, WHITE } from "./palette.js";
import { Picker } from "./picker.js";
import { PlayMode } from "./play-mode.js";
import { SelectionPanel } from "./selection-panel.js";
import { selection } from "./selection.js";
import { crosshair } from "./shapes.js";
import { showStrip } from "./strip.js";
import { showTab } from "./tabs.js";
import { showTooltip } from "./tooltip.js";

const PAGE_UPDATE_MS = 200;

const gateway = new URL(".", location.href);
const inspectMode = new InspectMode(gateway);
const modes = { play: new PlayMode(gateway, inspectMode), inspect: inspectMode };
let mode = modes.play;

const canvas = byId("map");
const context = canvas.getContext("2d", { alpha: false });
const picker = new Picker(() => mode);
const controls = new Controls(canvas, () => mode, picker);
const selectionPanel = new SelectionPanel(() => mode, picker);
const legend = new Legend(picker);
const touchScreen = matchMedia("(pointer: coarse)");

function switchMode() {
  mode = location.hash === "#inspect" ? modes.inspect : modes.play;
  controls.pointer = null;
  for (const [name, each] of Object.entries(modes)) {
    byId(`${name}-panel`).hidden = each !== mode;
    byId(`${name}-tab`).setAttribute("aria-current", each === mode);
  }
  if (mode !== inspectMode) inspectMode.leave();
  setText(byId("mode-tab"), mode === inspectMode ? "World" : "Player");
  showTab("mode");
  updatePage();
}

function updatePage() {
  const [words, tone] = mode.status;
  setText(byId("status"), words);
  byId("status").dataset.tone = tone;
  const selecting = "Tap or drag a box to add to the selection";
  setText(byId("hint"), controls.isSelecting ? selecting : mode.hint(touchScreen.matches));
  setText(byId("world-name"), inspectMode.inspector?.name ?? "");
  const mistake = inspectMode.inspector?.mistake;
  showProblem(byId("mistake"), mistake ? `Not reloaded, so the old code runs on.\n${mistake}` : "");
  mode.updatePanel(performance.now());
  showStrip(mode.zone, mode.ownValues);
  selectionPanel.update();
  legend.update(mode.scene);
  inspectMode.scenery.updateLegend();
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

function drawBox([left, top, right, bottom]) {
  Object.assign(context, { fillStyle: `${WHITE}14`, strokeStyle: WHITE, lineWidth: 1 });
  context.fillRect(left, top, right - left, bottom - top);
  context.strokeRect(left, top, right - left, bottom - top);
}

function draw(now) {
  requestAnimationFrame(draw);
  const { viewport } = mode;
  clear(viewport);
  mode.draw(context, now);
  picker.draw(context);
  if (mode.scene) drawScale(context, viewport);
  if (controls.box) drawBox(controls.box);
  // Where Enter clicks.
  if (controls.isKeyed && viewport.isAdjusted)
    crosshair(context, [viewport.width / 2, viewport.height / 2], `${WHITE}a0`);
  const pointedAt = controls.pointer ? picker.entitiesAt(controls.pointer, controls.reach) : [];
  showTooltip(context, mode, pointedAt);
}

// In Play the commands stay in sight, since a selection is mostly made for one.
selection.onChange((what) => {
  if (what === "entities" && mode === inspectMode && selection.id !== null) showTab("selection");
});
addEventListener("hashchange", switchMode);
switchMode();
byId("join-button").focus({ preventScroll: true });
setInterval(updatePage, PAGE_UPDATE_MS);
requestAnimationFrame(draw);
