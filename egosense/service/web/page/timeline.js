// Each track and each sensor over time, and teaching from a span of it.

import { SENSOR_NAMES, byId, clock, element, oneAtATime, percent, setText, syncChildren } from "./dom.js";
import { teach, toast } from "./requests.js";
import { state } from "./state.js";
import { byTrack, tinted } from "./tracks.js";

const LEAST_DRAG_PIXELS = 6;
const OFFERED_SECONDS = 10;

const form = byId("span-form");
const fields = form.elements;
let chosenEvent = null;
// The recording that the form's times belong to.
let recording = null;

function view() {
  const seconds = Number(byId("range").value);
  const latest = state.window?.end ?? 0;
  return { start: Math.max(0, latest - seconds), seconds, latest, earliest: state.status.teachable_from };
}

// As the axis writes them, with tenths.
const written = (seconds) => `${clock(Math.floor(seconds + 0.05))}.${Math.round(10 * seconds) % 10}`;
const read = ({ value }) => (/^\d+(:\d+){0,2}([.,]\d+)?$/.test(value.trim()) ? value.replace(",", ".").split(":").reduce((sum, part) => 60 * sum + Number(part), 0) : NaN);

// The library says so, so every tab agrees, and so does a reload.
// It takes half of the event, with the sensor that named it.
function isWrong({ activity_id, start, end, evidence = {} }) {
  const [decider] = Object.keys(evidence).sort((a, b) => evidence[b] - evidence[a]);
  const denied = (state.activities.find(({ id }) => id === activity_id)?.examples ?? [])
    .filter(({ is_counter, place, sensors }) => is_counter && place?.recording === state.status.recording && (!decider || sensors.includes(decider)));
  const shared = denied.reduce((sum, { place }) => sum + Math.max(0, Math.min(end, place.end) - Math.max(start, place.start)), 0);
  // One that was marked while it went on stays marked, however long it then takes to end.
  return shared > 0 && (2 * shared >= end - start || denied.some(({ place }) => Math.abs(place.start - start) <= 0.1));
}

function place(target, from, to) {
  const { start, seconds } = view();
  target.style.left = percent((from - start) / seconds);
  target.style.width = percent((to - Math.max(from, start)) / seconds);
  return target;
}

const lane = (name) => element("div", { className: "lane" }, element("span", { title: name }, name), element("div", { className: "track" }));

export function drawTimeline() {
  const { start, seconds, earliest } = view();
  if (recording !== state.status.recording) form.hidden = true;
  place(byId("too-old"), 0, earliest);
  const events = state.events.filter(({ end }) => end > start);
  const context = Object.entries(state.context).flatMap(([track, runs]) => runs.map(([activity, from, end]) => ({ id: from, track, activity, start: from, end })));
  byId("no-events").hidden = events.length > 0;
  // Events come last, so that they lie over the context.
  syncChildren(byId("event-lanes"), byTrack([...context.filter(({ end }) => end > start), ...events]), {
    key: ([track]) => track,
    create: ([track]) => lane(track),
    update: (row, [, spans]) => drawSpans(row.lastChild, spans),
  });
  byId("sensor-lanes").replaceChildren(...Object.keys(state.status.sensors).map(sensorLane));
  const ticks = [0, 1, 2, 3, 4].map((step) => element("span", {}, clock(start + (seconds * step) / 4)));
  byId("axis").replaceChildren(...ticks);
  drawSelection();
}

function drawSpans(track, spans) {
  syncChildren(track, spans, {
    key: ({ id }) => id,
    create: ({ activity_id }) => element(activity_id ? "button" : "i", { className: activity_id ? "bar" : "bar context" }, element("span")),
    update(button, event) {
      tinted(place(button, event.start, event.end), event.activity);
      setText(button.firstChild, event.activity);
      button.title = button.ariaLabel = `${event.activity}, ${clock(event.start)} to ${event.activity_id && !event.reason ? "now" : clock(event.end)}`;
      if (!event.activity_id) return;
      button.classList.toggle("wrong", isWrong(event));
      button.onclick = () => {
        if (event.end < view().earliest + 1) return toast("That is too old to teach from here. With the journal on, the diary can correct it.");
        choose(event.start, event.end, event);
        byId("wrong").focus();
      };
    },
  });
}

function sensorLane(sensor) {
  const row = lane(SENSOR_NAMES[sensor]);
  row.dataset.sensor = sensor;
  const spans = state.availability[sensor].filter(([, end]) => end > view().start);
  row.lastChild.append(...spans.map(([from, to]) => place(element("i"), from, to)));
  return row;
}

function drawSelection() {
  byId("selection").hidden = form.hidden;
  place(byId("selection"), read(fields.start), read(fields.end));
}

function choose(from, to, event = null) {
  [chosenEvent, recording] = [event, state.status.recording];
  fields.start.value = written(Math.max(from, view().earliest));
  fields.end.value = written(to);
  if (event) fields.activity.value = event.activity;
  byId("wrong").hidden = !event || isWrong(event);
  form.hidden = false;
  drawSelection();
}

function dismiss() {
  form.hidden = true;
  drawTimeline();
  byId("choose-span").focus();
}

function timeAt(x) {
  const { start, seconds, latest, earliest } = view();
  const box = byId("overlay").getBoundingClientRect();
  return Math.min(latest, Math.max(earliest, start + seconds * Math.max(0, (x - box.left) / box.width)));
}

const chart = byId("chart");
chart.onpointerdown = (down) => {
  const anchor = timeAt(down.clientX);
  chart.onpointermove = (move) => {
    if (!move.buttons || Math.abs(move.clientX - down.clientX) < LEAST_DRAG_PIXELS) return;
    chart.setPointerCapture(move.pointerId);
    choose(Math.min(anchor, timeAt(move.clientX)), Math.max(anchor, timeAt(move.clientX)));
  };
};
chart.onpointerup = chart.onpointercancel = () => (chart.onpointermove = null);

byId("range").onchange = drawTimeline;
byId("clear-span").onclick = dismiss;
byId("choose-span").onclick = () => {
  choose(Math.max(0, view().latest - OFFERED_SECONDS), view().latest);
  fields.activity.focus();
};
const send = oneAtATime(async (lesson, path) => {
  const span = { start: read(fields.start), end: read(fields.end) };
  if (!(span.start < span.end)) return toast("Give two times as the axis writes them, such as 1:05, the earlier first.", { error: true });
  if (await teach({ ...lesson, ...span, recording }, { path })) dismiss();
});
byId("wrong").onclick = () => send({}, `events/${encodeURIComponent(chosenEvent.id)}/wrong`);
form.oninput = drawSelection;
form.onkeydown = ({ key }) => {
  if (key === "Escape") dismiss();
};
form.onsubmit = (submit) => {
  submit.preventDefault();
  send({ activity: fields.activity.value, kind: submit.submitter.value });
};
