// The list of activities: adding, teaching, settings and examples.

import { SENSOR_NAMES, button, byId, count, element, fromTemplate, oneAtATime, setText, syncChildren } from "./dom.js";
import { request, teach, toast } from "./requests.js";
import { state } from "./state.js";
import { link } from "./views.js";

const SHOWN_ACTIVITIES = 100;
const LAST_SECONDS = 10;

const pathOf = ({ id }) => `activities/${encodeURIComponent(id)}`;

export function drawActivities() {
  const wanted = byId("filter").value.trim().toLowerCase();
  const matches = state.activities
    .filter(({ name }) => name.toLowerCase().includes(wanted))
    .sort((a, b) => a.built_in - b.built_in || a.name.localeCompare(b.name));
  syncChildren(byId("activity-list"), matches.slice(0, SHOWN_ACTIVITIES), {
    key: ({ id }) => id,
    create: () => fromTemplate("activity-row"),
    update: drawRow,
  });
  const more = matches.length - SHOWN_ACTIVITIES;
  setText(byId("more-activities"), more > 0 ? `${more} more. Filter to find them.` : matches.length ? "" : "None here yet.");
  byId("names").replaceChildren(...state.activities.map(({ name }) => element("option", { value: name })));
}

let backgroundCount = 0;

export async function drawBackground() {
  if (backgroundCount === state.status.background_examples) return;
  const background = await request("GET", "background", undefined, { quiet: true });
  if (!background) return;
  backgroundCount = background.length;
  byId("background").hidden = !background.length;
  setText(byId("background").querySelector(".kind"), count(background.length, "example"));
  drawExamples(byId("background"), background, "Background");
}

function drawExamples(row, examples, noun) {
  syncChildren(row.querySelector(".examples"), examples, { key: ({ id }) => id, create: (example) => exampleRow(example, noun), update() {} });
}

function drawRow(row, activity) {
  const part = (selector) => row.querySelector(selector);
  const taught = activity.examples.filter(({ is_counter }) => !is_counter).length;
  row.classList.toggle("disabled", !activity.enabled);
  part(".name").textContent = activity.name;
  part(".kind").textContent = taught ? count(taught, "example") : activity.built_in ? "built in" : "words only";
  part(".judges").replaceChildren(...activity.sensors.map(sensorChip));
  drawExamples(row, activity.examples, "Example");
  part(".teach").onclick = oneAtATime(() => teach({ activity: activity.name }));
  part(".review").href = link("review", { activity: activity.id });
  part(".remove").hidden = activity.built_in;
  part(".remove").onclick = () => {
    const loss = activity.examples.length ? ` and its ${count(activity.examples.length, "example")}` : "";
    if (confirm(`Remove “${activity.name}”${loss}?`)) request("DELETE", pathOf(activity));
  };
  for (const field of row.querySelectorAll("[name]")) {
    if (field !== document.activeElement) fill(field, activity);
    field.onchange = async () => {
      const saved = field.reportValidity() && (await request("PATCH", pathOf(activity), { [field.name]: read(field) }));
      if (saved) toast(`Saved “${saved.name}”.`);
      else fill(field, activity);
    };
  }
  const threshold = part("[name=threshold]");
  threshold.oninput = () => (part(".value").textContent = threshold.valueAsNumber.toFixed(2));
  threshold.oninput();
}

function fill(field, activity) {
  const value = activity[field.name];
  if (field.type === "checkbox") field.checked = value;
  else field.value = Array.isArray(value) ? value.join("\n") : value;
}

function read(field) {
  if (field.type === "checkbox") return field.checked;
  if (field.type === "textarea") return field.value.split("\n").filter((line) => line.trim());
  return field.type === "text" ? field.value : field.valueAsNumber;
}

function sensorChip(sensor) {
  const name = SENSOR_NAMES[sensor];
  const chip = element("span", { className: "chip", title: `${name} can recognise this` }, name);
  chip.dataset.sensor = sensor;
  return chip;
}

function exampleRow({ id, is_counter, created, seconds, sensors, file }, noun) {
  const seenBy = sensors.map((sensor) => SENSOR_NAMES[sensor].toLowerCase()).join(", ");
  const origin = file ?? new Date(created).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const text = `${is_counter ? "Not this" : noun}: ${Math.round(seconds)} s of ${seenBy}, from ${origin}`;
  const undo = async () => (await request("POST", `examples/${id}/restore`)) && toast("The example is back.");
  const remove = button("Delete", async () => (await request("DELETE", `examples/${id}`)) && toast("The example is deleted.", { undo }), "quiet");
  return element("li", {}, text, Object.assign(remove, { ariaLabel: `Delete ${text}` }));
}

const underWay = new Set();

byId("filter").oninput = drawActivities;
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
