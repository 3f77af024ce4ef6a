// What an activity would have fired on, against its threshold, which a click sets.

import { button, byId, count, duration, element, percent, setText } from "./dom.js";
import { answer, momentCard } from "./moments.js";
import { request, toast } from "./requests.js";

const WEEK = 7 * 24 * 3600e3;
const SHOWN_EVENTS = 20;

const rate = (perHour) => perHour.toLocaleString([], { maximumSignificantDigits: 2 });

// What it misses and the verdict, which need no journal.
export async function drawTrust(place, activity) {
  place.replaceChildren("Checking…");
  const query = new URLSearchParams({ activity, from: new Date(Date.now() - WEEK).toISOString() });
  const result = await request("GET", `backtest?${query}`);
  if (!result) return place.replaceChildren();
  const trials = result.trials.map(({ condition, named, tried }) => `${condition}, ${named} of ${tried}`);
  const held = trials.length ? `With each example held out, it was named: ${trials.join("; ")}. ` : "";
  place.replaceChildren(held, element("b", {}, result.verdict.replaceAll("`", "")));
}

export async function drawBacktest(activity, isCurrent) {
  const status = await request("GET", "journal", undefined, { quiet: true });
  if (!status?.last) return;
  const query = new URLSearchParams({ activity, from: new Date(Date.parse(status.last) - WEEK).toISOString() });
  const result = await request("GET", `backtest?${query}`, undefined, { quiet: true });
  if (!isCurrent()) return;
  byId("backtest").hidden = !result?.now;
  if (!result?.now) return;
  const again = () => drawBacktest(activity, isCurrent);
  const { now, curve, hours, events } = result;
  setText(byId("fired"), `${count(now.events, "event")} in ${duration(3600 * hours)}`);
  setText(byId("false-rate"), `False events an hour: ${rate(now.false_per_hour)} that you know of, and at most ${rate(now.false_per_hour_at_most)} if every unanswered one is false.`);
  const most = Math.max(1, ...curve.map((point) => point.events + point.missed));
  byId("curve").replaceChildren(...curve.map((point) => column(result, point, most, again)));
  byId("firings").replaceChildren(...events.slice(-SHOWN_EVENTS).reverse().map((firing) => firingRow(activity, firing, again)));
}

function column({ activity, activity_id, now }, point, most, again) {
  const set = async (threshold) => (await request("PATCH", `activities/${activity_id}`, { threshold })) && (again(), true);
  const made = button("", async () => {
    const undo = async () => (await set(now.threshold)) && toast(`The threshold is ${now.threshold} again.`);
    if (await set(point.threshold)) toast(`Saved: “${activity}” now has the threshold ${point.threshold}.`, { undo });
  });
  const parts = ["right", "unanswered", "false", "missed"].filter((kind) => point[kind]).map((kind) => {
    const part = element("i", { className: kind });
    part.style.height = percent(point[kind] / most);
    return part;
  });
  made.title = made.ariaLabel = `Threshold ${point.threshold}: ${point.right} right, ${point.false} false, ${point.unanswered} unanswered, ${point.missed} missed. At most ${rate(point.false_per_hour_at_most)} false an hour.`;
  made.ariaPressed = point.threshold === now.threshold;
  made.append(element("div", {}, ...parts, element("span", {}, point.events)), String(point.threshold).slice(1));
  return made;
}

function firingRow(activity, { moment, right }, again) {
  const verdict = right === null ? "unanswered" : right ? "right" : "false";
  const when = new Date(moment.utc).toLocaleString([], { weekday: "short", hour: "numeric", minute: "2-digit" });
  const summary = element("summary", {}, element("b", {}, when), element("span", { className: `chip ${verdict}` }, verdict), element("span", { className: "dim" }, moment.score.toFixed(2)));
  const say = (key) => async () => (await answer({ activity, [key]: [moment.id] }, again)) && again();
  const buttons = element("div", { className: "fields" }, button("Right", say("yes")), button("Wrong", say("no"), "danger"));
  return element("details", { className: "entry" }, summary, momentCard(moment, buttons));
}
