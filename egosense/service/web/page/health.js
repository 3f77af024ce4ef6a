// What really runs the models, and how well it keeps up.

import { byId, clock, element } from "./dom.js";
import { state } from "./state.js";

const milliseconds = (seconds) => (seconds === null ? "–" : `${Math.round(1000 * seconds)} ms`);

export function drawHealth() {
  const { health } = state.status;
  const backends = Object.entries(health.backends);
  const faults = [
    ["Lost chunks", health.lost_chunks],
    ["Invalid chunks", health.invalid_chunks],
    ["Clock jumps", health.clock_jumps],
  ];
  const figures = [
    ...backends.map(([graph, backend]) => [`${graph[0].toUpperCase()}${graph.slice(1)} model`, backend]),
    ["Latency, median", milliseconds(health.latency)],
    ["Latency, 95th percentile", milliseconds(health.latency_p95)],
    ["Windows", health.windows],
    ["Skipped windows", health.skipped_windows],
    ["Dropped frames", health.dropped_frames],
    ...faults.filter(([, count]) => count),
    ...(health.camera_share === null ? [] : [["Camera open", `${Math.round(100 * health.camera_share)}% of the time`]]),
    ["Running for", clock(health.running_seconds)],
  ];
  byId("overloaded").hidden = !health.overloaded;
  byId("figures").replaceChildren(
    ...figures.map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, String(value)))),
  );
}
