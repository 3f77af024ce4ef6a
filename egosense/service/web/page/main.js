import { drawActivities, drawBackground, followSensors } from "./activities.js";
import { refreshDiary } from "./diary.js";
import { byId, ignoreSecondClicks, setMessage, setText } from "./dom.js";
import "./dropping.js";
import { drawHealth } from "./health.js";
import { drawJournal } from "./journal.js";
import { blankNow, drawNow } from "./now.js";
import "./review.js";
import "./search.js";
import { blankSensors, drawSensors } from "./sensors.js";
import { apply, state } from "./state.js";
import { follow } from "./stream.js";
import { drawTake } from "./take.js";
import { drawTimeline } from "./timeline.js";
import { go, showView } from "./views.js";

const SOURCE_WORDS = { run: () => "", replay: (source) => `Replay of ${source}`, demo: () => "Demo: simulated wearer", journal: (source) => (source ? `Demo: ${source}` : "Journal only") };
const ENDINGS = {
  run: ["Stopped", "egosense was stopped. This page reconnects when it runs again."],
  replay: ["Finished", "The replay has ended. This is how it stood."],
  demo: ["Finished", "The demo has ended. To use your own camera and microphone: `egosense run`."],
  journal: ["Stopped", "The dashboard was stopped. This page reconnects when it runs again."],
};
const DRAWN_AFTER = {
  snapshot: [drawSource, drawNow, drawSensors, drawTimeline, drawActivities, drawBackground, drawHealth, drawTake, drawJournal, openView],
  status: [drawSource, drawNow, drawSensors, followSensors, drawBackground, drawHealth, drawTake],
  activities: [drawActivities, drawNow, drawTimeline],
  window: [drawNow, drawTimeline, refreshDiary],
  start: [drawNow, drawTimeline],
  end: [drawNow, drawTimeline],
};

// A snapshot also follows every short break in the stream, which must not restart a review.
let openedFor;

const isDemoOver = () => state.status?.kind === "journal" && Boolean(state.status.source);

function openView() {
  // The demo ends on its day.
  if (openedFor !== state.status.recording) isDemoOver() ? go("diary") : showView();
  else refreshDiary();
  openedFor = state.status.recording;
}

function drawSource() {
  document.body.dataset.kind = state.status.kind;
  setText(byId("tabs").firstChild, state.status.kind === "journal" ? "Activities" : "Live");
  const text = SOURCE_WORDS[state.status.kind](state.status.source);
  byId("source").hidden = !text;
  setText(byId("source"), text);
}

// `ending` is a word for it, if the service has ended in good order.
function showConnection(trouble, ending = "") {
  byId("connection").dataset.state = ending ? "off" : trouble ? "unusable" : "live";
  setText(byId("connection"), ending || (trouble ? "Disconnected" : "Connected"));
  byId("offline").hidden = !trouble;
  document.body.classList.toggle("ended", Boolean(ending));
  setMessage(byId("offline"), trouble);
  document.querySelector("main").inert = Boolean(trouble);
  if (!trouble) return;
  byId("take").hidden = true;
  blankNow(ending || "Not connected");
  blankSensors(ending ? "ended" : "unknown", ending ? "" : "No connection.");
}

function showEnd() {
  const [word, sentence] = ENDINGS[isDemoOver() ? "demo" : (state.status?.kind ?? "run")];
  showConnection(sentence, word);
}

function setUpTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement;
  const show = () => (root.dataset.theme = localStorage.theme ?? (system.matches ? "dark" : "light"));
  system.onchange = show;
  byId("theme").onclick = () => {
    const wantsDark = root.dataset.theme === "light";
    // Choosing what the system has means following it again.
    if (wantsDark === system.matches) localStorage.removeItem("theme");
    else localStorage.theme = wantsDark ? "dark" : "light";
    show();
  };
  show();
}

setUpTheme();
ignoreSecondClicks();
follow({
  onMessage(message) {
    apply(message);
    showConnection("");
    if (state.status) for (const draw of DRAWN_AFTER[message.type] ?? []) draw();
  },
  // A service that is closing may answer one more probe, and is then no more lost than before.
  onLost: (trouble) => document.body.classList.contains("ended") || showConnection(trouble),
  onEnd: showEnd,
});
