// What the page knows, folded from the service's messages.

const KEPT_SPANS = 500;

export const state = {
  status: null,
  window: null,
  activities: [],
  events: [],
  availability: {},
  // By track, the runs of names that give no events: [name, start, end].
  context: {},
  // When `status` arrived, so that a countdown can run between messages.
  heardAt: 0,
};

export const now = () => state.status.now + (performance.now() - state.heardAt) / 1000;

export function apply(message) {
  switch (message.type) {
    case "snapshot": {
      const { status, window, activities, events, availability, context } = message;
      Object.assign(state, { status, window, activities, events, availability, context });
      state.heardAt = performance.now();
      followRenames();
      break;
    }
    case "status":
      Object.assign(state, { status: message.status, heardAt: performance.now() });
      break;
    case "activities":
      state.activities = message.activities;
      followRenames();
      break;
    case "window":
      addWindow(message);
      break;
    case "start":
      keep(state.events, { ...message, start: message.time, end: message.decided, reason: null });
      break;
    case "end": {
      const event = state.events.find(({ id }) => id === message.id);
      if (event) Object.assign(event, { end: message.time, reason: message.reason });
    }
  }
}

function followRenames() {
  const names = new Map(state.activities.map(({ id, name }) => [id, name]));
  for (const event of state.events) event.activity = names.get(event.activity_id) ?? event.activity;
}

function addWindow(window) {
  const before = state.window?.end ?? 0;
  for (const sensor of window.sensors) {
    const last = state.availability[sensor].at(-1);
    if (last?.[1] === before) last[1] = window.end;
    else keep(state.availability[sensor], [before, window.end]);
  }
  for (const [track, name] of Object.entries(window.tracks ?? {})) {
    if (!name || Object.hasOwn(window.scores, name)) continue;
    if (!Object.hasOwn(state.context, track)) state.context[track] = [];
    const last = state.context[track].at(-1);
    if (last?.[0] === name && last[2] === before) last[2] = window.end;
    else keep(state.context[track], [name, before, window.end]);
  }
  for (const event of state.events) if (!event.reason) event.end = window.end;
  state.window = window;
}

function keep(spans, span) {
  if (spans.push(span) > KEPT_SPANS) spans.shift();
}
