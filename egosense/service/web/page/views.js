// Which view is shown. It lives in the address, so that a reload and Back keep the place.

import { byId } from "./dom.js";
import { state } from "./state.js";

const openers = {};

export const link = (view, values = {}) => `#${view}?${new URLSearchParams(values)}`;

export function currentView() {
  const [name, query] = location.hash.slice(1).split("?");
  const usual = state.status?.kind === "journal" ? "diary" : "live";
  return { name: ["live", "diary", "search", "review"].includes(name) ? name : usual, values: new URLSearchParams(query) };
}

// `open` is given a test of whether it is still the latest, to ask after each wait.
export function onView(name, open) {
  openers[name] = open;
}

let turn = 0;

export function showView() {
  if (!state.status) return;
  const { name, values } = currentView();
  const mine = ++turn;
  for (const view of document.querySelectorAll("main > div")) view.hidden = view.id !== `${name}-view`;
  for (const tab of byId("tabs").children) {
    const isShown = tab.hash.split("?")[0] === `#${name}`;
    tab.ariaCurrent = isShown ? "page" : null;
    // So that coming back to a tab finds its day or its search.
    if (isShown) tab.hash = location.hash || name;
  }
  openers[name]?.(values, () => mine === turn);
}

export function go(view, values) {
  if (location.hash === link(view, values)) showView();
  else location.hash = link(view, values);
}

addEventListener("hashchange", showView);
