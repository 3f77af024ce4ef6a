// The activity, the top scores, and what each sensor contributed.

import { SENSOR_NAMES, byId, clock, element, forPage, percent, setMessage, setText } from "./dom.js";
import { state } from "./state.js";

const SHOWN_SCORES = 5;

export function drawNow() {
  const { window, status } = state;
  byId("advice").hidden = !status.advice;
  setMessage(byId("advice"), forPage(status.advice));
  // An object puts names that look like numbers first, so the order is made again.
  const ranked = Object.entries(window?.scores ?? {}).sort((a, b) => b[1] - a[1]);
  const [verdict, detail] = describe(window, ranked);
  setText(byId("verdict"), verdict);
  setMessage(byId("verdict-detail"), detail);
  byId("verdict").classList.toggle("known", Boolean(window?.activity));
  byId("scores").replaceChildren(...ranked.slice(0, SHOWN_SCORES).map(scoreRow));
  const subject = window?.activity ?? ranked[0]?.[0];
  const caption = element("p", { className: "dim" }, `Evidence on “${subject}”${window?.activity ? "" : ", the top score"}`);
  byId("evidence").replaceChildren(...(subject === undefined ? [] : [caption, ...Object.keys(SENSOR_NAMES).map(contribution)]));
}

export function blankNow() {
  setText(byId("verdict"), "Not connected");
  setText(byId("verdict-detail"), "");
  byId("verdict").classList.remove("known");
  byId("advice").hidden = true;
  for (const id of ["scores", "evidence"]) byId(id).replaceChildren();
}

function withoutSensors() {
  const { kind, sensors } = state.status;
  const all = Object.values(sensors);
  if (kind !== "run" || !all.every((sensor) => sensor.state === "unusable" && sensor.device !== "phone")) {
    return "Switch one on, or see below why it is not in use.";
  }
  return "Plug in a camera or a microphone, and it is picked up. Or use a phone: `egosense run --phone`.";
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

function scoreRow([name, score]) {
  const threshold = state.activities.find((activity) => activity.name === name)?.threshold ?? 0.5;
  const [bar, tick] = [meter(score), element("b")];
  tick.style.left = percent(threshold);
  bar.append(tick);
  const className = score > threshold ? "above" : "";
  return element("li", { className }, element("span", { title: name }, name), bar, element("span", {}, score.toFixed(2)));
}

function contribution(sensor) {
  const evidence = state.window?.evidence ?? {};
  const total = Object.values(evidence).reduce((sum, part) => sum + Math.abs(part), 0);
  const share = total ? Math.abs(evidence[sensor] ?? 0) / total : 0;
  let words = `${Math.round(100 * share)}% ${evidence[sensor] < 0 ? "against" : "for"}`;
  if (!share) words = state.window?.sensors.includes(sensor) ? "no evidence" : "not in use";
  const column = element("div", {}, element("span", {}, SENSOR_NAMES[sensor]), meter(share), element("span", {}, words));
  column.dataset.sensor = sensor;
  return column;
}
