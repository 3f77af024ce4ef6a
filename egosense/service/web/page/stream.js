// The page's one stream of messages and previews. It reconnects by itself.

import { call, sleep, untilReachable } from "./network.js";
import { showPreview, withholdPictures } from "./sensors.js";
import { askForToken, hasToken } from "./token.js";

// The service sends its clock four times a second. Anything later than this is not the present.
const LATE_MILLISECONDS = 1500;
const CONNECT_MILLISECONDS = 5000;
// After falling behind twice within this long, the page does without pictures for as long.
const SLOW_MILLISECONDS = 30000;
const LOST = "egosense has stopped, or cannot be reached. This page reconnects by itself.";

let [behindAt, slowUntil] = [-Infinity, 0];

export async function follow({ onMessage, onLost, onEnd }) {
  while (hasToken()) {
    // The service computes previews only while a page is looking.
    while (document.hidden) await new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
    const ending = await listen(onMessage).catch(reportError);
    if (ending === "refused") break;
    if (ending === "faster") continue;
    if (ending === "ended") onEnd();
    else onLost(ending === "hidden" ? "Reconnecting…" : LOST);
    await Promise.all([untilReachable(), sleep(200)]);
  }
  askForToken("Run `egosense dashboard`, and open the address that it prints.");
}

// Returns why it ended.
async function listen(onMessage) {
  const connection = new AbortController();
  const pictures = performance.now() >= slowUntil;
  let timer = setTimeout(() => connection.abort(), CONNECT_MILLISECONDS);
  let leastDelay = Infinity;
  withholdPictures(!pictures);
  try {
    const response = await call(`page-events?pictures=${pictures}`, { signal: connection.signal }).catch(() => null);
    if (!response?.ok) return response?.status === 401 ? "refused" : "lost";
    for await (const [name, data] of events(response)) {
      if (name === "message") onMessage(JSON.parse(data));
      else if (name === "ended") return name;
      else if (name === "picture") showPreview({ sensor: "video", jpeg: data });
      else if (name === "signal") showPreview(JSON.parse(data));
      else {
        const now = performance.now();
        const delay = now - 1000 * Number(data);
        // The small allowance is for the drift between the two clocks.
        leastDelay = Math.min(leastDelay + 0.1, delay);
        if (document.hidden) return "hidden";
        if (!pictures && now >= slowUntil) return "faster";
        if (delay - leastDelay > LATE_MILLISECONDS) {
          if (now - behindAt < SLOW_MILLISECONDS) slowUntil = now + SLOW_MILLISECONDS;
          behindAt = now;
          break;
        }
        clearTimeout(timer);
        timer = setTimeout(() => connection.abort(), LATE_MILLISECONDS);
      }
    }
  } finally {
    clearTimeout(timer);
    connection.abort();
  }
  return "lost";
}

// Server-sent events, read here since an EventSource can neither send a header nor tell a 401.
async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let text = "", part; !(part = await reader.read().catch(() => ({ done: true }))).done; ) {
    const blocks = (text + part.value).split("\n\n");
    text = blocks.pop();
    for (const block of blocks) yield block.match(/^event: (\w+)\ndata: (.*)$/s).slice(1);
  }
}
