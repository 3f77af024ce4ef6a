// A card for each sensor: its switch, its state and its preview.

import { SENSOR_NAMES, byId, fromTemplate, setMessage, setText } from "./dom.js";
import { drawInvitation } from "./invitation.js";
import { Picture, Spectrogram, Traces } from "./previews.js";
import { request } from "./requests.js";
import { state } from "./state.js";

const PREVIEWS = { video: Picture, audio: Spectrogram, imu: Traces };
const COVERS = { off: "Off. Nothing is captured.", "warming up": "Starting…", live: "" };
const ORIGINS = { demo: "Simulated", replay: "From the recording" };
const SWITCH_SECONDS = 3;

const cards = Object.fromEntries(Object.keys(SENSOR_NAMES).map((sensor) => [sensor, createCard(sensor)]));
let picturesWithheld = false;

function createCard(sensor) {
  const root = fromTemplate("sensor-card");
  const part = (selector) => root.querySelector(selector);
  root.dataset.sensor = sensor;
  part("h3").textContent = part(".switch").ariaLabel = SENSOR_NAMES[sensor];
  part("canvas").ariaLabel = `${SENSOR_NAMES[sensor]} preview`;
  part(".switch").onclick = () => {
    const on = !state.status.sensors[sensor].on;
    const unanswered = `The service did not answer, so ${SENSOR_NAMES[sensor].toLowerCase()} may still be ${on ? "off" : "on"}.`;
    request("PUT", `sensors/${sensor}`, { on }, { seconds: SWITCH_SECONDS, unanswered });
  };
  byId("sensors").append(root);
  return { part, preview: new PREVIEWS[sensor](part("canvas")) };
}

export function drawSensors() {
  for (const [sensor, card] of Object.entries(cards)) {
    const status = state.status.sensors[sensor];
    card.part(".switch").disabled = !status;
    card.part(".switch").ariaChecked = Boolean(status?.on);
    setText(card.part(".device"), status ? (ORIGINS[state.status.kind] ?? status.device) : "");
    const shown = status ?? { state: "absent", reason: "Not part of this run." };
    const isWithheld = sensor === "video" && picturesWithheld && shown.state === "live";
    drawState(card, shown.state, isWithheld ? "The network is too slow for a preview." : shown.reason || COVERS[shown.state]);
  }
  drawInvitation();
}

// With no connection, nothing is known of any sensor.
export function blankSensors(name, cover) {
  for (const card of Object.values(cards)) drawState(card, name, cover);
  byId("invitation").hidden = true;
}

function drawState({ part, preview }, name, cover) {
  part(".state").dataset.state = name;
  setText(part(".state"), name[0].toUpperCase() + name.slice(1));
  setMessage(part(".cover").firstChild, cover ?? "");
  part(".cover").hidden = name === "live" && !cover;
  if (part(".cover").hidden) return;
  preview.clear();
  setText(part(".reading"), "");
}

export function withholdPictures(withheld) {
  picturesWithheld = withheld;
}

export async function showPreview(signal) {
  const { part, preview } = cards[signal.sensor];
  if (signal.jpeg) {
    const bytes = Uint8Array.from(atob(signal.jpeg), (byte) => byte.charCodeAt(0));
    signal.bitmap = await createImageBitmap(new Blob([bytes]));
  }
  if (part(".cover").hidden) setText(part(".reading"), preview.add(signal));
}
