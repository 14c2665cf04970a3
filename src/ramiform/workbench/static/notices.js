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
export function ask(title, body, confirm) {
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, confirm ? "Cancel" : "Close");
  const buttons = h(".row.end", {}, cancel, confirm && h("button.primary", { value: "yes" }, confirm));
  const form = h("form", { method: "dialog" }, h("h2", {}, title), body, buttons);
  const dialog = h("dialog", {}, form);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}
