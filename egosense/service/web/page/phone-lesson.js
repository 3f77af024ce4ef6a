// "That was it": naming the last few seconds. A lesson outlasts a refused name, a drop and a reload.
//
// A span has `since` and `until` in Unix time and, if the service saw it, `live` in the run's seconds.

import { byId, count, element, forPage, setText } from "./dom.js";
import { call, sleep } from "./network.js";
import { request, showTaught, toast } from "./requests.js";

const TIMEOUT_MILLISECONDS = 15000;
const RETRY_MILLISECONDS = 500;
const SHOWN_NAMES = 60;

const [dialog, form] = [byId("teaching"), byId("teaching-form")];
const waiting = JSON.parse(localStorage.lessons ?? "[]");
const save = () => (localStorage.lessons = JSON.stringify(waiting));
let names = [];

// For when the computer is out of reach too.
export async function fetchNames() {
  names = (await request("GET", "phone/activities", undefined, { quiet: true, seconds: 2 })) ?? names;
}

export function dropLessons() {
  waiting.length = 0;
  save();
}

// The span is that of the tap, however long the name then takes to choose.
export async function askForName(span, { name = "", refusal = "" } = {}) {
  const choose = (activity) => {
    dialog.close();
    // With the same key, a lesson whose reply was lost is not taught twice.
    waiting.push({ span, activity, key: crypto.randomUUID() });
    save();
    toast(span.live ? `Teaching “${activity}”…` : `“${activity}” will be taught once this phone has caught up.`);
  };
  form.elements.activity.value = name;
  form.onsubmit = (submit) => {
    submit.preventDefault();
    choose(form.elements.activity.value);
  };
  form.oninput = () => {
    const matches = names.filter((each) => each.toLowerCase().includes(form.elements.activity.value.trim().toLowerCase()));
    byId("names").replaceChildren(...matches.slice(0, SHOWN_NAMES).map((each) => element("button", { onclick: () => choose(each) }, each)));
  };
  setText(byId("teaching-span"), `The ${count(Math.round(span.until - span.since), "second")} before your tap will be an example.`);
  setText(byId("teaching-refusal"), refusal);
  byId("teaching-refusal").hidden = !refusal;
  form.oninput();
  dialog.showModal();
  const known = String(names);
  await fetchNames();
  if (String(names) !== known) form.oninput();
}

export async function sendLessons(keeper) {
  for (;;) {
    await sleep(RETRY_MILLISECONDS);
    if (!waiting.length && !dialog.open) keeper.neededFrom = Infinity;
    const lesson = waiting.find(({ span }) => span.live || !keeper.holds(span.since, span.until));
    if (!lesson || !keeper.uplink.isConnected || !keeper.uplink.reply.recognises) continue;
    if (await send(lesson, keeper)) waiting.splice(0, Infinity, ...waiting.filter((each) => each !== lesson));
    save();
  }
}

// Resolves to whether it is done with.
async function send({ span, activity, key }, keeper) {
  const { live, since, until } = span;
  const [path, body] = live ? ["teach", { ...live, activity, key }] : ["phone/lesson", { since, until, activity }];
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body), signal: AbortSignal.timeout(TIMEOUT_MILLISECONDS) };
  const response = await call(path, options).catch(() => null);
  const reply = await response?.json().catch(() => null);
  if (!reply && !(response?.status >= 500)) return false;
  if (response.ok) showTaught(reply);
  else if (response.status === 404) toast(`“${activity}”: ${reply.detail}`, { error: true });
  // The run no longer has the span, but the phone does.
  else if (live && keeper.holds(since, until)) span.live = null;
  else if (response.status !== 401) askAgain(span, activity, forPage(reply?.detail ?? "egosense could not save it."));
  return span.live === live;
}

// Not in a pocket, nor over another lesson.
async function askAgain(span, name, refusal) {
  byId("toast").hidden = true;
  while (document.querySelector("dialog[open]")) await sleep(RETRY_MILLISECONDS);
  askForName(span, { name, refusal });
}

byId("cancel-teaching").onclick = () => dialog.close();
