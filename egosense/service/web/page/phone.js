// The phone's page: it opens the sensors that the service wants, and shows what is recognised.

import { SENSOR_NAMES, byId, element, fromTemplate, percent, setMessage, setText, syncChildren } from "./dom.js";
import { drawAway, setUpAway } from "./phone-away.js";
import { Keeper } from "./phone-keeper.js";
import { askForName, dropLessons, fetchNames, sendLessons } from "./phone-lesson.js";
import { Camera, Microphone, Motion, seconds } from "./phone-sensors.js";
import { Uplink } from "./phone-uplink.js";
import { toast } from "./requests.js";
import { sendFiles } from "./sending.js";
import { askForToken, hasToken } from "./token.js";

const LAST_SECONDS = 10;
// The service's own limit for an example.
const SHORTEST_SECONDS = 1;
// A sensor is opened inside the tap that switches it on, and the service has this long to want it.
const TAPPED_SECONDS = 3;
const SUGGEST_RELOAD_SECONDS = 20;
const HOLD_MILLISECONDS = 1000;
const [DOUBLE_TAP_MILLISECONDS, THUMB_PIXELS] = [500, 40];

const uplink = new Uplink({ problems, onChange: update });
if (localStorage.keptFor !== localStorage.token) dropLessons();
const keeper = new Keeper(uplink);
const outlets = { uplink, keeper };
const motion = new Motion(outlets);
const sensors = { video: new Camera(outlets, byId("viewfinder"), motion), audio: new Microphone(outlets), imu: motion };
const tappedAt = {};
// What has been erased for being off: sensors, and "journal".
const erased = new Set();
let [isStarted, wakeLock] = [false, null];
// Where unbroken data begins: the service's in its seconds, and the page's own in the page's.
let [sensedFrom, openFrom] = [null, null];

const isOn = (name) => uplink.switches[name]?.on ?? uplink.reply.sensors[name][0] !== "off";

function problems() {
  const overall = !isStarted ? "stopped" : document.hidden ? "hidden" : null;
  return Object.fromEntries(Object.entries(sensors).map(([name, { problem }]) => [name, overall ?? problem]).filter(([, problem]) => problem));
}

function update() {
  if (uplink.refusal) isStarted = false;
  // They stay open through a drop: after a minute, an iPhone would ask for permission again.
  const isActive = isStarted && !document.hidden;
  const isWanted = (name) => uplink.reply.capture.includes(name) || uplink.switches[name] || seconds() - tappedAt[name] < TAPPED_SECONDS;
  for (const [name, sensor] of Object.entries(sensors)) {
    if (isActive && isWanted(name) && isOn(name)) sensor.keepOpen();
    else {
      sensor.close();
      uplink.discard(name);
    }
  }
  if (!isActive) keeper.endTrip();
  if (!isStarted) wakeLock?.release();
  eraseWhatIsOff();
  openFrom = isActive && Object.values(sensors).some(({ problem }) => !problem || problem === "slow") ? (openFrom ?? seconds()) : null;
  const window = uplink.reply?.window;
  // A sensor's first window may hold only a moment of it, so the count starts at that window's end.
  sensedFrom = isStarted && window?.sensors.length ? Math.min(sensedFrom ?? Infinity, window.end) : null;
  draw();
}

// Off reaches what waits on the phone.
function eraseWhatIsOff() {
  const off = Object.keys(uplink.reply?.sensors ?? {}).filter((name) => !isOn(name));
  if (uplink.isJournalOn === false) off.push("journal");
  for (const name of off.filter((each) => !erased.has(each))) keeper.erase(name === "journal" ? null : name);
  erased.clear();
  for (const name of off) erased.add(name);
}

function headline() {
  const { reply, refusal, isConnected } = uplink;
  if (refusal) return [refusal.status === 409 ? "Another phone is in use" : "Refused", refusal.detail];
  if (!reply) return ["Connecting", "Looking for egosense on this network."];
  if (!isConnected && keeper.isRecording) return ["Recording on this phone", "It goes into your journal when egosense is back in reach. Keep this page open."];
  if (!isConnected) return ["Not connected", "Nothing is being recorded. egosense has stopped, or cannot be reached. This page reconnects by itself."];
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
  byId("viewfinder").style.opacity = isConnected || keeper.isRecording ? 1 : 0;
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
  byId("start").disabled = !isConnected && (Boolean(refusal) || !keeper.isOn);
  byId("send").hidden = isStarted || !reply?.journal || Boolean(refusal);
  byId("ask-again").hidden = !troubled().length;
  byId("awake").hidden = !isStarted || isAwake();
  byId("reload").hidden = !reply || Boolean(refusal) || !navigator.onLine || uplink.silentSeconds < SUGGEST_RELOAD_SECONDS;
  drawAway(keeper, { isSensing: openFrom !== null });
  byId("stop").hidden = byId("to-pocket").hidden = !isStarted;
  byId("that-was-it").hidden = !isStarted || !(reply.recognises || keeper.isRecording);
  byId("that-was-it").disabled = teachableSeconds() < SHORTEST_SECONDS;
}

function createRow([name]) {
  const row = fromTemplate("switch-row");
  const [toggle, choice] = [row.querySelector(".switch"), row.querySelector("select")];
  row.dataset.sensor = name;
  row.querySelector("h3").textContent = toggle.ariaLabel = SENSOR_NAMES[name];
  toggle.onclick = () => {
    uplink.switch(name, !isOn(name));
    tappedAt[name] = seconds();
    if (isStarted && isOn(name)) sensors[name].unlock?.();
    update();
  };
  choice.ariaLabel = `Which ${sensors[name].permission}`;
  // With no device named, an iPhone may listen through earphones, so even a lone microphone is shown.
  sensors[name].onOpen = (devices, current) => {
    choice.replaceChildren(...devices.map(({ deviceId, label }, index) => new Option(label || `${SENSOR_NAMES[name]} ${index + 1}`, deviceId)));
    choice.value = current;
    choice.hidden = devices.length < (name === "video" ? 2 : 1);
  };
  choice.onchange = () => {
    localStorage[sensors[name].permission] = choice.value;
    sensors[name].close();
    update();
  };
  return row;
}

// With its reason, if it has one.
function stateOf(name) {
  const [state, reason] = uplink.reply.sensors[name];
  if (!isOn(name)) return ["off"];
  if (!uplink.isConnected && !keeper.isRecording) return ["not sending"];
  if (!uplink.isConnected) return [[null, "slow"].includes(sensors[name].problem) ? "keeping" : "unusable"];
  if (!isStarted) return ["ready"];
  return [state === "live" && uplink.isOverdue ? "delayed" : state === "off" ? "warming up" : state, reason];
}

function drawRow(row, [name, state]) {
  row.querySelector(".switch").ariaChecked = isOn(name);
  row.querySelector(".state").dataset.state = state;
  setText(row.querySelector(".state"), state[0].toUpperCase() + state.slice(1));
}

// The browser ends the lock when the page is hidden, and may when the battery is low. Safari grants one only in a tap.
async function keepAwake() {
  if (!isStarted || document.hidden || isAwake()) return;
  wakeLock = { released: false, release() {} };
  wakeLock = await navigator.wakeLock?.request("screen").catch(() => null);
}

const isAwake = () => wakeLock?.released === false;

const troubled = () => Object.values(sensors).filter(({ problem }) => problem === "denied" || problem === "interrupted");

// An iPhone's refusal stands unless the next request is made inside a tap.
function askAgain() {
  for (const sensor of troubled()) {
    sensor.close();
    sensor.unlock?.();
  }
  update();
}

function teachableSeconds() {
  if (keeper.isRecording) return openFrom === null ? 0 : seconds() - openFrom;
  return sensedFrom === null || !uplink.isConnected ? 0 : uplink.reply.window.end - sensedFrom;
}

function thatWasIt() {
  const until = uplink.zero + seconds();
  const { end, recording } = keeper.isRecording ? {} : uplink.reply.window;
  const length = Math.min(LAST_SECONDS, teachableSeconds());
  keeper.neededFrom = Math.min(keeper.neededFrom, until - length);
  askForName({ since: until - length, until, live: keeper.isRecording ? null : { start: end - length, end, recording } });
}

async function sendChosen({ target }) {
  const chosen = [...target.files].map((file) => [file.name, file]);
  target.value = "";
  const added = chosen.length && (await sendFiles(chosen, { untilRoom: () => uplink.untilRoom() }));
  if (!added) return;
  const notes = added.filter(({ outcome }) => outcome === "failed").map(({ note }) => note);
  toast(notes.join(" ") || `Sent to your journal: ${added.map(({ source }) => source).join(", ")}.`, { error: notes.length > 0 });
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
setUpAway(keeper);
byId("that-was-it").onclick = thatWasIt;
byId("ask-again").onclick = askAgain;
byId("send").onclick = () => byId("recordings").click();
byId("recordings").onchange = sendChosen;
addEventListener("click", keepAwake);
byId("start").onclick = () => {
  for (const name of Object.keys(uplink.reply.sensors)) sensors[name].unlock?.();
  isStarted = true;
  fetchNames();
  update();
};
byId("stop").onclick = () => {
  isStarted = false;
  update();
};
document.onvisibilitychange = () => {
  uplink.followSleep();
  update();
  if (document.hidden) return uplink.reportNow();
  keeper.storage.load().catch(() => {});
  keepAwake();
};

// A request that hangs must not leave the last answer on the screen.
const redraw = setInterval(update, 100);
keeper.catchUp();
sendLessons(keeper);
(hasToken() ? uplink.run() : Promise.resolve()).then(async () => {
  clearInterval(redraw);
  dropLessons();
  await keeper.erase();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  askForToken("Scan the code that `egosense run --phone` or its dashboard shows.");
});
