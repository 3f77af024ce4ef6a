// A day as a column of cards, each with its entries folded inside.

import { button, byId, count, duration, element, fromTemplate, setText, syncChildren, timeOfDay } from "./dom.js";
import { drawEditor, offerToAdd, setUpEditor } from "./editing.js";
import { mediaOf } from "./media.js";
import { answer, momentCard, nameForm } from "./moments.js";
import { byTrack, tinted } from "./tracks.js";
import { showView } from "./views.js";

const LEAST_GAP_MILLISECONDS = 1000;

// Of an episode or an entry, in the clock's milliseconds.
export const spanOf = ({ utc, seconds, start, end }) => [Date.parse(utc), Date.parse(utc) + 1000 * (seconds ?? end - start)];

export function drawEpisodes(episodes, entries) {
  const items = episodes.flatMap((episode, index) => {
    const [from, to] = [index && spanOf(episodes[index - 1])[1], spanOf(episode)[0]];
    return index && to - from > LEAST_GAP_MILLISECONDS ? [{ utc: `after ${from}`, gap: [from, to] }, episode] : [episode];
  });
  syncChildren(byId("episodes"), items, {
    key: ({ utc }) => utc,
    create: ({ gap }) => (gap ? element("li", { className: "gap dim" }, element("span"), button("Fill it in", ({ target }) => offerToAdd(target.parentNode.gap), "quiet")) : createCard()),
    update: (row, item) => (item.gap ? drawGap(row, item.gap) : drawCard(row, item, entries, episodes[episodes.indexOf(item) + 1])),
  });
}

function drawGap(row, gap) {
  row.gap = gap;
  setText(row.firstChild, `Not recorded for ${duration((gap[1] - gap[0]) / 1000)}`);
}

export function openEpisodeAt(time) {
  const row = [...byId("episodes").children].findLast(({ episode }) => episode && spanOf(episode)[0] <= time);
  if (!row) return;
  row.querySelector("details").open = true;
  row.scrollIntoView({ block: "center" });
}

function createCard() {
  const row = fromTemplate("episode");
  setUpEditor(row);
  row.querySelector("details").ontoggle = () => drawEntries(row);
  return row;
}

function drawCard(row, episode, entries, next) {
  const part = (selector) => row.querySelector(selector);
  const [from, to] = spanOf(episode);
  const overlaps = ([start, end]) => start < to && (end - from > 1 || start >= from);
  // One that is still growing keeps its pictures, which would otherwise blink.
  if (!row.episode) part(".glance").append(episode.worn ? mediaOf(`moments/${episode.id}`, { brief: true }) : "");
  Object.assign(row, { episode, span: [from, to], next: next && spanOf(next), entries: entries.filter((entry) => overlaps(spanOf(entry))) });
  const [[, [lead]] = [null, []]] = byTrack(Object.entries(episode.tracks).map(([track, name]) => ({ track, name })));
  row.classList.toggle("unnamed", !lead);
  if (lead) tinted(row, lead.name);
  setText(part("time"), timeOfDay(from));
  setText(part("h3"), episode.title);
  setText(part(".about"), `${duration(episode.seconds)} · until ${timeOfDay(to)}${episode.name ? " · named by you" : ""}`);
  setText(part(".folded"), row.entries.length ? `Edit · ${count(row.entries.length, "entry", "entries")}` : "Name it");
  drawEditor(row);
  drawEntries(row);
}

function drawEntries(row) {
  const shown = row.querySelector("details").open ? row.entries : [];
  syncChildren(row.querySelector(".entries"), shown, { key: ({ utc, activity_id }) => utc + activity_id, create: entryRow, update: drawEntry });
}

function entryRow() {
  const row = element("details", { className: "entry" }, element("summary"));
  row.ontoggle = () => {
    row.querySelector(".moment")?.remove();
    if (row.open) row.append(entryCard(row));
  };
  return row;
}

function drawEntry(row, entry) {
  row.entry = entry;
  const tick = entry.confirmed ? element("span", { className: "chip right" }, "confirmed") : "";
  const parts = [element("time", {}, timeOfDay(entry.utc)), element("b", {}, entry.activity), tick, element("span", { className: "dim" }, duration(entry.end - entry.start))];
  tinted(row, entry.activity).firstChild.replaceChildren(...parts);
}

function entryCard({ entry }) {
  const { id, activity } = entry;
  if (entry.source === "added") return element("p", { className: "moment dim" }, "You added this. Nothing was recorded.");
  const say = async (answers) => (await answer({ activity, ...answers }, [entry])) && showView();
  const really = nameForm("It was really…", "Change", (name) => say({ no: [id], really: name }));
  really.prepend(button("Right", () => say({ yes: [id] })), button("Wrong", () => say({ no: [id] }), "danger"));
  return momentCard(entry, really);
}
