// Editing a day as a calendar, and the list from which any correction is taken back.

import { button, byId, duration, element, oneAtATime, setText, syncChildren, timeOfDay } from "./dom.js";
import { inZone, undoChange } from "./journal.js";
import { request, toast } from "./requests.js";
import { showView } from "./views.js";

// A shorter episode's times are edited to the second.
const SHORT_SECONDS = 600;

const forField = (time, withSeconds) => new Date(time).toTimeString().slice(0, withSeconds ? 8 : 5);
const isChanged = (field) => field.value !== field.defaultValue;

// A field's time, on the day that is shown. An end at midnight is that day's last moment.
function timeIn(field) {
  const time = new Date(`${byId("day").value}T${field.value}`);
  if (field.name === "to" && /^[0:]+$/.test(field.value)) time.setDate(time.getDate() + 1);
  return time.toISOString();
}

// One for the whole day, since each edit may change the episodes that the next would name.
const send = oneAtATime(async (form, action, dates, body) => {
  toast("Working the day out again…");
  const edited = await request("POST", `diary/${action}?${inZone(dates)}`, body);
  if (edited) {
    toast(edited.message, { undo: () => undoChange(edited.change) });
    form.reset();
  }
  showView();
});

function onSubmit(form, work) {
  form.onsubmit = (submit) => {
    submit.preventDefault();
    work(form.elements);
  };
}

export function setUpEditor(row) {
  const [change, split] = row.querySelectorAll("form");
  onSubmit(change, ({ name, from, to }) => {
    const moved = [from, to].filter(isChanged).map((field) => [field.name, timeIn(field)]);
    send(change, "edit", Object.fromEntries(moved), { episode: row.episode.id, name: (isChanged(name) && name.value.trim()) || null });
  });
  onSubmit(split, ({ at }) => send(split, "split", {}, { at: timeIn(at) }));
  row.querySelector(".join").onclick = () => send(split, "edit", { from: new Date(row.span[0]).toISOString(), to: new Date(row.next[1]).toISOString() }, {});
}

// Default values, so that what the user has typed outlasts a refresh.
export function drawEditor(row) {
  const { episode, span, next } = row;
  const isShort = episode.seconds < SHORT_SECONDS;
  const values = { name: episode.name ?? "", from: forField(span[0], isShort), to: forField(span[1], isShort), at: forField((span[0] + span[1]) / 2, isShort) };
  for (const field of row.querySelectorAll(".editor input")) {
    if (field.type === "time") field.step = isShort ? 1 : 60;
    if (field.defaultValue !== values[field.name]) field.defaultValue = values[field.name];
  }
  row.querySelector(".join").hidden = !next;
}

const adding = byId("add-episode");

onSubmit(adding, ({ name, from, to }) => send(adding, "edit", { from: timeIn(from), to: timeIn(to) }, { name: name.value }));

export function offerToAdd([since, until]) {
  const { name, from, to } = adding.elements;
  // The whole minutes inside it, so that nothing is taken from its neighbours.
  [from.value, to.value] = [forField(Math.ceil(since / 60e3) * 60e3), forField(until)];
  name.focus();
}

export function drawCorrections(corrections) {
  byId("corrections").hidden = !corrections.length;
  syncChildren(byId("corrections").lastChild, [...corrections].reverse(), {
    key: ({ change }) => change,
    create: ({ change }) => element("li", {}, element("div", {}, element("p"), element("span", { className: "about" })), button("Undo", () => undoChange(change))),
    update(row, { summary, utc, seconds }) {
      setText(row.querySelector("p"), summary);
      setText(row.querySelector("span"), `${timeOfDay(utc)} · ${duration(seconds)}`);
      row.lastChild.ariaLabel = `Take back: ${summary}`;
    },
  });
}
