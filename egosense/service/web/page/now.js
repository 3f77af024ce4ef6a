// The activity, each track, the top scores, and what each sensor contributed.

import { SENSOR_NAMES, byId, clock, element, forPage, percent, setMessage, setText } from "./dom.js";
import { state } from "./state.js";
import { BUILT_IN_TRACKS, inOrder } from "./tracks.js";

const SHOWN_SCORES = 5;
// Log-odds that fill a bar, and below which a sensor is said to lean only slightly.
const [STRONG, SLIGHT] = [4, 1];

export function drawNow() {
  const { window, status } = state;
  byId("advice").hidden = !status.advice;
  setMessage(byId("advice"), forPage(status.advice));
  // An object puts names that look like numbers first, so the order is made again.
  const ranked = Object.entries(window?.scores ?? {}).sort((a, b) => b[1] - a[1]);
  const [verdict, detail] = describe(window, ranked);
  setText(byId("verdict"), verdict);
  setMessage(byId("verdict-detail"), detail);
  drawTracks(window?.tracks ?? {});
  byId("verdict").classList.toggle("known", Boolean(window?.activity));
  byId("scores").replaceChildren(...ranked.slice(0, SHOWN_SCORES).map(scoreRow));
  const subject = window?.activity ?? ranked[0]?.[0];
  const caption = element("p", { className: "dim" }, `Evidence on “${subject}”${window?.activity ? "" : ", the top score"}`);
  byId("evidence").replaceChildren(...(subject === undefined ? [] : [caption, ...Object.keys(SENSOR_NAMES).map((sensor) => contribution(sensor, subject))]));
}

export function blankNow(verdict) {
  setText(byId("verdict"), verdict);
  setText(byId("verdict-detail"), "");
  byId("verdict").classList.remove("known");
  byId("advice").hidden = true;
  for (const id of ["scores", "evidence", "tracks"]) byId(id).replaceChildren();
}

function drawTracks(said) {
  const tracks = inOrder([...BUILT_IN_TRACKS, ...Object.keys(said)]);
  const cell = (track) => element("div", { className: said[track] ? "" : "dim" }, element("dt", {}, track), element("dd", {}, said[track] ?? "–"));
  byId("tracks").replaceChildren(...tracks.map(cell));
}

function withoutSensors() {
  const { kind, sensors } = state.status;
  const on = Object.entries(sensors).filter(([, sensor]) => sensor.on);
  if (!on.length) return "Every sensor is switched off. Switch one on below.";
  // A device that has opened, or that the user has named, has a fault of its own to tell.
  const [name, { reason } = {}] = on.find(([, { device, reason }]) => device && reason) ?? [];
  if (name) return `${SENSOR_NAMES[name]}: ${reason}`;
  const isBare = kind === "run" && on.every(([, sensor]) => sensor.state === "unusable");
  return isBare ? "No device has opened; each says why below. Or use a phone: `egosense run --phone`." : "Waiting for their data.";
}

function describe(window, ranked) {
  if (!window) return ["Starting", "Waiting for the first second."];
  if (!window.sensors.length) return ["No sensors", withoutSensors()];
  if (!ranked.length) return ["Nothing I know", "These sensors cannot judge any activity yet."];
  if (!window.activity) return ["Nothing I know", "No score is above its threshold."];
  const event = state.events.find(({ activity, reason }) => !reason && activity === window.activity);
  const since = event ? `, for ${clock(window.end - event.start)}` : "";
  return [window.activity, `Score ${window.scores[window.activity].toFixed(2)}${since}`];
}

function meter(share) {
  const bar = element("i");
  bar.style.width = percent(share);
  return element("span", { className: "meter" }, bar);
}

const thresholdOf = (name) => state.activities.find((activity) => activity.name === name)?.threshold ?? 0.5;

function scoreRow([name, score]) {
  const threshold = thresholdOf(name);
  const [bar, tick] = [meter(score), element("b")];
  tick.style.left = percent(threshold);
  bar.append(tick);
  const className = score >= threshold ? "above" : "";
  return element("li", { className }, element("span", { title: name }, name), bar, element("span", {}, score.toFixed(2)));
}

const logit = (share) => Math.log(Math.max(share, 1e-9) / Math.max(1 - share, 1e-9));

// Measured from the threshold, so that the parts add up to the result that is shown.
function contribution(sensor, subject) {
  const { evidence = {}, scores, sensors } = state.window;
  const parts = Object.values(evidence);
  const rest = logit(scores[subject]) - logit(thresholdOf(subject)) - parts.reduce((sum, part) => sum + part, 0);
  const part = sensor in evidence ? evidence[sensor] + rest / parts.length : null;
  const side = part < 0 ? "against" : "for";
  const absence = sensors.includes(sensor) ? "no evidence" : "not in use";
  const bar = meter(Math.abs(part) / STRONG / 2);
  bar.append(element("b"));
  const column = element("div", { className: side }, element("span", {}, SENSOR_NAMES[sensor]), bar, element("span", {}, part === null ? absence : Math.abs(part) < SLIGHT ? `slightly ${side}` : side));
  column.dataset.sensor = sensor;
  return column;
}
