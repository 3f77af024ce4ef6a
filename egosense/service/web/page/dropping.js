// Files and folders that are dropped on the dashboard, or chosen in it, go to the journal.

import { byId } from "./dom.js";
import { drawJournal, showAdded } from "./journal.js";
import { toast } from "./requests.js";
import { sendFiles } from "./sending.js";
import { showView } from "./views.js";

const promised = (start) => new Promise((resolve, reject) => start(resolve, reject));

// A list of [path, File].
async function filesIn(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await promised(entry.file.bind(entry))]];
  const [reader, found] = [entry.createReader(), []];
  // A folder is listed a hundred entries at a time.
  for (let batch; (batch = await promised(reader.readEntries.bind(reader))).length; ) {
    for (const inner of batch) found.push(await filesIn(inner));
  }
  return found.flat();
}

async function send(chosen) {
  const added = await sendFiles(chosen);
  if (!added) return;
  showAdded(added);
  byId("added").closest("details").open = true;
  await drawJournal();
  showView();
}

const hasFiles = (drag) => drag.dataTransfer.types.includes("Files");

addEventListener("dragover", (drag) => {
  if (!hasFiles(drag)) return;
  drag.preventDefault();
  document.body.classList.add("dropping");
});
addEventListener("dragleave", () => document.body.classList.remove("dropping"));
addEventListener("drop", (drop) => {
  if (!hasFiles(drop)) return;
  drop.preventDefault();
  document.body.classList.remove("dropping");
  const items = [...drop.dataTransfer.items].filter(({ kind }) => kind === "file");
  const found = items.map((item) => (item.webkitGetAsEntry() ? filesIn(item.webkitGetAsEntry()) : [[item.getAsFile().name, item.getAsFile()]]));
  Promise.all(found).then((lists) => send(lists.flat()), (error) => toast(`That cannot be read. ${error.message}`, { error: true }));
});

for (const input of byId("choose-recordings").querySelectorAll("input")) {
  input.onchange = () => {
    if (input.files.length) send([...input.files].map((file) => [file.webkitRelativePath || file.name, file]));
    input.value = "";
  };
}
