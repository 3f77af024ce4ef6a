// A moment's card: its pictures, sound and motion, and the answers that can be given about it.

import { SENSOR_NAMES, button, clock, dayAndTime, duration, element, oneAtATime, svg } from "./dom.js";
import { request, toast } from "./requests.js";
import { authorization } from "./token.js";
import { go } from "./views.js";

const LIKENESSES = { video: "Picture", audio: "Sound", imu: "Motion" };
const [QUIETEST_DB, LOUDEST_DB] = [-80, -10];
// So that a still sensor's noise is not drawn as movement, in m/s².
const LEAST_SWING = 2;

export const fetchFile = (path) =>
  fetch(`/api/${path}`, { headers: authorization() }).then((reply) => (reply.ok ? reply.blob() : null), () => null);

// One card loads at a time, once it is in sight, so that an answer never waits behind pictures.
let queue = Promise.resolve();
const sight = new IntersectionObserver((seen) => {
  for (const { target } of seen.filter((each) => each.isIntersecting)) {
    sight.unobserve(target);
    queue = queue.then(() => target.isConnected && target.load()).catch(console.error);
  }
}, { rootMargin: "200px" });

export function momentCard(moment, ...extras) {
  const media = element("div", { className: "media loading" });
  const alike = element("span", { className: "alike" });
  const where = moment.source === "live" ? "" : ` · ${moment.source.split(/[\\/]/).at(-1)} at ${clock(moment.start)}`;
  const about = element("p", { className: "about", title: moment.source }, element("b", {}, dayAndTime(moment.utc)), ` · ${duration(moment.end - moment.start)}${where}`);
  const card = element("article", { className: "moment" }, media, about, alike, ...extras);
  card.load = async () => {
    const glimpse = await request("GET", `moments/${moment.id}`, undefined, { quiet: true });
    if (glimpse?.has_pictures) media.append(await pictures(moment));
    if (glimpse?.loudness.length || glimpse?.has_sound) media.append(soundLane(moment, glimpse));
    if (glimpse?.motion[0].length) media.append(motionLane(glimpse.motion));
    if (glimpse?.sensors.includes("video") && !glimpse.has_pictures) media.prepend(element("p", { className: "dim hint" }, "No picture was kept."));
    if (!media.hasChildNodes()) media.append(element("p", { className: "dim hint" }, "Only the diary entry is left."));
    media.classList.remove("loading");
    const buttons = (glimpse?.sensors ?? []).map((sensor) => {
      const made = button(LIKENESSES[sensor], () => go("search", { like: moment.id, sensors: sensor }), "chip");
      made.dataset.sensor = sensor;
      made.ariaLabel = `More like this ${LIKENESSES[sensor].toLowerCase()}`;
      return made;
    });
    if (buttons.length) alike.append("More like this", ...buttons);
  };
  sight.observe(card);
  return card;
}

async function pictures({ id }) {
  const file = await fetchFile(`moments/${id}/pictures`);
  if (!file) return "";
  const bitmap = await createImageBitmap(file);
  const canvas = element("canvas", { width: bitmap.width, height: bitmap.height, role: "img", ariaLabel: "Pictures of this moment" });
  canvas.getContext("2d").drawImage(bitmap, 0, 0);
  return canvas;
}

function lane(sensor, lead, ...shapes) {
  const made = element("div", { className: "signal" }, lead, svg("svg", { viewBox: "0 0 100 20", preserveAspectRatio: "none", "aria-hidden": true }, ...shapes));
  made.dataset.sensor = sensor;
  return made;
}

function soundLane(moment, { loudness, has_sound }) {
  const heights = loudness.map((level) => 0.4 + 9.6 * Math.min(1, Math.max(0, (level - QUIETEST_DB) / (LOUDEST_DB - QUIETEST_DB))) ** 2);
  const edge = (side) => heights.map((height, index) => `${(100 * (index + 0.5)) / heights.length},${10 + side * height}`);
  const envelope = svg("polygon", { points: ["0,10", ...edge(1), "100,10", ...edge(-1).reverse()].join(" ") });
  const lead = has_sound ? button("▶ Play", ({ target }) => play(moment, target), "play") : element("span", { title: "No sound was kept" }, "Level");
  return lane("audio", lead, envelope);
}

function motionLane(axes) {
  const centred = axes.map((axis) => {
    const mean = axis.reduce((sum, value) => sum + value) / axis.length;
    return axis.map((value) => value - mean);
  });
  const swing = Math.max(LEAST_SWING, ...centred.flat().map(Math.abs));
  const points = (axis) => axis.map((value, index) => `${(100 * index) / axis.length},${10 - (9.5 * value) / swing}`).join(" ");
  return lane("imu", element("span", {}, SENSOR_NAMES.imu), ...centred.map((axis) => svg("polyline", { points: points(axis) })));
}

let speaker, playing;

export const hush = () => playing?.stop();

async function play({ id }, control) {
  const wasPlaying = control.ariaPressed === "true";
  hush();
  if (wasPlaying) return;
  // Made during the click, or a phone keeps it silent.
  speaker ??= new AudioContext();
  const file = await fetchFile(`moments/${id}/sound`);
  if (!file) return toast("That sound cannot be read.", { error: true });
  const buffer = await speaker.decodeAudioData(await file.arrayBuffer());
  hush();
  playing = new AudioBufferSourceNode(speaker, { buffer });
  playing.connect(speaker.destination);
  playing.onended = () => Object.assign(control, { ariaPressed: false, textContent: "▶ Play" });
  Object.assign(control, { ariaPressed: true, textContent: "■ Stop" });
  playing.start();
}

// Resolves to a function that takes the answer back, or to null if it failed.
export async function answer(answers, undone = () => {}) {
  const answered = await request("POST", "answers", answers);
  if (!answered) return null;
  const undo = async () => {
    if (!(await request("POST", `changes/${answered.change}/undo`))) return;
    toast("The answer is taken back.");
    undone();
  };
  toast(answered.message, { undo });
  return undo;
}

// A field for an activity's name, with its button.
export function nameForm(placeholder, action, onName) {
  const field = element("input", { className: "grow", required: true, placeholder, ariaLabel: placeholder, autocomplete: "off" });
  field.setAttribute("list", "names");
  const form = element("form", { className: "fields" }, field, element("button", {}, action));
  form.onsubmit = oneAtATime(() => onName(field.value));
  return form;
}

addEventListener("hashchange", hush);
