// The countdown of a take, whichever page or command asked for it.

import { byId, setText } from "./dom.js";
import { request } from "./requests.js";
import { now, state } from "./state.js";

let timer;

export function drawTake() {
  const { take } = state.status;
  clearTimeout(timer);
  byId("take").hidden = !take;
  if (!take) return;
  const isRecording = now() >= take.start;
  const left = Math.ceil((isRecording ? take.end : take.start) - now());
  const words = isRecording ? `Recording “${take.activity}”. Keep going.` : `Get ready to show “${take.activity}”.`;
  byId("take").classList.toggle("recording", isRecording);
  setText(byId("take-count"), left > 0 ? String(left) : "✓");
  setText(byId("take-text"), left > 0 ? words : "Saving…");
  if (left > 0) timer = setTimeout(() => byId("take").hidden || drawTake(), 200);
}

byId("cancel-take").onclick = () => request("DELETE", "teach");
