// A moment's card: when it was, what it shows, and the answers that can be given about it.

import { button, clock, dayAndTime, dayName, duration, element, oneAtATime } from "./dom.js";
import { undoChange, workOutSoon } from "./journal.js";
import { mediaOf } from "./media.js";
import { request, toast } from "./requests.js";
import { go, link } from "./views.js";

const LIKENESSES = { video: "Picture", audio: "Sound", imu: "Motion" };

export function momentCard(moment, ...extras) {
  const alike = element("span", { className: "alike" });
  const where = ["live", "added"].includes(moment.source) ? "" : ` · ${moment.source.split(/[\\/]/).at(-1)} at ${clock(moment.start)}`;
  const day = element("a", { href: link("diary", { day: dayName(new Date(moment.utc)) }), title: "Open this day" }, dayAndTime(moment.utc));
  const about = element("p", { className: "about", title: moment.source }, day, ` · ${duration(moment.end - moment.start)}${where}`);
  function onLoad(glimpse) {
    const buttons = (glimpse?.sensors ?? []).map((sensor) => {
      const made = button(LIKENESSES[sensor], () => go("search", { like: moment.id, sensors: sensor }), "chip");
      made.dataset.sensor = sensor;
      made.ariaLabel = `More like this ${LIKENESSES[sensor].toLowerCase()}`;
      return made;
    });
    if (buttons.length) alike.append("More like this", ...buttons);
  }
  return element("article", { className: "moment" }, mediaOf(`moments/${moment.id}`, { onLoad }), about, alike, ...extras);
}

// `moments` are those that it is about. Resolves to a function that takes it back, or to null if it failed.
export async function answer(answers, moments, undone = () => {}) {
  const answered = await request("POST", "answers", { ...answers, again: false });
  if (!answered) return null;
  const undo = async () => (await undoChange(answered.change)) && undone();
  toast(answered.message, { undo });
  workOutSoon(moments);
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
