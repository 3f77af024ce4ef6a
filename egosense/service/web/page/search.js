// Finding moments by words or by likeness, and teaching one.

import { button, byId, element, forPage, oneAtATime, percent, setText } from "./dom.js";
import { inZone } from "./journal.js";
import { answer, momentCard } from "./moments.js";
import { request, toast } from "./requests.js";
import { go, onView, showView } from "./views.js";

const SHOWN = 12;
const LIKE = { video: "look like", audio: "sound like", imu: "move like" };
const NOTHING = "Nothing in the journal can be found that way. Words find pictures, common motions, and sounds once YAMNet is added.";

const form = byId("search-form");
const name = byId("teach-as");
const nearest = byId("nearest");
const unsearched = byId("unsearched");
let namedFor = null;

onView("search", async (values, isCurrent) => {
  const [words, like] = [values.get("words"), values.get("like")];
  form.elements.words.value = words ?? "";
  byId("results").replaceChildren();
  byId("teach-results").hidden = nearest.hidden = unsearched.hidden = true;
  setText(byId("search-note"), words || like ? "Searching…" : "Describe a moment, in any words. Or open one in the diary and ask for more like it.");
  if (!words && !like) return form.elements.words.focus();
  let warnings = "";
  const found = await request("GET", `search?${inZone({ ...Object.fromEntries(values), top: SHOWN })}`, undefined, { onWarnings: (all) => (warnings = all.join(" ")) });
  const tally = found?.length && words ? await request("GET", `search/tally?${inZone({ words })}`, undefined, { quiet: true }) : null;
  const isEmpty = found?.length === 0 && !(await request("GET", "journal"))?.recordings;
  if (!isCurrent()) return;
  unsearched.hidden = !warnings;
  setText(unsearched.firstChild, forPage(warnings));
  byId("add-yamnet").hidden = !/yamnet/i.test(warnings);
  const [matches, others] = [true, false].map((isMatch) => (found ?? []).filter(({ match }) => match === isMatch));
  const ranking = like ? `Moments that ${LIKE[values.get("sensors")] ?? "are like"} that one, best first.` : "These match, best first.";
  const note = tally?.message ?? (matches.length ? ranking : "Nothing in the journal matches that.");
  setText(byId("search-note"), !found ? "That could not be searched for." : isEmpty ? "The journal is empty. Switch it on, or add recordings, under Diary." : found.length ? note : NOTHING);
  byId("teach-results").hidden = !found?.length;
  // A name from another search would be taught by mistake.
  if (namedFor !== String(values)) name.value = words && !words.includes("?") ? words : "";
  namedFor = String(values);
  byId("results").replaceChildren(...matches.map(resultCard));
  Object.assign(nearest, { hidden: !others.length, open: false }).lastChild.replaceChildren(...others.map(resultCard));
});

function resultCard(moment) {
  const bar = element("i");
  bar.style.width = percent(moment.score);
  const mark = (isTaught) => Object.assign(teach, { disabled: isTaught, textContent: isTaught ? "Taught ✓" : "Teach this" });
  const teach = button("Teach this", async () => {
    if (name.reportValidity() && (await answer({ activity: name.value, yes: [moment.id] }, [moment], () => mark(false)))) mark(true);
  });
  const score = [element("span", { className: "meter" }, bar), element("span", { className: "dim" }, moment.score.toFixed(2))];
  const card = momentCard(moment, element("div", { className: "score" }, ...score, teach));
  card.classList.add("card");
  return card;
}

byId("add-yamnet").onclick = oneAtATime(async () => {
  toast("Adding YAMNet, and listening to your recordings again… It goes on if you leave.");
  const reply = await request("POST", "journal/yamnet");
  if (!reply) return;
  toast(reply.message);
  showView();
});

form.onsubmit = (submit) => {
  submit.preventDefault();
  go("search", { words: form.elements.words.value });
};
