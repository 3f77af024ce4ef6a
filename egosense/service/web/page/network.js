// Requests with the token, and getting through again after the network has gone silent.

import { authorization } from "./token.js";

const PROBE_MILLISECONDS = 2000;
const RETRY_MILLISECONDS = 300;

// There are no cookies, so this only chooses one of the browser's two pools of connections.
let credentials = "same-origin";

export const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));

export const call = (path, { headers, ...options } = {}) =>
  fetch(`/api/${path}`, { credentials, headers: { ...headers, ...authorization() }, ...options });

// Chromium gives a new request to a connection that is still trying to open, and TCP retries that
// ever more rarely. Probes that stay waiting make it open fresh ones, up to six in each pool.
export function untilReachable() {
  const done = new AbortController();
  const { signal } = done;
  let [count, waiting] = [0, 0];
  return new Promise((resolve) => {
    async function probe() {
      const pool = count++ % 2 ? "omit" : "same-origin";
      waiting++;
      const response = await fetch("/page/icon.svg", { credentials: pool, cache: "no-store", signal })
        .then((answer) => answer.blob())
        .catch(() => null);
      waiting--;
      if (signal.aborted) return;
      if (!response) return void sleep(RETRY_MILLISECONDS).then(() => waiting || signal.aborted || probe());
      credentials = pool;
      clearInterval(timer);
      done.abort();
      resolve();
    }
    const timer = setInterval(() => waiting && waiting < 12 && probe(), PROBE_MILLISECONDS);
    probe();
  });
}
