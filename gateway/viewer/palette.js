// The canvas's colours and font. style.css has the page's.

export const BACKGROUND = "#0a0e15";
export const MAP = "#0f1520";
export const LINE = "#273246";
export const TEXT = "#e8edf5";
export const MUTED = "#93a1b8";
export const GOOD = "#4fd6b0";
export const WARN = "#ffc860";
export const BAD = "#ff8080";
export const WHITE = "#ffffff";

const REGION_COLOURS = [
  ...["#5eb1ff", "#4fd6b0", "#ff8fab", "#b49bff"],
  ...["#b5dd6a", "#ff9f68", "#62d9ee", "#e58df0"],
];

/** None is close to the colours that mark named, entering and leaving entities. */
const KIND_COLOURS = [
  "#c9b6ff",
  "#c5e384",
  "#8fd0ff",
  "#f0a6f5",
  "#d9c3a5",
  "#7fe6e6",
  "#8c9eff",
  "#c4ccd8",
];

export const regionColour = (id) => REGION_COLOURS[id % REGION_COLOURS.length];

export function kindColour(kind) {
  let hash = 0;
  for (const character of kind) hash = (hash * 31 + character.codePointAt(0)) >>> 0;
  return KIND_COLOURS[hash % KIND_COLOURS.length];
}

export const loadColour = (load) => (load < 0.6 ? GOOD : load < 0.9 ? WARN : BAD);

export const font = (size, weight = 400) =>
  `${weight} ${size}px system-ui, -apple-system, "Segoe UI", "Liberation Sans", sans-serif`;
