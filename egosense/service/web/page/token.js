// The page's token. It is kept in localStorage, which no other port of this host can read.

import { element, setMessage } from "./dom.js";

// The server redirects an address whose token is wrong, so one that is still here is right.
const offered = new URLSearchParams(location.search).get("token");
if (offered) {
  localStorage.token = offered;
  history.replaceState(null, "", location.pathname);
}

export const hasToken = () => Boolean(localStorage.token);

export const authorization = () => ({ Authorization: `Bearer ${localStorage.token ?? ""}` });

// Replaces the whole page, so that nothing it showed stays on the screen.
export function askForToken(advice) {
  const title = hasToken() ? "This page’s access was revoked" : "This page needs its address";
  const text = element("p", { className: "dim" });
  setMessage(text, advice);
  const field = element("input", { required: true, placeholder: "Or paste the address here", ariaLabel: "Address or token", className: "grow" });
  const form = element("form", { className: "fields" }, field, element("button", { className: "primary" }, "Open"));
  const refusal = element("p", { className: "notice", hidden: true });
  form.onsubmit = async (submit) => {
    submit.preventDefault();
    const address = `/?token=${encodeURIComponent(field.value.trim().replace(/^.*token=|#.*$/g, ""))}`;
    const reply = await fetch(address).catch(() => null);
    if (reply?.ok) return location.assign(address);
    refusal.hidden = false;
    refusal.textContent = reply ? "That is not this page’s address, or it is out of date. Paste all of it, with the part after “token=”." : "egosense did not answer. Is it still running?";
  };
  const icon = element("img", { src: "/page/icon.svg", alt: "", width: 56, height: 56 });
  for (const child of document.body.children) child.hidden = true;
  document.body.append(element("section", { id: "gate", className: "card", role: "alert" }, icon, element("h1", {}, title), text, form, refusal));
}
