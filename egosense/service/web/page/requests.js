// Commands to the service, and the message that tells how each went.

import { byId, forPage, setText } from "./dom.js";
import { call } from "./network.js";

const TOAST_MILLISECONDS = 12000;
let toastTimer;

export function toast(text, { error = false, undo = null } = {}) {
  const box = byId("toast");
  box.hidden = false;
  box.classList.toggle("error", error);
  setText(box.firstElementChild, forPage(text));
  byId("undo").hidden = !undo;
  byId("undo").onclick = undo;
  byId("dismiss").onclick = () => (box.hidden = true);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (box.hidden = true), TOAST_MILLISECONDS);
}

// For what follows from the last message, whose Undo stays.
export function addToToast(text) {
  const box = byId("toast");
  if (box.hidden) toast(text);
  else toast(`${box.firstElementChild.textContent} ${text}`, { undo: byId("undo").onclick, error: box.classList.contains("error") });
}

const dismissed = new Set();

// Apart from the toast, which the next message replaces.
function warn(sentences) {
  const [box, text] = [byId("warning"), forPage(sentences.join(" "))];
  if (!text || dismissed.has(text)) return;
  box.hidden = false;
  setText(box.firstElementChild, text);
  box.lastElementChild.onclick = () => (box.hidden = Boolean(dismissed.add(text)));
}

// The reply's body, or null once the failure has been shown.
export async function request(method, path, body, { seconds, quiet = false, onWarnings = warn, unanswered = "The service did not answer." } = {}) {
  let failure = unanswered;
  try {
    const headers = { "Content-Type": "application/json" };
    const signal = seconds && AbortSignal.timeout(1000 * seconds);
    const response = await call(path, { method, headers, signal, body: JSON.stringify(body) });
    const reply = response.status === 204 ? {} : await response.json();
    onWarnings(JSON.parse(response.headers.get("Egosense-Warnings")) ?? []);
    if (response.ok) return reply;
    failure = reply.detail;
  } catch {
    // It is reported below.
  }
  if (!quiet) toast(failure, { error: true });
  return null;
}

export function showTaught({ example_id, message }) {
  const undo = async () => (await request("POST", `examples/${example_id}/undo`)) && toast("The example is gone.");
  toast(message, { undo });
}

export async function teach(lesson, { path = "teach" } = {}) {
  const taught = await request("POST", path, lesson);
  if (taught) showTaught(taught);
  return taught;
}
