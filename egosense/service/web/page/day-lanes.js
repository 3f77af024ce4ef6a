// A day at a glance: a lane for each track, with that track's totals under it.

import { byId, duration, element, percent, timeOfDay } from "./dom.js";
import { openEpisodeAt, spanOf } from "./episodes.js";
import { inOrder, tinted } from "./tracks.js";

const SHOWN_TOTALS = 5;
const [MINUTE, HOUR] = [60e3, 3600e3];
// The axis has four steps of one of these lengths.
const STEPS = [15e3, 30e3, ...[1, 2, 5, 10, 15, 30, 45].map((n) => n * MINUTE), ...[1, 1.5, 2, 2.5, 3, 4, 5, 6, 7].map((n) => n * HOUR)];

// The lists that the user has opened in full, which stay so when they are drawn again.
const opened = new Set();

// `spent` has pairs of a name and its seconds.
export function totalsList(key, spent) {
  const items = [...spent].sort((a, b) => b[1] - a[1]).map(([name, seconds]) => tinted(element("li", {}, `${name} `, element("span", { className: "dim" }, duration(seconds))), name));
  const list = element("ul", { className: "totals" }, ...items);
  if (opened.has(key) || items.length <= SHOWN_TOTALS + 1) return list;
  const more = element("button", { className: "quiet", onclick: () => opened.add(key) && list.replaceChildren(...items) }, `${items.length - SHOWN_TOTALS} more`);
  list.replaceChildren(...items.slice(0, SHOWN_TOTALS), element("li", { className: "more" }, more));
  return list;
}

export function drawLanes(day, totals, entries, episodes) {
  byId("day-lanes").hidden = !episodes.length;
  if (!episodes.length) return;
  const [earliest, latest] = [spanOf(episodes[0])[0], spanOf(episodes.at(-1))[1]];
  const startFor = (step) => (step >= 6 * HOUR ? +day : earliest - ((earliest - day) % Math.min(step, step < HOUR ? 15 * MINUTE : HOUR)));
  const step = STEPS.find((each) => latest - startFor(each) <= 4 * each);
  const first = startFor(step);

  function mark(item, className, name) {
    const [from, to] = spanOf(item);
    const made = element("i", { className, title: `${name}, ${timeOfDay(from)} to ${timeOfDay(to)}`, onclick: () => openEpisodeAt((from + to) / 2) }, element("span", {}, name));
    made.style.left = percent((from - first) / step / 4);
    made.style.width = percent((to - from) / step / 4);
    return made;
  }

  // What no episode covers was not recorded, and shows the lane's own hatching.
  function lane(own) {
    const ground = episodes.map((episode) => mark(episode, episode.worn ? "recorded" : "unworn", episode.worn ? "recorded" : "not worn"));
    ground.push(...entries.filter(({ source }) => source === "added").map((entry) => mark(entry, "unrecorded", "not recorded")));
    const longestFirst = [...own].sort((a, b) => b.end - b.start - (a.end - a.start));
    const bars = longestFirst.map((entry) => tinted(mark(entry, "bar", entry.activity), entry.activity));
    return element("div", { className: "track", ariaHidden: true }, ...ground, ...bars);
  }

  const rows = inOrder(Object.keys(totals)).flatMap((track) => [
    element("h3", {}, track),
    lane(entries.filter((entry) => entry.track === track)),
    totalsList(`day ${track}`, Object.entries(totals[track])),
  ]);
  const ticks = [0, 1, 2, 3, 4].map((n) => element("span", {}, timeOfDay(first + n * step, step < MINUTE)));
  const key = (className, text) => element("span", {}, element("i", { className }), text);
  const legend = [key("recorded", "recorded, not named"), episodes.some(({ worn }) => !worn) ? key("unworn", "not worn") : "", key("unrecorded", "not recorded")];
  byId("day-lanes").replaceChildren(element("div", { className: "axis", ariaHidden: true }, ...ticks), ...(rows.length ? rows : [lane([])]), element("p", { className: "key dim" }, ...legend));
}
