// Building and updating elements. Text only ever goes in as text, never as markup.

export const SENSOR_NAMES = { video: "Camera", audio: "Microphone", imu: "Motion" };

export const byId = (id) => document.getElementById(id);

export const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);

export const percent = (share) => `${100 * Math.min(1, Math.max(0, share))}%`;

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function svg(tag, attributes = {}, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// A handler that ignores calls while one is under way, so that nothing is taught twice.
export function oneAtATime(work) {
  let isBusy = false;
  return async (...given) => {
    if (given[0]?.type === "submit") given[0].preventDefault();
    if (isBusy) return;
    isBusy = true;
    try {
      return await work(...given);
    } finally {
      isBusy = false;
    }
  };
}

// A quick reply can come between the two clicks of a double click.
export function ignoreSecondClicks() {
  addEventListener("click", (click) => {
    if (click.detail < 2 || !click.target.closest("button:not(.repeats, .switch)")) return;
    click.preventDefault();
    click.stopPropagation();
  }, true);
}

export const button = (text, action, className = "") => element("button", { type: "button", className, onclick: oneAtATime(action) }, text);

// Writing the same text again would make a screen reader repeat it.
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

// The service's messages put commands in backticks.
export function setMessage(target, text) {
  if (target.textContent === text.replaceAll("`", "")) return;
  target.replaceChildren(...text.split("`").map((part, index) => (index % 2 ? element("code", {}, part) : part)));
}

// A message without the parts that only a terminal or a program could follow.
export function forPage(text) {
  const isCommand = (clause) => /`egosense |(^| )--[a-z]|\/(api|openapi)\b/.test(clause.replace(/'[^']*'/g, ""));
  const sentences = text.replace(/ with `egosense [^`]* NAME`/g, "").split(/(?<=\.) /);
  const kept = sentences.map((sentence) => {
    const clauses = sentence.split(/(?=; |, or )/);
    if (isCommand(clauses[0])) return "";
    return clauses.some(isCommand) ? `${clauses.filter((each) => !isCommand(each)).join("").replace(/\.$/, "")}.` : sentence;
  });
  return kept.filter(Boolean).join(" ") || text;
}

export const count = (number, noun, plural = `${noun}s`) => `${number} ${number === 1 ? noun : plural}`;

export function duration(seconds) {
  const minutes = Math.round(seconds / 60);
  if (seconds < 90) return `${Math.round(seconds)}\u00a0s`;
  return minutes < 60 ? `${minutes}\u00a0min` : `${Math.floor(minutes / 60)}\u00a0h ${minutes % 60}\u00a0min`;
}

export const timeOfDay = (time, withSeconds = false) => new Date(time).toLocaleTimeString([], { hour: "2-digit", minute: "2-digit", second: withSeconds ? "2-digit" : undefined });

export const dayAndTime = (time) => `${new Date(time).toLocaleDateString([], { weekday: "short", day: "numeric", month: "short", year: "numeric" })}, ${timeOfDay(time)}`;

// Such as 2026-03-02, in this browser's zone.
export const dayName = (date) => date.toLocaleDateString("sv");

export function clock(seconds) {
  const whole = Math.max(0, Math.round(seconds));
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  const pad = (number) => String(number).padStart(2, "0");
  return `${hours ? `${hours}:${pad(minutes)}` : minutes}:${pad(whole % 60)}`;
}

// Makes `parent` hold one child for each item, keeping those that exist, and so the focus.
export function syncChildren(parent, items, { key, create, update }) {
  const wanted = new Set(items.map((item) => String(key(item))));
  const existing = new Map();
  for (const child of [...parent.children]) {
    if (wanted.has(child.dataset.key)) existing.set(child.dataset.key, child);
    else child.remove();
  }
  items.forEach((item, index) => {
    const child = existing.get(String(key(item))) ?? create(item);
    child.dataset.key = key(item);
    update(child, item);
    // To move a child is to blur it, so the others are moved past the one in use.
    if (child.parentNode && child.contains(document.activeElement)) child.after(...[...parent.children].slice(index, [...parent.children].indexOf(child)));
    else if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
  });
}
