// The journal's own controls: its switch, adding recordings, and forgetting.

import { button, byId, count, dayAndTime, dayName, duration, element, forPage, oneAtATime, setText } from "./dom.js";
import { addToToast, request, toast } from "./requests.js";
import { currentView, link, showView } from "./views.js";

const megabytes = (bytes) => `${(bytes / 1e6).toLocaleString([], { maximumFractionDigits: bytes < 1e7 ? 1 : 0 })} MB`;
const instant = (field) => new Date(field.value).toISOString();

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;

// A query whose days are this browser's.
export const inZone = (values) => new URLSearchParams({ ...values, zone });

export const midnight = (date, later = 0) => new Date(date.getFullYear(), date.getMonth(), date.getDate() + later);

export const dates = (first, days) => inZone({ from: first.toISOString(), to: midnight(first, days).toISOString() });

export const inTheDiary = ({ message, changes }) => `In the diary: ${Object.keys(changes).length ? message : "no change."}`;

const staleDays = new Set();

const workOutStaleDays = oneAtATime(async () => {
  for (const day of staleDays) {
    staleDays.delete(day);
    const revision = await request("POST", `diary/again?${dates(new Date(day), 1)}&keep_others=true`);
    // The answer's own span was in the diary before this began.
    if (revision && Object.keys(revision.changes).length) addToToast(`Elsewhere in that day: ${revision.message}`);
    if (currentView().name === "diary") showView();
  }
});

// Recognises their days again while the user goes on. Answers that come meanwhile share the next turn.
export function workOutSoon(moments) {
  for (const { utc } of moments) staleDays.add(+midnight(new Date(utc)));
  workOutStaleDays();
}

// Resolves to whether it was taken back.
export async function undoChange(change) {
  toast("Taking it back…");
  const revision = await request("DELETE", `diary/corrections/${change}?${inZone({})}`);
  if (revision) toast(`It is taken back. ${inTheDiary(revision)}`);
  if (currentView().name === "diary") showView();
  return Boolean(revision);
}

// Resolves to the journal's status, or to null.
export async function drawJournal() {
  const status = await request("GET", "journal", undefined, { quiet: true });
  if (!status) return null;
  const { on, pictures, recordings, seconds, bytes, limit_bytes } = status;
  byId("offer").hidden = on;
  byId("keeping").hidden = !on;
  byId("journal-switch").ariaChecked = on;
  Object.assign(byId("keep-pictures"), { checked: pictures, disabled: !on });
  setText(byId("offer-limit"), megabytes(limit_bytes));
  const held = recordings ? `${duration(seconds)} to search, in ${megabytes(bytes)} of at most ${megabytes(limit_bytes)}.` : "It is empty.";
  setText(byId("journal-holds"), `${on ? "On whenever egosense runs." : "Off: nothing new is kept."} ${held}`);
  return status;
}

async function change(method, path, body) {
  const reply = await request(method, path, body);
  await drawJournal();
  showView();
  return reply;
}

const put = oneAtATime((settings) => change("PUT", "journal", settings));
byId("switch-on").onclick = () => put({ on: true, pictures: byId("offer-pictures").checked });
byId("journal-switch").onclick = ({ target }) => put({ on: target.ariaChecked !== "true" });
byId("keep-pictures").onchange = ({ target }) => put({ on: true, pictures: target.checked });

byId("add-recordings").onsubmit = oneAtATime(async ({ target }) => {
  const { source, at } = target.elements;
  // A file manager copies a path in quotes.
  const sources = [source.value.trim().replace(/^"(.*)"$/, "$1")];
  if (await add({ sources, at: at.value ? instant(at) : null })) target.reset();
});

// Resolves to whether all went in.
async function add(asked) {
  toast("Adding… A long recording takes a while, and goes on if you leave.");
  const added = await change("POST", `journal/recordings?${inZone({})}`, asked);
  return Boolean(added) && showAdded(added, asked);
}

export function showAdded(added, asked) {
  const outcomes = added.map(({ outcome }) => outcome);
  const tally = [...new Set(outcomes)].map((outcome) => `${outcomes.filter((each) => each === outcome).length} ${outcome}`);
  toast(`${count(added.length, "recording")}: ${tally.join(", ")}.`, { error: outcomes.includes("failed") });
  byId("added").replaceChildren(...added.map(addedRow));
  if (asked && outcomes.includes("forgotten")) byId("added").append(element("li", {}, button("Bring back what was forgotten", () => add({ ...asked, restore: true }))));
  return !outcomes.includes("failed");
}

function addedRow({ source, outcome, utc, note }) {
  const when = utc ? [", from ", element("a", { href: link("diary", { day: dayName(new Date(utc)) }) }, dayAndTime(utc))] : [];
  return element("li", {}, `${source}: `, element("b", {}, outcome), ...when, ". ", element("span", { className: "dim" }, forPage(note ?? "")));
}

byId("forget").onsubmit = oneAtATime(async ({ target, submitter }) => {
  const { from, to } = target.elements;
  const isAll = submitter.value === "all";
  const span = isAll ? {} : { from: instant(from), to: instant(to) };
  const what = isAll ? "the whole journal" : `${dayAndTime(span.from)} to ${dayAndTime(span.to)}`;
  const loss = await request("GET", `journal/loss?${inZone(span)}`, undefined, { quiet: true });
  if (!confirm(`Forget ${what}? ${loss?.message ?? ""} This cannot be undone.`)) return;
  const reply = await change("DELETE", `journal?${inZone(isAll ? { everything: true } : span)}`);
  byId("added").replaceChildren();
  if (reply) toast(reply.message);
});
