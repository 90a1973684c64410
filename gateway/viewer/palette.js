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

/** None is the colour of a selection, a handoff, or an entity that enters or leaves. */
export const KIND_COLOURS = [
  ...["#6cb8ff", "#f59be8", "#b5e061", "#ff9a5c"],
  ...["#6fe3e8", "#ab9bff", "#d9c3a5", "#f7f29a"],
];

export const OWN = "#5eb1ff";
export const ALLY = "#7fe6c4";
export const ENEMY = "#ff7a59";
export const TEAM_COLOURS = [OWN, ENEMY, "#b5e061", "#f59be8", "#ab9bff", "#6fe3e8"];

export const regionColour = (id) => REGION_COLOURS[id % REGION_COLOURS.length];

export const loadColour = (load) => (load < 0.6 ? GOOD : load < 0.9 ? WARN : BAD);

export const font = (size, weight = 400) =>
  `${weight} ${size}px system-ui, -apple-system, "Segoe UI", "Liberation Sans", sans-serif`;
