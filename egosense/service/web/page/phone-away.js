// What the page says of keeping, and the wearer's choice to allow it.

import { byId, duration, setText } from "./dom.js";
import { MOST_BYTES, MOST_HOURS } from "./phone-keeper.js";
import { toast } from "./requests.js";
import { progressText } from "./upload.js";

const LIMIT = `${MOST_HOURS} hours or ${MOST_BYTES / 1e9} GB`;
const STOPPAGES = {
  limit: `This phone holds all that it may, which is ${LIMIT}.`,
  full: "This phone’s storage is full.",
  unavailable: "This browser cannot store anything just now.",
};
// A shorter drop is made up for by what the uplink sends again.
const LEAST_LOST_SECONDS = 3;

const dialog = byId("consent");
let lostSince = null;

export function setUpAway(keeper) {
  setText(byId("consent-limit"), LIMIT);
  const answer = (yes) => {
    keeper.isAllowed = yes;
    dialog.close();
  };
  byId("keep").onclick = () => answer(true);
  byId("keep-nothing").onclick = dialog.oncancel = () => answer(false);
  byId("keep-switch").onclick = () => {
    if (!keeper.isAllowed) dialog.showModal();
    else if (!keeper.storage.pieces.length || confirm(`Delete the ${heldText(keeper)} that the journal does not have yet?`)) answer(false);
  };
}

export function drawAway(keeper, { isSensing }) {
  const { uplink, stoppage, failure } = keeper;
  byId("away").hidden = uplink.isJournalOn === null || Boolean(uplink.refusal);
  byId("keep-switch").hidden = !uplink.isJournalOn;
  byId("keep-switch").ariaChecked = keeper.isOn;
  setText(byId("away-state"), stateText(keeper));
  const trouble = [stoppage && `${STOPPAGES[stoppage]} What it has is safe, but nothing more is kept.`, failure && `What this phone kept is not in the journal yet, and is tried again. ${failure}`];
  setText(byId("away-trouble"), keeper.isOn ? trouble.filter(Boolean).join(" ") : "");
  if (isSensing && uplink.isJournalOn && keeper.isAllowed === undefined && !document.querySelector("dialog[open]")) dialog.showModal();

  const now = performance.now() / 1000;
  if (isSensing && !uplink.isConnected && !keeper.isRecording) lostSince ??= now;
  else if (lostSince) {
    if (now - lostSince > LEAST_LOST_SECONDS) toast(`The last ${duration(now - lostSince)} were not recorded.`);
    lostSince = null;
  }
}

const heldText = ({ storage: { held } }) => `${duration(held.seconds)} (${(held.bytes / 1e6).toFixed(held.bytes < 1e7 ? 1 : 0)} MB)`;

function stateText(keeper) {
  if (!keeper.uplink.isJournalOn) return "The journal is off, so nothing is kept.";
  if (!keeper.isAllowed) return "Nothing is kept.";
  if (keeper.progress) return `Catching up: ${progressText(keeper.progress)}.`;
  return keeper.storage.pieces.length ? `Holding ${heldText(keeper)} for the journal.` : "Nothing is waiting on this phone.";
}
