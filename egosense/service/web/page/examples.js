// An activity's examples, each with what tells it from the others.

import { SENSOR_NAMES, button, clock, dayAndTime, duration, element, syncChildren } from "./dom.js";
import { mediaOf } from "./media.js";
import { request, toast } from "./requests.js";

export function drawExamples(list, examples, noun) {
  syncChildren(list, examples, { key: ({ id }) => id, create: (example) => exampleRow(example, noun), update() {} });
}

function exampleRow({ id, is_counter, created, seconds, sensors, file, span }, noun) {
  const title = `${is_counter ? "Not this" : noun}: ${file ?? "live"}${span ? `, ${clock(span[0])} to ${clock(span[1])}` : ""}`;
  const seenBy = sensors.map((sensor) => SENSOR_NAMES[sensor].toLowerCase()).join(", ");
  const about = element("p", { className: "about" }, element("b", {}, title), element("br"), `${duration(seconds)} of ${seenBy}, taught ${dayAndTime(created)}`);
  const undo = async () => (await request("POST", `examples/${id}/restore`)) && toast("The example is back.");
  const remove = button("Delete", async () => (await request("DELETE", `examples/${id}`)) && toast("The example is deleted.", { undo }), "quiet");
  return element("li", {}, mediaOf(`examples/${id}`, { brief: true }), about, Object.assign(remove, { ariaLabel: `Delete ${title}` }));
}
