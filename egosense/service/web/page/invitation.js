// The code that opens the phone's page, shown while no phone is sending.

import { byId, element } from "./dom.js";
import { request } from "./requests.js";
import { state } from "./state.js";

const QUIET_MODULES = 3;
// Soon enough to follow `dashboard --revoke-phone`.
const REFRESH_MILLISECONDS = 2000;

const card = element("section", { id: "invitation", className: "card", hidden: true });
byId("now").before(card);
let [askedAt, shownAddress] = [-Infinity, ""];

function isWanted() {
  const phones = Object.values(state.status.sensors).filter(({ device }) => device === "phone");
  return phones.length > 0 && !phones.some((sensor) => sensor.state === "live");
}

export async function drawInvitation() {
  if (!isWanted()) return void (card.hidden = true);
  if (performance.now() - askedAt < REFRESH_MILLISECONDS) return;
  askedAt = performance.now();
  const invitation = await request("GET", "phone", undefined, { quiet: true });
  card.hidden = !invitation || !isWanted();
  if (card.hidden || invitation.address === shownAddress) return;
  const { address, code, fingerprint } = invitation;
  shownAddress = address;
  const steps = ["Scan the code, or type the address below, on a phone on the same network.", "Tap Start, and allow the sensors."];
  if (fingerprint) steps.splice(1, 0, "Its browser warns once, since egosense made its own certificate. Choose to go on.");
  const words = element(
    "div",
    {},
    element("h3", {}, "Make your phone the wearable"),
    element("ol", {}, ...steps.map((step) => element("li", {}, step))),
    element("a", { href: address, rel: "noreferrer" }, address),
  );
  if (fingerprint) words.append(element("p", { className: "dim hint" }, "The certificate’s SHA-256: ", element("code", {}, fingerprint)));
  card.replaceChildren(drawCode(code), words);
}

function drawCode(rows) {
  const side = rows.length + 2 * QUIET_MODULES;
  const canvas = element("canvas", { width: side, height: side, role: "img", ariaLabel: "QR code of the phone’s address" });
  const pen = canvas.getContext("2d");
  pen.fillStyle = "#fff";
  pen.fillRect(0, 0, side, side);
  pen.fillStyle = "#000";
  rows.forEach((row, y) => [...row].forEach((bit, x) => bit === "1" && pen.fillRect(x + QUIET_MODULES, y + QUIET_MODULES, 1, 1)));
  return canvas;
}
