// Questions about one activity, each answered by a key; and what recurs with no name.

import { drawBacktest } from "./backtest.js";
import { button, byId, duration, element, oneAtATime, setText } from "./dom.js";
import { hush } from "./media.js";
import { answer, momentCard, nameForm } from "./moments.js";
import { request, toast } from "./requests.js";
import { state } from "./state.js";
import { currentView, go, onView, showView } from "./views.js";

// The activity is fitted again after this many answers.
const ROUND = 5;
const SHOWN_TIMES = 3;

const chooser = byId("reviewed");
const really = nameForm("It was really…", "Change", (name) => reply({ no: [waiting[0].id], really: name }));
let activity = "";
let waiting = [];
let skipped = new Set();
// What Back takes back, the latest last: { undo, isAnswer }.
let steps = [];
let isCurrent = () => false;

onView("review", async (values, test) => {
  isCurrent = test;
  const known = [...state.activities].sort((a, b) => a.built_in - b.built_in || a.name.localeCompare(b.name));
  chooser.replaceChildren(...known.map(({ id, name }) => element("option", { value: id }, name)));
  const status = await request("GET", "journal");
  const wanted = values.get("activity") ?? (await latestActivity(status));
  if (!status || !test()) return;
  const chosen = known.find(({ id }) => id === wanted) ?? known[0];
  if (chosen?.name !== activity) [skipped, steps] = [new Set(), []];
  [chooser.value, activity, waiting] = [chosen?.id, chosen?.name, []];
  byId("question").hidden = byId("backtest").hidden = byId("recurring").hidden = true;
  if (!status.recordings) return setText(byId("review-note"), "The journal is empty. Switch it on, or add recordings, under Diary.");
  await Promise.all([chosen && nextRound(), drawRecurring(test)]);
});

// With none of the user's own, the one that the diary has last.
async function latestActivity(status) {
  if (!status?.last || state.activities.some(({ built_in }) => !built_in)) return null;
  const from = new Date(Date.parse(status.last) - 24 * 3600e3).toISOString();
  return (await request("GET", `diary?from=${from}`))?.at(-1)?.activity_id;
}

async function nextRound() {
  const test = isCurrent;
  byId("question").hidden = true;
  setText(byId("review-note"), "Looking for the moments that would teach most…");
  const found = await request("GET", `review?${new URLSearchParams({ activity, top: ROUND + skipped.size })}`);
  if (!test()) return;
  if (!found) return byId("review-note").replaceChildren("The moments could not be fetched. ", button("Try again", nextRound));
  waiting = found.filter(({ id }) => !skipped.has(id)).slice(0, ROUND);
  ask();
  drawBacktest(activity, test);
}

function ask() {
  hush();
  const [moment] = waiting;
  const answered = steps.filter(({ isAnswer }) => isAnswer).length;
  const count = answered ? `${answered} answered. ` : "";
  setText(byId("review-note"), moment ? `${count}Twenty answers go a long way.` : `${count}No moment is left to ask about.`);
  byId("question").hidden = !moment;
  byId("undo-answer").disabled = !steps.length;
  if (!moment) return;
  setText(byId("question-name"), activity);
  setText(byId("question-score"), `Score ${moment.score.toFixed(2)}`);
  byId("asked").replaceChildren(momentCard(moment));
  really.reset();
  really.elements[0].blur();
}

const advance = () => (waiting.shift(), waiting.length ? ask() : nextRound());

function askAgain(moment, undone) {
  steps = steps.filter(({ undo }) => undo !== undone);
  skipped.delete(moment.id);
  waiting = [moment, ...waiting.filter(({ id }) => id !== moment.id)];
  ask();
}

function skip() {
  const [moment] = waiting;
  const undo = () => askAgain(moment, undo);
  skipped.add(moment.id);
  steps.push({ undo, isAnswer: false });
  advance();
}

const reply = oneAtATime(async (answers) => {
  const [[moment], asked] = [waiting, activity];
  const undo = await answer({ activity, ...answers }, [moment], () => {
    if (asked === activity) askAgain(moment, undo);
  });
  if (!undo || waiting[0] !== moment) return;
  steps.push({ undo, isAnswer: true });
  await advance();
});

async function drawRecurring(test) {
  const groups = (await request("GET", "recurring?top=3", undefined, { quiet: true })) ?? [];
  if (!test()) return;
  byId("recurring").hidden = !groups.length;
  byId("groups").replaceChildren(...groups.map(groupCard));
  // Whole episodes are worth more than any question about a moment.
  byId("recurring").classList.toggle("first", Boolean(groups[0]?.episodes));
}

function groupCard({ times, seconds, moments: every }) {
  const moments = every.slice(0, SHOWN_TIMES);
  // Things may move alike and yet differ.
  const ticks = moments.map(() => element("input", { type: "checkbox", checked: true }));
  async function say(name) {
    const meant = moments.filter((_, index) => ticks[index].checked);
    if (!meant.length) return toast("Tick at least one of them.", { error: true });
    if (await answer({ activity: name, yes: meant.map(({ id }) => id) }, meant, showView)) showView();
  }
  const form = nameForm("Its name", "Name it", say);
  form.append(button("Nothing in particular", () => say(null), "quiet"));
  const title = element("h3", {}, `This happened ${times} times. What is it? `, element("span", { className: "dim" }, `${duration(seconds)} in all`));
  const shown = element("div", { className: "moments" }, ...moments.map((moment, index) => momentCard(moment, element("label", { className: "check" }, ticks[index], "This one"))));
  return element("article", { className: "card group" }, title, shown, form);
}

byId("really").append(really);
byId("yes").onclick = () => reply({ yes: [waiting[0].id] });
byId("no").onclick = () => reply({ no: [waiting[0].id] });
byId("skip").onclick = skip;
byId("undo-answer").onclick = oneAtATime(() => steps.at(-1).undo());
chooser.onchange = () => {
  chooser.blur();
  go("review", { activity: chooser.value });
};

addEventListener("keydown", (press) => {
  if (press.key === "Escape") really.elements[0].blur();
  const isTyping = press.target.matches("input, select, textarea") || press.ctrlKey || press.metaKey || press.altKey;
  if (isTyping || press.repeat || currentView().name !== "review" || byId("question").hidden || byId("views").inert) return;
  const target = { y: "#yes", n: "#no", s: "#skip", u: "#undo-answer", p: "#asked .play", r: "#really input" }[press.key.toLowerCase()];
  if (!target) return;
  press.preventDefault();
  document.querySelector(target)?.[target.endsWith("input") ? "focus" : "click"]();
});
