// The phone's page: it opens the sensors that the service wants, and shows what is recognised.

import { SENSOR_NAMES, byId, element, fromTemplate, percent, setMessage, setText, syncChildren } from "./dom.js";
import { askForName } from "./phone-lesson.js";
import { Camera, Microphone, Motion } from "./phone-sensors.js";
import { Uplink } from "./phone-uplink.js";
import { askForToken, hasToken } from "./token.js";

const LAST_SECONDS = 10;
// Through a shorter drop the sensors stay open, so that they are back at once.
const RELEASE_SECONDS = 30;
const HOLD_MILLISECONDS = 1000;
const [DOUBLE_TAP_MILLISECONDS, THUMB_PIXELS] = [500, 40];

const uplink = new Uplink({ problems, onChange: update });
const sensors = { video: new Camera(uplink, byId("viewfinder")), audio: new Microphone(uplink), imu: new Motion(uplink) };
let [isStarted, wakeLock] = [false, null];
// Where the service's unbroken data begins, in its seconds.
let sensedFrom = null;

const isOn = (name) => uplink.switches[name]?.on ?? uplink.reply.sensors[name][0] !== "off";

function problems() {
  const overall = !isStarted ? "stopped" : document.hidden ? "hidden" : null;
  return Object.fromEntries(Object.entries(sensors).map(([name, { problem }]) => [name, overall ?? problem]).filter(([, problem]) => problem));
}

function update() {
  if (uplink.refusal) isStarted = false;
  const isActive = isStarted && !document.hidden && uplink.silentSeconds < RELEASE_SECONDS;
  for (const [name, sensor] of Object.entries(sensors)) {
    if (isActive && uplink.reply.capture.includes(name) && isOn(name)) sensor.keepOpen();
    else {
      sensor.close();
      uplink.discard(name);
    }
  }
  if (!isStarted) wakeLock?.release();
  const window = uplink.reply?.window;
  sensedFrom = isStarted && window?.sensors.length ? Math.min(sensedFrom ?? Infinity, window.end - 1) : null;
  draw();
}

function headline() {
  const { reply, refusal, isConnected } = uplink;
  if (refusal) return [refusal.status === 409 ? "Another phone is in use" : "Refused", refusal.detail];
  if (!reply) return ["Connecting", "Looking for egosense on this network."];
  if (!isConnected) return ["Not connected", "egosense has stopped, or cannot be reached. This page reconnects by itself."];
  if (!isStarted) return ["Your phone is the wearable", "What it senses goes, encrypted, to your own computer and nowhere else."];
  if (!reply.recognises) return ["Connected", "Your computer is taking the sensors that are live below."];
  if (!reply.window?.sensors.length) return ["No sensors yet", ""];
  return [reply.window.activity ?? "Nothing I know", Object.values(reply.window.tracks).join(" · ")];
}

function connection() {
  if (uplink.refusal) return ["unusable", "Refused"];
  if (!uplink.reply) return ["warming up", "Connecting"];
  if (!uplink.isConnected) return ["unusable", "Disconnected"];
  return uplink.isOverdue ? ["delayed", "Delayed"] : ["live", "Connected"];
}

function draw() {
  const { reply, refusal, isConnected } = uplink;
  const window = isConnected && isStarted ? reply.window : null;
  const [verdict, detail] = headline();
  setText(byId("verdict"), verdict);
  setText(byId("pocket-verdict"), verdict);
  setMessage(byId("detail"), detail);
  byId("verdict").classList.toggle("known", Boolean(window?.activity));
  byId("view").classList.toggle("lost", !isConnected);
  byId("viewfinder").style.opacity = isConnected ? 1 : 0;
  const [state, words] = connection();
  byId("connection").dataset.state = state;
  setText(byId("connection"), words);
  syncChildren(byId("scores"), window?.scores ?? [], {
    key: ([name]) => name,
    create: ([name]) => element("li", {}, name, element("span")),
    update(row, [name, score]) {
      row.classList.toggle("named", name === window.activity);
      row.style.setProperty("--score", percent(score));
    },
  });
  const rows = Object.keys(refusal ? {} : (reply?.sensors ?? {})).map((name) => [name, ...stateOf(name)]);
  syncChildren(byId("switches"), rows, { key: ([name]) => name, create: createRow, update: drawRow });
  // Over the picture, since text among the switches would move them.
  syncChildren(byId("reasons"), rows.filter(([, , reason]) => reason), {
    key: ([name]) => name,
    create: () => element("li", { className: "notice" }),
    update: (item, [name, , reason]) => setMessage(item, `${SENSOR_NAMES[name]}: ${reason}`),
  });
  byId("start").hidden = isStarted;
  byId("start").disabled = !isConnected;
  byId("stop").hidden = byId("to-pocket").hidden = !isStarted;
  byId("that-was-it").hidden = !isStarted || !reply.recognises;
  byId("that-was-it").disabled = !window?.sensors.length;
}

function createRow([name]) {
  const row = fromTemplate("switch-row");
  const [toggle, choice] = [row.querySelector(".switch"), row.querySelector("select")];
  row.dataset.sensor = name;
  row.querySelector("h3").textContent = toggle.ariaLabel = SENSOR_NAMES[name];
  toggle.onclick = () => {
    uplink.switch(name, !isOn(name));
    if (isStarted && isOn(name)) sensors[name].unlock?.();
    update();
  };
  if (name !== "video") return row;
  sensors.video.onOpen = (cameras, current) => {
    choice.replaceChildren(...cameras.map(({ deviceId, label }, index) => new Option(label || `Camera ${index + 1}`, deviceId)));
    choice.value = current;
    choice.hidden = cameras.length < 2;
  };
  choice.onchange = () => {
    localStorage.camera = choice.value;
    sensors.video.close();
    update();
  };
  return row;
}

// With its reason, if it has one.
function stateOf(name) {
  const [state, reason] = uplink.reply.sensors[name];
  if (!isOn(name)) return ["off"];
  if (!uplink.isConnected) return ["not sending"];
  if (!isStarted) return ["ready"];
  return [state === "live" && uplink.isOverdue ? "delayed" : state === "off" ? "warming up" : state, reason];
}

function drawRow(row, [name, state]) {
  row.querySelector(".switch").ariaChecked = isOn(name);
  row.querySelector(".state").dataset.state = state;
  setText(row.querySelector(".state"), state[0].toUpperCase() + state.slice(1));
}

// The browser ends the lock whenever the page is hidden.
async function keepAwake() {
  wakeLock = await navigator.wakeLock?.request("screen").catch(() => null);
  byId("awake").hidden = Boolean(wakeLock);
}

function thatWasIt() {
  const { end, recording } = uplink.reply.window;
  askForName({ start: Math.max(end - LAST_SECONDS, sensedFrom ?? 0), end, recording });
}

// The second tap of a double tap lands on whatever the first has put under the thumb.
function ignoreStrayTaps() {
  let last = null;
  addEventListener("click", (tap) => {
    const control = tap.target.closest("button") ?? tap.target;
    const isSecond = last && tap.detail && tap.timeStamp - last.time < DOUBLE_TAP_MILLISECONDS && Math.hypot(tap.clientX - last.x, tap.clientY - last.y) < THUMB_PIXELS;
    if (!isSecond || control === last.control) return void (last = { control, time: tap.timeStamp, x: tap.clientX, y: tap.clientY });
    tap.preventDefault();
    tap.stopPropagation();
  }, true);
}

function setUpPocket() {
  const [pocket, wake] = [byId("pocket"), byId("wake")];
  let timer;
  byId("to-pocket").onclick = () => pocket.showModal();
  pocket.oncontextmenu = (event) => event.preventDefault();
  wake.onpointerdown = () => {
    wake.classList.add("held");
    timer = setTimeout(() => pocket.close(), HOLD_MILLISECONDS);
  };
  wake.onpointerup = wake.onpointerleave = wake.onpointercancel = pocket.onclose = () => {
    wake.classList.remove("held");
    clearTimeout(timer);
  };
  // A keyboard or a screen reader cannot hold.
  wake.onclick = ({ detail }) => detail || pocket.close();
}

const dark = matchMedia("(prefers-color-scheme: dark)");
(dark.onchange = () => (document.documentElement.dataset.theme = dark.matches ? "dark" : "light"))();
setUpPocket();
ignoreStrayTaps();
byId("that-was-it").onclick = thatWasIt;
byId("start").onclick = () => {
  for (const name of Object.keys(uplink.reply.sensors)) sensors[name].unlock?.();
  isStarted = true;
  keepAwake();
  update();
};
byId("stop").onclick = () => {
  isStarted = false;
  update();
};
document.onvisibilitychange = () => {
  update();
  if (document.hidden) return uplink.reportNow();
  if (isStarted) keepAwake();
};

// A request that hangs must not leave the last answer on the screen.
const redraw = setInterval(update, 100);
(hasToken() ? uplink.run() : Promise.resolve()).then(() => {
  clearInterval(redraw);
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  askForToken("Scan the code that `egosense run --phone` or its dashboard shows.");
});
