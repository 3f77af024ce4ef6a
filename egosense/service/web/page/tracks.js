// Tracks and their names, in the same order and colours in every view.

export const BUILT_IN_TRACKS = ["task", "body", "place", "sound"];

const GOLDEN_ANGLE = 137.5;

// The user's own follow the built-in ones.
export const inOrder = (tracks) => [...new Set([...BUILT_IN_TRACKS.filter((track) => tracks.includes(track)), ...tracks])];

// Pairs of a track and those of the items that are on it.
export const byTrack = (items) => inOrder(items.map(({ track }) => track)).map((track) => [track, items.filter((item) => item.track === track)]);

const hues = new Map();

// Each new name's colour is far from the last few's.
export function tinted(made, name) {
  if (!hues.has(name)) hues.set(name, (168 + GOLDEN_ANGLE * hues.size) % 360);
  made.style.setProperty("--hue", hues.get(name));
  return made;
}
