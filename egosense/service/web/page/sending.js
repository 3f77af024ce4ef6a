// The user's own files, sent to the journal one choice after another, with their progress.

import { button, count, element, setText } from "./dom.js";
import { toast } from "./requests.js";
import { progressText, upload } from "./upload.js";

const [text, bar] = [element("span"), element("progress")];
let [queue, isCancelled] = [Promise.resolve(), false];
const cancel = button("Cancel", () => (isCancelled = true), "quiet");
const box = element("div", { id: "sending", role: "status", hidden: true }, text, bar, cancel);
document.querySelector(".floating").append(box);

// A browser cannot open a file again by itself.
if (sessionStorage.sending) toast(`${sessionStorage.sending} was not all sent. Choose it again, and it goes on where it stopped.`);
sessionStorage.removeItem("sending");

// `chosen` is a list of [path, File]. Resolves to a list of Added, or to null once the failure has been shown.
export function sendFiles(chosen, { untilRoom = () => {} } = {}) {
  const files = chosen.toSorted(([a], [b]) => (a < b ? -1 : 1)).map(([name, file]) => ({
    name,
    size: file.size,
    modified: Math.max(0, Math.floor(file.lastModified / 1000)),
    read: (from, to) => file.slice(from, to).arrayBuffer(),
  }));
  return (queue = queue.then(() => send(files, untilRoom)));
}

async function send(files, untilRoom) {
  const title = files.length === 1 ? files[0].name : `A choice of ${count(files.length, "file")}`;
  [sessionStorage.sending, isCancelled, box.hidden] = [title, false, false];
  try {
    return await upload(files, async (progress) => {
      setText(text, `${title}: ${progress ? progressText(progress) : "waiting for egosense"}`);
      cancel.hidden = progress && progress.received === progress.size;
      if (cancel.hidden) sessionStorage.removeItem("sending");
      if (progress && !cancel.hidden) bar.value = progress.received / progress.size;
      else bar.removeAttribute("value");
      await untilRoom();
      if (isCancelled) throw new Error("It was cancelled.");
    });
  } catch (error) {
    toast(`${title} was not added. ${error.message}`, { error: !isCancelled });
    return null;
  } finally {
    box.hidden = true;
    sessionStorage.removeItem("sending");
  }
}
