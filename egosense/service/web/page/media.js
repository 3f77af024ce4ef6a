// Something recorded, to look at and listen to: its pictures, sound and motion.

import { SENSOR_NAMES, button, element, svg } from "./dom.js";
import { request, toast } from "./requests.js";
import { authorization } from "./token.js";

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

// `path` is a moment's or an example's. With `brief` there is one part: the pictures, or a trace.
export function mediaOf(path, { brief = false, onLoad = () => {} } = {}) {
  const media = element("div", { className: "media loading" });
  const hint = (text) => element("p", { className: "dim hint" }, text);
  media.load = async () => {
    const glimpse = await request("GET", path, undefined, { quiet: true });
    const parts = [
      glimpse?.has_pictures && (await pictures(path)),
      glimpse?.motion[0].length && motionLane(glimpse.motion),
      (glimpse?.loudness.length || glimpse?.has_sound) && soundLane(path, glimpse),
    ].filter(Boolean);
    if (glimpse?.sensors.includes("video") && !glimpse.has_pictures && !(brief && parts.length)) parts.unshift(hint("No picture was kept."));
    media.append(...(brief ? parts.slice(0, 1) : parts.length ? parts : [hint("Only the diary entry is left.")]));
    media.classList.remove("loading");
    onLoad(glimpse);
  };
  sight.observe(media);
  return media;
}

async function pictures(path) {
  const file = await fetchFile(`${path}/pictures`);
  if (!file) return "";
  const bitmap = await createImageBitmap(file);
  const canvas = element("canvas", { width: bitmap.width, height: bitmap.height, role: "img", ariaLabel: "Pictures from it" });
  canvas.getContext("2d").drawImage(bitmap, 0, 0);
  return canvas;
}

function lane(sensor, lead, ...shapes) {
  const made = element("div", { className: "signal" }, lead, svg("svg", { viewBox: "0 0 100 20", preserveAspectRatio: "none", "aria-hidden": true }, ...shapes));
  made.dataset.sensor = sensor;
  return made;
}

function soundLane(path, { loudness, has_sound }) {
  const heights = loudness.map((level) => 0.4 + 9.6 * Math.min(1, Math.max(0, (level - QUIETEST_DB) / (LOUDEST_DB - QUIETEST_DB))) ** 2);
  const edge = (side) => heights.map((height, index) => `${(100 * (index + 0.5)) / heights.length},${10 + side * height}`);
  const envelope = svg("polygon", { points: ["0,10", ...edge(1), "100,10", ...edge(-1).reverse()].join(" ") });
  const lead = has_sound ? button("▶ Play", ({ target }) => play(path, target), "play") : element("span", { title: "No sound was kept" }, "Level");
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

async function play(path, control) {
  const wasPlaying = control.ariaPressed === "true";
  hush();
  if (wasPlaying) return;
  // Made during the click, or a phone keeps it silent.
  speaker ??= new AudioContext();
  const file = await fetchFile(`${path}/sound`);
  if (!file) return toast("That sound cannot be read.", { error: true });
  const buffer = await speaker.decodeAudioData(await file.arrayBuffer());
  hush();
  playing = new AudioBufferSourceNode(speaker, { buffer });
  playing.connect(speaker.destination);
  playing.onended = () => Object.assign(control, { ariaPressed: false, textContent: "▶ Play" });
  Object.assign(control, { ariaPressed: true, textContent: "■ Stop" });
  playing.start();
}

addEventListener("hashchange", hush);
