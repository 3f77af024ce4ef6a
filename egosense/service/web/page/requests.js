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

// The reply's body, or null once the failure has been shown.
export async function request(method, path, body, { seconds, quiet = false, unanswered = "The service did not answer." } = {}) {
  let failure = unanswered;
  try {
    const headers = { "Content-Type": "application/json" };
    const signal = seconds && AbortSignal.timeout(1000 * seconds);
    const response = await call(path, { method, headers, signal, body: JSON.stringify(body) });
    const reply = response.status === 204 ? {} : await response.json();
    if (response.ok) return reply;
    failure = reply.detail;
  } catch {
    // It is reported below.
  }
  if (!quiet) toast(failure, { error: true });
  return null;
}

export async function teach(lesson, { path = "teach", undone = () => {} } = {}) {
  const taught = await request("POST", path, lesson);
  const undo = async () => {
    if (!(await request("POST", `examples/${taught.example_id}/undo`))) return;
    toast("The example is gone.");
    undone();
  };
  if (taught) toast(taught.message, { undo });
  return taught;
}
