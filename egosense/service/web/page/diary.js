// A day, inside its week: what to ask for, the figures at the top, and getting to other days.

import { drawLanes, totalsList } from "./day-lanes.js";
import { byId, dayName, duration, element, oneAtATime, percent, setText } from "./dom.js";
import { drawCorrections } from "./editing.js";
import { drawEpisodes } from "./episodes.js";
import { dates, drawJournal, inZone, inTheDiary, midnight } from "./journal.js";
import { fetchFile } from "./media.js";
import { request, toast } from "./requests.js";
import { state } from "./state.js";
import { inOrder, tinted } from "./tracks.js";
import { currentView, go, link, onView, showView } from "./views.js";

const LEAST_REFRESH_MILLISECONDS = 3000;
// Keeping today's page current takes at most this share of the time.
const REFRESH_SHARE = 0.05;

let day = midnight(new Date());
let refreshAt = 0;

const monday = () => midnight(day, -((day.getDay() + 6) % 7));
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

onView("diary", async (values, isCurrent) => {
  const began = performance.now();
  refreshAt = began + LEAST_REFRESH_MILLISECONDS / REFRESH_SHARE;
  const status = await drawJournal();
  if (!status || !isCurrent()) return;
  const asked = new Date(`${values.get("day")}T12:00`);
  const latest = status.last && !(status.on && state.status.kind === "run") ? new Date(Date.parse(status.last) - 1) : new Date();
  day = midnight(isNaN(asked) ? latest : asked);
  const [week, entries, episodes, corrections] = await Promise.all([`diary/totals?${dates(monday(), 7)}`, `diary?${dates(day, 1)}`, `diary/episodes?${dates(day, 1)}`, `diary/corrections?${dates(day, 1)}`].map((path) => request("GET", path)));
  refreshAt = performance.now() + Math.max(LEAST_REFRESH_MILLISECONDS, (performance.now() - began) / REFRESH_SHARE);
  if (!week || !entries || !episodes || !corrections || !isCurrent()) return;
  const figures = week.find(({ date }) => date === dayName(day));
  byId("diary").hidden = !status.first;
  setText(byId("day-title"), day.toLocaleDateString([], { weekday: "long", day: "numeric", month: "long", year: "numeric" }));
  byId("day").value = dayName(day);
  byId("earlier").disabled = !(Date.parse(status.first) < day);
  byId("later").disabled = !(Date.parse(status.last) > midnight(day, 1));
  byId("no-entries").hidden = Boolean(figures);
  drawFigures(figures);
  drawLanes(day, figures?.totals ?? {}, entries, episodes);
  drawEpisodes(episodes, entries);
  drawCorrections(corrections);
  drawWeek(week);
});

function drawFigures({ recorded, unrecorded, unworn, steps, added } = {}) {
  const figures = [
    recorded !== undefined && ["Recorded", duration(recorded - added)],
    added && ["Added by you", duration(added)],
    Number.isFinite(steps) && ["Steps", steps.toLocaleString()],
    unworn && ["Not worn", duration(unworn)],
    unrecorded && ["Not recorded", duration(unrecorded)],
  ];
  byId("day-figures").replaceChildren(...figures.filter(Boolean).map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value))));
}

// A column is as tall as the time recorded, and coloured by the track that tells most of it.
function drawWeek(week) {
  const most = Math.max(1, ...week.map(({ recorded }) => recorded));
  const columns = [0, 1, 2, 3, 4, 5, 6].map((later) => {
    const date = midnight(monday(), later);
    const { recorded = 0, totals = {} } = week.find((each) => each.date === dayName(date)) ?? {};
    const [fullest = {}] = Object.values(totals).sort((a, b) => sum(Object.values(b)) - sum(Object.values(a)));
    const parts = Object.entries(fullest).map(([name, spent]) => {
      const part = tinted(element("i", { title: `${name}: ${duration(spent)}` }), name);
      part.style.height = percent(spent / recorded);
      return part;
    });
    const column = element("div", { hidden: !recorded }, ...parts);
    column.style.height = percent(recorded / most);
    const label = element("span", {}, date.toLocaleDateString([], { weekday: "narrow" }), element("b", {}, date.getDate()));
    const title = `${date.toLocaleDateString([], { dateStyle: "full" })}: ${recorded ? duration(recorded) : "nothing"} recorded`;
    return element("a", { href: link("diary", { day: dayName(date) }), ariaCurrent: +date === +day ? "date" : null, title, ariaLabel: title }, element("div", {}, column), label);
  });
  byId("week").replaceChildren(...columns);
  const tracks = new Map();
  for (const [track, own] of week.flatMap(({ totals }) => Object.entries(totals))) {
    const spent = tracks.get(track) ?? tracks.set(track, new Map()).get(track);
    for (const [name, seconds] of Object.entries(own)) spent.set(name, (spent.get(name) ?? 0) + seconds);
  }
  byId("week-totals").replaceChildren(...inOrder([...tracks.keys()]).flatMap((track) => [element("h3", {}, track), totalsList(`week ${track}`, [...tracks.get(track)])]));
}

// The diary of today grows while it is looked at.
export function refreshDiary() {
  if (currentView().name === "diary" && +day === +midnight(new Date()) && performance.now() > refreshAt) showView();
}

// Another tab, or a command, may have edited it meanwhile.
for (const event of ["focus", "visibilitychange"]) addEventListener(event, () => !document.hidden && currentView().name === "diary" && showView());

// To the nearest day on that side with something recorded, however far away it is.
const turn = oneAtATime(async (isLater) => {
  const side = isLater ? { from: midnight(day, 1).toISOString() } : { to: day.toISOString() };
  // The search widens, since the totals of a long journal take a while.
  for (const reach of [7, 90, null]) {
    const far = reach && { [isLater ? "to" : "from"]: midnight(day, isLater ? reach + 1 : -reach).toISOString() };
    const found = await request("GET", `diary/totals?${inZone({ ...side, ...far })}`);
    if (!found) return;
    if (!found.length) continue;
    const { date } = found.at(isLater ? 0 : -1);
    day = midnight(new Date(`${date}T12:00`));
    return go("diary", { day: date });
  }
});

byId("day").onchange = ({ target }) => target.valueAsDate?.getFullYear() > 1969 && go("diary", { day: target.value });
byId("earlier").onclick = () => turn(false);
byId("later").onclick = () => turn(true);

byId("again").onclick = oneAtATime(async () => {
  toast("Going through the day again…");
  const revision = await request("POST", `diary/again?${dates(day, 1)}`);
  if (revision) toast(inTheDiary(revision));
  showView();
});

byId("export").onsubmit = oneAtATime(async ({ target, submitter }) => {
  const span = { day: dates(day, 1), week: dates(monday(), 7), all: inZone({}) }[target.elements.span.value];
  const file = await fetchFile(`diary.${submitter.value}?${span}`);
  if (!file) return toast("The diary could not be exported.", { error: true });
  const href = URL.createObjectURL(file);
  element("a", { href, download: `diary-${dayName(day)}.${submitter.value}` }).click();
  URL.revokeObjectURL(href);
});
