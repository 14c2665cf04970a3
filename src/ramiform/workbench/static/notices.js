// Passing messages and dialogs.

import { h } from "./dom.js";

const MAX_TOASTS = 3;

export function toast(text, kind = "plain") {
  const toasts = document.getElementById("toasts");
  const element = h(`.toast.${kind}`, { "data-since": performance.now() }, text);
  toasts.append(element);
  if (toasts.children.length > MAX_TOASTS) toasts.firstChild.remove();
  setTimeout(() => element.remove(), 4000 + 50 * text.length);
}

/** Take away the messages that are older than `ms`. */
export function dropToasts(ms) {
  for (const element of document.querySelectorAll(".toast")) {
    if (performance.now() - element.dataset.since >= ms) element.remove();
  }
}

export const complain = (error) => toast(error.message, "error");

/** Show a dialog. Resolves to whether its `confirm` button was pressed. */
export async function ask(title, body, confirm, decline = confirm ? "Cancel" : "Close") {
  return (await answer(title, body, confirm, decline)) === "yes";
}

/** Offer [title, explanation, action] choices. Resolves to what the chosen action gives. */
export async function choose(title, choices) {
  const offered = choices.filter(Boolean);
  const button = ([name, text], i) =>
    h("button", { value: `${i}` }, h("strong", {}, name), h("small", {}, text));
  const chosen = await answer(title, h(".menu", {}, offered.map(button)), null, "Close");
  return offered[chosen]?.[2]();
}

/** Resolves to the value of the button that closed the dialog, which is empty for Esc. */
function answer(title, body, confirm, decline) {
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, decline);
  const buttons = h(
    ".row.end",
    {},
    cancel,
    confirm && h("button.primary", { value: "yes" }, confirm),
  );
  const form = h("form", { method: "dialog" }, h("h2", {}, title), body, buttons);
  const dialog = h("dialog", { "aria-label": title }, form);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue);
    });
  });
}
