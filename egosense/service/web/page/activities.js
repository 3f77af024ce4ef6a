// The list of activities, by track: adding, teaching, switching and settings.

import { drawTrust } from "./backtest.js";
import { SENSOR_NAMES, byId, count, element, fromTemplate, oneAtATime, setText, syncChildren } from "./dom.js";
import { drawExamples } from "./examples.js";
import { request, teach, toast } from "./requests.js";
import { state } from "./state.js";
import { BUILT_IN_TRACKS, byTrack, inOrder } from "./tracks.js";
import { link } from "./views.js";

const SHOWN_ACTIVITIES = 200;
const LAST_SECONDS = 10;

const pathOf = ({ id }) => `activities/${encodeURIComponent(id)}`;
const sensorsInUse = () => Object.keys(state.status.sensors).filter((name) => ["live", "standby"].includes(state.status.sensors[name].state));
const isJudged = ({ sensors }) => sensors.some((sensor) => sensorsInUse().includes(sensor));
const inWords = (sensors, type) => new Intl.ListFormat("en", { type }).format(sensors.map((sensor) => SENSOR_NAMES[sensor].toLowerCase()));
const VIEWS = { all: () => true, on: ({ enabled }) => enabled, judged: isJudged };

// The ids that are ticked, while the user chooses which to keep.
let chosen = null;
let drawnFor = null;

export function drawActivities() {
  drawnFor = sensorsInUse().join();
  const wanted = byId("filter").value.trim().toLowerCase();
  const matches = state.activities
    .filter((activity) => activity.name.toLowerCase().includes(wanted) && VIEWS[byId("which").value](activity))
    .sort((a, b) => a.built_in - b.built_in || a.name.localeCompare(b.name));
  const shown = new Set(matches.slice(0, SHOWN_ACTIVITIES));
  // One flat list, so that a row which moves to another track keeps the focus.
  const items = byTrack(matches).flatMap(([track, own]) => [{ id: `track ${track}`, track, own }, ...own.filter((each) => shown.has(each))]);
  syncChildren(byId("activity-list"), items, {
    key: ({ id }) => id,
    create: ({ own }) => fromTemplate(own ? "track-heading" : "activity-row"),
    update: (row, item) => (item.own ? drawHeading : drawRow)(row, item),
  });
  const more = matches.length - SHOWN_ACTIVITIES;
  setText(byId("more-activities"), more > 0 ? `${more} more. Filter to find them.` : matches.length ? "" : "None here yet.");
  setText(byId("activity-count"), chosen ? "Tick those to keep. The rest are switched off, except context such as places." : overview());
  byId("activities").classList.toggle("choosing", Boolean(chosen));
  byId("only-these").disabled = !chosen?.size;
  setText(byId("only-these"), `Only these (${chosen?.size ?? 0})`);
  byId("names").replaceChildren(...state.activities.map(({ name }) => element("option", { value: name })));
}

export function followSensors() {
  if (drawnFor !== sensorsInUse().join()) drawActivities();
}

function overview() {
  const enabled = state.activities.filter(VIEWS.on);
  const on = `${enabled.length} of ${state.activities.length} are on.`;
  if (state.status.kind === "journal") return on;
  return sensorsInUse().length ? `${on} With ${inWords(sensorsInUse(), "conjunction")}, ${enabled.filter(isJudged).length} can be judged now.` : `${on} No sensor is in use.`;
}

let backgroundCount = 0;

export async function drawBackground() {
  if (backgroundCount === state.status.background_examples) return;
  const background = await request("GET", "background", undefined, { quiet: true });
  if (!background) return;
  backgroundCount = background.length;
  byId("background").hidden = !background.length;
  setText(byId("background").querySelector(".kind"), count(background.length, "example"));
  drawExamples(byId("background").querySelector(".examples"), background, "Background");
}

function drawHeading(heading, { track, own }) {
  const on = own.filter(VIEWS.on).length;
  setText(heading.querySelector("h3"), track);
  setText(heading.querySelector("span"), `${on} of ${own.length} on`);
  const all = heading.querySelector("button");
  setText(all, on ? "All off" : "All on");
  all.ariaLabel = `${all.textContent}: ${track}`;
  all.onclick = () => switchSeveral(own, () => !on);
}

// `isOn` says how each should end up.
async function switchSeveral(activities, isOn) {
  const changed = activities.filter((each) => each.enabled !== isOn(each));
  const [disable, enable] = [true, false].map((was) => changed.filter(({ enabled }) => enabled === was).map(({ id }) => id));
  if (!(await request("PATCH", "activities", { enable, disable }))) return false;
  const undo = async () => (await request("PATCH", "activities", { enable: disable, disable: enable })) && toast("They are as they were.");
  toast(`Switched ${enable.length} on and ${disable.length} off.`, { undo });
  return true;
}

function drawRow(row, activity) {
  const part = (selector) => row.querySelector(selector);
  const taught = activity.examples.filter(({ is_counter }) => !is_counter).length;
  const origin = taught ? count(taught, "example") : activity.built_in ? "built in" : "words only";
  row.classList.toggle("disabled", !activity.enabled);
  part(".name").textContent = activity.name;
  part(".kind").textContent = [origin, !activity.events && "context", lack(activity)].filter(Boolean).join(" · ");
  part(".judges").replaceChildren(...activity.sensors.map(sensorChip));
  Object.assign(part(".switch"), { ariaLabel: activity.name, ariaChecked: activity.enabled, onclick: () => request("PATCH", pathOf(activity), { enabled: !activity.enabled }) });
  Object.assign(part(".keep"), { ariaLabel: `Keep ${activity.name}`, checked: Boolean(chosen?.has(activity.id)) });
  part(".keep").onchange = ({ target }) => {
    chosen[target.checked ? "add" : "delete"](activity.id);
    drawActivities();
  };
  drawExamples(part(".examples"), activity.examples, "Example");
  part(".teach").onclick = oneAtATime(() => teach({ activity: activity.name }));
  part(".test").hidden = !taught;
  part(".test").onclick = oneAtATime(() => drawTrust(part(".trust"), activity.name));
  part(".review").href = link("review", { activity: activity.id });
  part(".remove").hidden = activity.built_in;
  part(".remove").onclick = () => {
    const loss = activity.examples.length ? ` and its ${count(activity.examples.length, "example")}` : "";
    if (confirm(`Remove “${activity.name}”${loss}?`)) request("DELETE", pathOf(activity));
  };
  drawSettings(row, activity);
}

function lack(activity) {
  if (!activity.enabled) return "";
  if (!activity.sensors.length) return "needs an example";
  return state.status.kind === "journal" || isJudged(activity) ? "" : `needs ${inWords(activity.sensors, "disjunction")}`;
}

function drawSettings(row, activity) {
  const tracks = inOrder([...BUILT_IN_TRACKS, ...state.activities.map(({ track }) => track), ""]);
  syncChildren(row.querySelector("[name=track]"), tracks, { key: String, create: (track) => new Option(track || "A new track…", track), update() {} });
  for (const field of row.querySelectorAll("[name]")) {
    if (field !== document.activeElement || field.type === "select-one") fill(field, activity);
    field.onchange = async () => {
      const value = read(field);
      const saved = value !== null && field.reportValidity() && (await request("PATCH", pathOf(activity), { [field.name]: value }));
      if (saved) toast(`Saved “${saved.name}”.`);
      else fill(field, activity);
    };
  }
  const threshold = row.querySelector("[name=threshold]");
  threshold.oninput = () => (row.querySelector(".value").textContent = threshold.valueAsNumber.toFixed(2));
  threshold.oninput();
}

function fill(field, activity) {
  const value = activity[field.name];
  if (field.type === "checkbox") field.checked = value;
  else field.value = Array.isArray(value) ? value.join("\n") : value;
}

// Null if the user thinks better of it.
function read(field) {
  if (field.type === "checkbox") return field.checked;
  if (field.type === "textarea") return field.value.split("\n").filter((line) => line.trim());
  if (field.type === "select-one") return field.value || prompt("The new track’s name. Names on one track exclude each other.") || null;
  return field.type === "text" ? field.value : field.valueAsNumber;
}

function sensorChip(sensor) {
  const name = SENSOR_NAMES[sensor];
  const isIdle = state.status.kind !== "journal" && !sensorsInUse().includes(sensor);
  const chip = element("span", { className: isIdle ? "chip idle" : "chip", title: `${name} can recognise this${isIdle ? ", but is not in use" : ""}` }, name);
  if (!isIdle) chip.dataset.sensor = sensor;
  return chip;
}

function choose(ids) {
  chosen = ids;
  drawActivities();
  byId(ids ? "stop-choosing" : "choose").focus();
}

const underWay = new Set();

byId("filter").oninput = byId("which").onchange = drawActivities;
byId("choose").onclick = () => choose(new Set());
byId("stop-choosing").onclick = () => choose(null);
byId("only-these").onclick = oneAtATime(async () => (await switchSeveral(state.activities, ({ id, events, enabled }) => chosen.has(id) || (enabled && !events))) && choose(null));
byId("add-form").onsubmit = (submit) => {
  submit.preventDefault();
  const { target, submitter } = submit;
  const key = `${submitter.value} ${target.elements.activity.value}`;
  if (!underWay.has(key)) underWay.add(key) && addOrTeach(submit).finally(() => underWay.delete(key));
};

async function addOrTeach(submit) {
  const form = submit.target;
  const name = form.elements.activity.value;
  const actions = {
    teach: () => teach({ activity: name }),
    last: () => teach({ activity: name, last: LAST_SECONDS }),
    async add() {
      toast(`Learning the words “${name}”…`);
      const added = await request("POST", "activities", { name });
      if (added) toast(`Added “${added.name}”. The camera knows it by name; show it once to teach the other sensors.`);
      return added;
    },
  };
  // Someone who types on while this one is under way keeps their text.
  if ((await actions[submit.submitter.value]()) && form.elements.activity.value === name) form.reset();
}
