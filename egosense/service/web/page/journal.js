// The journal's own controls: its switch, adding recordings, and forgetting.

import { byId, dayAndTime, duration, oneAtATime, setText } from "./dom.js";
import { request, toast } from "./requests.js";
import { showView } from "./views.js";

const megabytes = (bytes) => `${(bytes / 1e6).toLocaleString([], { maximumFractionDigits: bytes < 1e7 ? 1 : 0 })} MB`;
const instant = (field) => new Date(field.value).toISOString();

// Resolves to the journal's status, or to null.
export async function drawJournal() {
  const status = await request("GET", "journal", undefined, { quiet: true });
  if (!status) return null;
  const { on, pictures, recordings, seconds, bytes, limit_bytes } = status;
  byId("offer").hidden = on;
  byId("keeping").hidden = !on;
  byId("journal-switch").ariaChecked = on;
  Object.assign(byId("keep-pictures"), { checked: pictures, disabled: !on });
  setText(byId("offer-limit"), megabytes(limit_bytes));
  const held = recordings ? `${duration(seconds)} to search, in ${megabytes(bytes)} of at most ${megabytes(limit_bytes)}.` : "It is empty.";
  setText(byId("journal-holds"), `${on ? "On whenever egosense runs." : "Off: nothing new is kept."} ${held}`);
  return status;
}

async function change(method, path, body) {
  const reply = await request(method, path, body);
  await drawJournal();
  showView();
  return reply;
}

const put = oneAtATime((settings) => change("PUT", "journal", settings));
byId("switch-on").onclick = () => put({ on: true, pictures: byId("offer-pictures").checked });
byId("journal-switch").onclick = ({ target }) => put({ on: target.ariaChecked !== "true" });
byId("keep-pictures").onchange = ({ target }) => put({ on: true, pictures: target.checked });

byId("add-recordings").onsubmit = oneAtATime(async ({ target }) => {
  const { source, at } = target.elements;
  toast("Adding… A long recording takes a while, and goes on if you leave.");
  // A file manager copies a path in quotes.
  const sources = [source.value.trim().replace(/^"(.*)"$/, "$1")];
  const added = await change("POST", "journal/recordings", { sources, at: at.value ? instant(at) : null });
  if (!added) return;
  const failed = added.filter(({ outcome }) => outcome === "failed");
  const good = added.filter((each) => !failed.includes(each));
  const done = good.length === 1 ? `${good[0].source}: ${good[0].outcome}, from ${dayAndTime(good[0].utc)}.` : good.length ? `${good.length} recordings are in.` : "";
  toast([done, ...failed.slice(0, 3).map(({ note }) => note)].join(" ").trim(), { error: failed.length > 0 });
  if (!failed.length) target.reset();
});

byId("forget").onsubmit = oneAtATime(async ({ target, submitter }) => {
  const { from, to } = target.elements;
  const isAll = submitter.value === "all";
  const span = isAll ? { everything: true } : { from: instant(from), to: instant(to) };
  const what = isAll ? "the whole journal" : `${dayAndTime(span.from)} to ${dayAndTime(span.to)}`;
  if (!confirm(`Forget ${what}? This cannot be undone.`)) return;
  const reply = await change("DELETE", `journal?${new URLSearchParams(span)}`);
  if (reply) toast(reply.message);
});
