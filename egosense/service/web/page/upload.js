// Sends files to the journal in parts. A drop or a restart of the service only delays it.

import { call, sleep, untilReachable } from "./network.js";

// A part is sized to hold the network for about this long, so that live data never waits long behind one.
const PART_MILLISECONDS = 250;
const [LEAST_PART_BYTES, MOST_PART_BYTES] = [8 << 10, 4 << 20];
const TIMEOUT_MILLISECONDS = 10000;
const POLL_MILLISECONDS = 500;

// Each file is { name, size, modified, read(from, to) }. `onProgress` is awaited before each request,
// and may throw to give up. Resolves to a list of Added, or throws the service's refusal.
export async function upload(files, onProgress) {
  const list = JSON.stringify(files.map(({ name, size, modified }) => ({ name, size, modified })));
  const size = files.reduce((sum, file) => sum + file.size, 0);
  let [id, progress, partBytes] = [null, null, 8 * LEAST_PART_BYTES];

  async function sendPart(offset) {
    const body = await bytesOf(files, offset, offset + partBytes);
    // What an empty request takes too is the delay, which a smaller part would not shorten.
    const times = [performance.now()];
    if (!(await ask("GET", { id }))) return null;
    times.push(performance.now());
    const reply = await ask("PATCH", { id, offset }, body);
    const [delay, whole] = [times[1] - times[0], performance.now() - times[1]];
    const growth = reply ? Math.min(2, (PART_MILLISECONDS + delay) / whole) : 0.25;
    partBytes = Math.round(Math.min(MOST_PART_BYTES, Math.max(LEAST_PART_BYTES, growth * partBytes)));
    return reply;
  }

  try {
    while (!progress?.added) {
      await onProgress(progress && { ...progress, size });
      if (!progress) progress = await ask("PUT", {}, new Blob([list], { type: "application/json" }));
      else if (progress.received < size) progress = await sendPart(progress.received);
      else progress = await sleep(POLL_MILLISECONDS).then(() => ask("GET", { id }));
      id = progress?.id ?? id;
    }
    return progress.added;
  } finally {
    if (id) await call(`journal/upload?id=${id}`, { method: "DELETE", signal: AbortSignal.timeout(TIMEOUT_MILLISECONDS) }).catch(() => {});
  }
}

// Null if the upload must be taken up again.
async function ask(method, query, body) {
  const response = await call(`journal/upload?${new URLSearchParams(query)}`, { method, body, signal: AbortSignal.timeout(TIMEOUT_MILLISECONDS) }).catch(() => null);
  const reply = await response?.json().catch(() => null);
  if (reply && response.ok) return reply;
  if (reply && response.status !== 404) throw new Error(reply.detail);
  await Promise.all([untilReachable(), sleep(POLL_MILLISECONDS)]);
  return null;
}

// Read now, since `fetch` would report a file that has gone as a lost network.
async function bytesOf(files, from, to) {
  const parts = [];
  for (const file of files) {
    if (from < file.size && to > 0) parts.push(await file.read(Math.max(from, 0), Math.min(to, file.size)));
    [from, to] = [from - file.size, to - file.size];
  }
  return new Blob(parts).arrayBuffer();
}

export function progressText({ received, size, seconds }) {
  if (received < size) return `${Math.floor((100 * received) / size)}% of ${Math.ceil(size / 1e6).toLocaleString()} MB sent`;
  return seconds < 60 ? "adding it to the journal" : `${Math.floor(seconds / 60)} min added to the journal`;
}
