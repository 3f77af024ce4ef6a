// A day's entries, inside its week. Days are this browser's.

import { button, byId, duration, element, oneAtATime, percent, setText, syncChildren, timeOfDay } from "./dom.js";
import { drawJournal } from "./journal.js";
import { fetchFile } from "./media.js";
import { answer, momentCard, nameForm } from "./moments.js";
import { request, toast } from "./requests.js";
import { state } from "./state.js";
import { currentView, go, link, onView, showView } from "./views.js";

const HUES = [168, 28, 222, 330, 262, 92, 196, 4, 48, 292];
const SHOWN_TOTALS = 8;
const HOUR = 3600e3;

let day = midnight(new Date());
let hues = new Map();

function midnight(date, later = 0) {
  return new Date(date.getFullYear(), date.getMonth(), date.getDate() + later);
}

const nameOf = (date) => date.toLocaleDateString("sv");
const monday = () => midnight(day, -((day.getDay() + 6) % 7));
const dates = (first, days) => new URLSearchParams({ from: first.toISOString(), to: midnight(first, days).toISOString() });
const seconds = ({ start, end }) => end - start;

function tinted(made, activity) {
  made.style.setProperty("--hue", hues.get(activity));
  return made;
}

function totals(entries) {
  const sums = new Map();
  for (const entry of entries) sums.set(entry.activity, (sums.get(entry.activity) ?? 0) + seconds(entry));
  return [...sums].sort((a, b) => b[1] - a[1]);
}

onView("diary", async (values, isCurrent) => {
  const status = await drawJournal();
  if (!status || !isCurrent()) return;
  const asked = new Date(`${values.get("day")}T12:00`);
  day = midnight(!isNaN(asked) ? asked : status.last && !(status.on && state.status.kind === "run") ? new Date(status.last) : new Date());
  byId("diary").hidden = !status.recordings;
  const days = [0, 1, 2, 3, 4, 5, 6].map((later) => midnight(monday(), later));
  const week = await request("GET", `diary?${dates(monday(), 7)}`);
  if (!week || !isCurrent()) return;
  const entries = within(week, day);
  hues = new Map(totals(week).map(([name], rank) => [name, HUES[rank % HUES.length]]));
  setText(byId("day-title"), day.toLocaleDateString([], { weekday: "long", day: "numeric", month: "long" }));
  byId("day").value = nameOf(day);
  drawWeek(days.map((date) => [date, totals(within(week, date))]));
  drawTotals(byId("day-totals"), entries);
  drawTotals(byId("week-totals"), week);
  drawRibbon(entries);
  byId("no-entries").hidden = entries.length > 0;
  syncChildren(byId("entries"), entries, { key: ({ utc, activity_id }) => utc + activity_id, create: entryRow, update: drawEntry });
});

// An entry that crosses midnight gives each day its own part.
function within(entries, date) {
  return entries.flatMap((entry) => {
    const began = Date.parse(entry.utc);
    const [from, to] = [Math.max(began, date), Math.min(began + 1000 * seconds(entry), midnight(date, 1))];
    if (to < from || from >= midnight(date, 1) || (to === from && seconds(entry))) return [];
    const [start, end] = [from, to].map((time) => entry.start + (time - began) / 1000);
    const id = `${entry.id.split("-")[0]}-${Math.round(1000 * start)}-${Math.round(1000 * end)}`;
    return [{ ...entry, id, start, end, utc: new Date(from).toISOString() }];
  });
}

function drawWeek(days) {
  const sum = (own) => own.reduce((total, [, spent]) => total + spent, 0);
  const most = Math.max(1, ...days.map(([, own]) => sum(own)));
  const columns = days.map(([date, own]) => {
    const parts = own.map(([name, spent]) => {
      const part = tinted(element("i", { title: `${name}: ${duration(spent)}` }), name);
      part.style.height = percent(spent / most);
      return part;
    });
    const label = element("span", {}, date.toLocaleDateString([], { weekday: "short" }), element("b", {}, date.getDate()));
    const properties = { href: link("diary", { day: nameOf(date) }), ariaCurrent: +date === +day ? "date" : null, title: duration(sum(own)) };
    return element("a", properties, element("div", {}, ...parts), label);
  });
  byId("week").replaceChildren(...columns);
}

function drawTotals(list, entries) {
  const all = totals(entries);
  const rows = all.slice(0, SHOWN_TOTALS).map(([name, spent]) => {
    const bar = element("i");
    bar.style.width = percent(spent / all[0][1]);
    return tinted(element("li", {}, element("span", {}, name), element("span", { className: "dim" }, duration(spent)), element("span", { className: "meter" }, bar)), name);
  });
  const rest = all.slice(SHOWN_TOTALS);
  if (rest.length) rows.push(element("li", { className: "dim" }, element("span", {}, `${rest.length} more`), duration(rest.reduce((sum, [, spent]) => sum + spent, 0))));
  list.replaceChildren(...(rows.length ? rows : [element("li", { className: "dim" }, "Nothing yet.")]));
}

function drawRibbon(entries) {
  byId("ribbon").hidden = !entries.length;
  if (!entries.length) return;
  const spans = entries.map((entry) => [Date.parse(entry.utc), Date.parse(entry.utc) + 1000 * seconds(entry)]);
  const [earliest, latest] = [spans[0][0], Math.max(...spans.map(([, to]) => to))];
  // Four equal steps, each a round length.
  const step = [15e3, 60e3, 300e3, 900e3, HOUR, 2 * HOUR, 3 * HOUR, 4 * HOUR, 7 * HOUR].find((each) => latest - earliest + ((earliest - day) % Math.min(each, HOUR)) <= 4 * each);
  const first = earliest - ((earliest - day) % Math.min(step, HOUR));
  const marks = entries.map((entry, index) => {
    const mark = tinted(element("i", { title: `${entry.activity}, ${timeOfDay(entry.utc)}` }), entry.activity);
    mark.style.left = percent((spans[index][0] - first) / step / 4);
    mark.style.width = percent((1000 * seconds(entry)) / step / 4);
    mark.onclick = () => Object.assign(byId("entries").children[index], { open: true }).scrollIntoView({ block: "center" });
    return mark;
  });
  byId("ribbon").firstElementChild.replaceChildren(...marks);
  byId("ribbon").lastElementChild.replaceChildren(...[0, 1, 2, 3, 4].map((n) => element("span", {}, timeOfDay(first + n * step, step < 60e3))));
}

function entryRow() {
  const row = element("details", { className: "entry" }, element("summary"));
  row.ontoggle = () => {
    row.querySelector(".moment")?.remove();
    if (row.open) row.append(entryCard(row.entry));
  };
  return row;
}

function drawEntry(row, entry) {
  row.entry = entry;
  const tick = entry.confirmed ? element("span", { className: "chip right" }, "confirmed") : "";
  const parts = [element("time", {}, timeOfDay(entry.utc)), element("b", {}, entry.activity), tick, element("span", { className: "dim" }, duration(seconds(entry)))];
  tinted(row, entry.activity).firstChild.replaceChildren(...parts);
}

function entryCard(entry) {
  const { id, activity } = entry;
  const say = async (answers) => (await answer({ activity, ...answers }, showView)) && showView();
  const really = nameForm("It was really…", "Change", (name) => say({ no: [id], really: name }));
  really.prepend(button("Right", () => say({ yes: [id] })), button("Wrong", () => say({ no: [id] }), "danger"));
  return momentCard(entry, really);
}

// The diary of today grows while it is looked at.
export function refreshDiary() {
  if (currentView().name === "diary" && +day === +midnight(new Date())) showView();
}

byId("day").onchange = ({ target }) => target.valueAsDate?.getFullYear() > 1969 && go("diary", { day: target.value });
byId("earlier").onclick = () => go("diary", { day: nameOf((day = midnight(day, -1))) });
byId("later").onclick = () => go("diary", { day: nameOf((day = midnight(day, 1))) });

byId("again").onclick = oneAtATime(async () => {
  toast("Going through the day again…");
  if (!(await request("POST", `diary/again?${dates(day, 1)}`))) return;
  toast("The day is worked out again, with all that you have taught.");
  showView();
});

byId("export").onsubmit = oneAtATime(async ({ target, submitter }) => {
  const span = { day: dates(day, 1), week: dates(monday(), 7), all: "" }[target.elements.span.value];
  const file = await fetchFile(`diary.${submitter.value}?${span}`);
  if (!file) return toast("The diary could not be exported.", { error: true });
  const href = URL.createObjectURL(file);
  element("a", { href, download: `diary-${nameOf(day)}.${submitter.value}` }).click();
  URL.revokeObjectURL(href);
});
