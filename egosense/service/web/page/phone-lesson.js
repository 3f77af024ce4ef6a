// "That was it": naming the last few seconds. A lesson outlasts a refused name and a network drop.

import { byId, count, element, forPage, setText } from "./dom.js";
import { call, sleep, untilReachable } from "./network.js";
import { request, showTaught, toast } from "./requests.js";

const TIMEOUT_MILLISECONDS = 15000;
const RETRY_MILLISECONDS = 500;
const SHOWN_NAMES = 60;

const [dialog, form] = [byId("teaching"), byId("teaching-form")];

// The span is that of the tap, however long the name then takes to choose.
export async function askForName(span, { name = "", refusal = "" } = {}) {
  const choose = (activity) => {
    dialog.close();
    send(span, activity);
  };
  form.elements.activity.value = name;
  form.onsubmit = (submit) => {
    submit.preventDefault();
    choose(form.elements.activity.value);
  };
  setText(byId("teaching-span"), `The ${count(Math.round(span.end - span.start), "second")} before your tap will be an example.`);
  setText(byId("teaching-refusal"), refusal);
  byId("teaching-refusal").hidden = !refusal;
  byId("names").replaceChildren();
  dialog.showModal();
  const names = (await request("GET", "phone/activities", undefined, { quiet: true })) ?? [];
  form.oninput = () => {
    const matches = names.filter((each) => each.toLowerCase().includes(form.elements.activity.value.trim().toLowerCase()));
    byId("names").replaceChildren(...matches.slice(0, SHOWN_NAMES).map((each) => element("button", { onclick: () => choose(each) }, each)));
  };
  form.oninput();
}

async function send(span, activity) {
  // With the same key, a lesson whose reply was lost is not taught twice.
  const body = JSON.stringify({ ...span, activity, key: crypto.randomUUID() });
  toast(`Teaching “${activity}”…`);
  for (;;) {
    const response = await call("teach", { method: "POST", headers: { "Content-Type": "application/json" }, body, signal: AbortSignal.timeout(TIMEOUT_MILLISECONDS) }).catch(() => null);
    const reply = await response?.json().catch(() => null);
    if (reply && response.ok) return showTaught(reply);
    if (response?.status === 401) return;
    if (reply || response?.status >= 500) return askAgain(span, activity, forPage(reply?.detail ?? "egosense could not save it."));
    toast(`No answer yet. “${activity}” is sent again as soon as egosense can be reached.`);
    await Promise.all([untilReachable(), sleep(RETRY_MILLISECONDS)]);
  }
}

// Not in a pocket, nor over another lesson.
async function askAgain(span, name, refusal) {
  byId("toast").hidden = true;
  while (document.querySelector("dialog[open]")) await sleep(RETRY_MILLISECONDS);
  askForName(span, { name, refusal });
}

byId("cancel-teaching").onclick = () => dialog.close();
