// A day as a column of cards, each with its entries folded inside.

import { button, byId, count, duration, element, fromTemplate, setText, syncChildren, timeOfDay } from "./dom.js";
import { inZone, workOutAgain } from "./journal.js";
import { mediaOf } from "./media.js";
import { answer, momentCard, nameForm } from "./moments.js";
import { request, toast } from "./requests.js";
import { byTrack, tinted } from "./tracks.js";
import { showView } from "./views.js";

const LEAST_GAP_MILLISECONDS = 1000;

// Of an episode or an entry, in the clock's milliseconds.
export const spanOf = ({ utc, seconds, start, end }) => [Date.parse(utc), Date.parse(utc) + 1000 * (seconds ?? end - start)];

export function drawEpisodes(episodes, entries) {
  const items = episodes.flatMap((episode, index) => {
    const [from, to] = [index && spanOf(episodes[index - 1])[1], spanOf(episode)[0]];
    return index && to - from > LEAST_GAP_MILLISECONDS ? [{ utc: `after ${from}`, gap: (to - from) / 1000 }, episode] : [episode];
  });
  syncChildren(byId("episodes"), items, {
    key: ({ utc }) => utc,
    create: ({ gap }) => (gap ? element("li", { className: "gap dim" }) : createCard()),
    update: (row, item) => (item.gap ? setText(row, `Not recorded for ${duration(item.gap)}`) : drawCard(row, item, entries)),
  });
}

export function openEpisodeAt(time) {
  const row = [...byId("episodes").children].findLast(({ episode }) => episode && spanOf(episode)[0] <= time);
  if (!row) return;
  row.querySelector("details").open = true;
  row.scrollIntoView({ block: "center" });
}

function createCard() {
  const row = fromTemplate("episode");
  const form = nameForm("What was this?", "Name it", async (activity) => (await nameEpisode(row.episode, activity)) && form.reset());
  row.querySelector(".inside").prepend(form);
  row.querySelector("details").ontoggle = () => drawEntries(row);
  return row;
}

function drawCard(row, episode, entries) {
  const part = (selector) => row.querySelector(selector);
  const [from, to] = spanOf(episode);
  const overlaps = ([start, end]) => start < to && (end - from > 1 || start >= from);
  // One that is still growing keeps its pictures, which would otherwise blink.
  if (!row.episode) part(".glance").append(episode.worn ? mediaOf(`moments/${episode.id}`, { brief: true }) : "");
  Object.assign(row, { episode, entries: entries.filter((entry) => overlaps(spanOf(entry))) });
  const [[, [lead]] = [null, []]] = byTrack(Object.entries(episode.tracks).map(([track, name]) => ({ track, name })));
  row.classList.toggle("unnamed", !lead);
  if (lead) tinted(row, lead.name);
  setText(part("time"), timeOfDay(from));
  setText(part("h3"), episode.title);
  setText(part(".about"), `${duration(episode.seconds)} · until ${timeOfDay(to)}`);
  setText(part(".folded"), row.entries.length ? count(row.entries.length, "entry", "entries") : "Name it");
  drawEntries(row);
}

function drawEntries(row) {
  const shown = row.querySelector("details").open ? row.entries : [];
  syncChildren(row.querySelector(".entries"), shown, { key: ({ utc, activity_id }) => utc + activity_id, create: entryRow, update: drawEntry });
}

async function nameEpisode(episode, activity) {
  const [from, to] = spanOf(episode).map((time) => new Date(time).toISOString());
  const taught = await request("POST", `journal/teach?${inZone({ from, to })}`, { activity });
  if (!taught) return false;
  const undo = async () => {
    for (const change of new Set(taught.map((each) => each.change))) if (!(await request("POST", `changes/${change}/undo`))) return;
    toast("The name is taken back.");
    corrected(episode);
  };
  toast(taught.at(-1).message, { undo });
  corrected(episode);
  return true;
}

// The correction shows at once, and what follows from it when that is known.
function corrected({ utc }) {
  showView();
  workOutAgain(new Date(utc));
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
  const say = async (answers) => (await answer({ activity, ...answers }, () => corrected(entry))) && corrected(entry);
  const really = nameForm("It was really…", "Change", (name) => say({ no: [id], really: name }));
  really.prepend(button("Right", () => say({ yes: [id] })), button("Wrong", () => say({ no: [id] }), "danger"));
  return momentCard(entry, really);
}
