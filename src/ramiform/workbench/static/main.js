// Start the page, and show the view that the address names.

import { post } from "./api.js";
import { acceptDrops } from "./cohort/files.js";
import { cohortView } from "./cohort/view.js";
import { blank, fill, h, waiting } from "./dom.js";
import { showJobs } from "./jobs.js";
import { ask, complain, dropToasts } from "./notices.js";
import { changes, keepFresh, refresh, store } from "./store.js";

// Only the first view is loaded at once, so that it shows soon.
const VIEWS = {
  cohort: async () => cohortView,
  trace: async () => (await import("./editor/view.js")).editorView,
  search: async () => (await import("./analysis/search.js")).searchView,
  study: async () => (await import("./analysis/study.js")).studyView,
  predict: async () => (await import("./analysis/predict.js")).predictView,
};
const JUST_SAID_MS = 500; // a newer message is about the change of view, and stays
const UNBLINDING = new Set(["study", "predict"]);
const [main, blind, folder] = ["view", "blind", "folder"].map((id) => document.getElementById(id));
let leaving = new AbortController();
let shownBlind;

/** A view gets the rest of the address. It fills its element, and lets go of everything else when its signal aborts. */
async function route() {
  const [, wanted, ...parts] = location.hash.split("/");
  const name = Object.hasOwn(VIEWS, wanted) ? wanted : "cohort";
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  dropToasts(store.blind === shownBlind ? JUST_SAID_MS : 0);
  shownBlind = store.blind;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.dataset.view === name ? "page" : null;
  }
  const view = h(`.view.${name}`);
  fill(main, view);
  try {
    if (store.blind && UNBLINDING.has(name)) {
      fill(
        view,
        blank(
          "Hidden in blind mode",
          "Results would show the labels. Switch blind mode off when you have finished tracing.",
        ),
      );
    } else {
      const show = await VIEWS[name]();
      if (!signal.aborted) await show(view, parts.map(decodeURIComponent), signal);
    }
  } catch (error) {
    fill(
      view,
      blank(
        "This cannot be shown",
        error.message,
        h("a.button", { href: "#/cohort" }, "Back to the cohort"),
      ),
    );
  }
}

blind.addEventListener("change", async () => {
  const wanted = blind.checked;
  const warning = h("p", {}, "Labels, subjects and file names will be shown again.");
  if (wanted || (await ask("Leave blind mode?", warning, "Show labels"))) {
    await post("blind", { blind: wanted }).then(() => refresh(), complain);
  }
  blind.checked = store.blind;
});

fill(main, waiting("Opening the folder…"));
showJobs(document.getElementById("job"));
changes.addEventListener("cohort", () => {
  blind.checked = store.blind;
  folder.textContent = store.folder;
  if (store.blind !== shownBlind) route();
});
window.addEventListener("hashchange", route);
changes.addEventListener("reopen", route);
acceptDrops(document.body);
await refresh(true).catch((error) =>
  fill(main, blank("The folder cannot be opened", error.message)),
);
window.addEventListener("focus", () => refresh(true).catch(() => {}));
keepFresh();
