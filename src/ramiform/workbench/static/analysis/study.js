// Set up a study, and read its report.

import { get } from "../api.js";
import { blank, counted, fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { changes, hasTree, store } from "../store.js";
import { noTrees } from "./picker.js";
import { DEFAULTS, describe, setupForm } from "./setup.js";

const CLICKABLE = `[data-case] { position: relative }
  [data-case] > a:last-child { position: absolute; inset: 0; border-radius: 6px }
  li[data-case] { color: #0b7285 }
  [data-case] > a:last-child:is(:hover, :focus-visible) { outline: 2px solid #0b7285 }`;
const scrolled = new Map(); // so that coming back from a case returns to its card
const drafts = new Map(); // the form as it was left beside each report

/** "2027-01-02_19-30-05" as "2027-01-02 19:30". */
export const dated = (name) => name.replace(/^([\d-]{10})_(\d\d)-(\d\d).*/, "$1 $2:$3");

const changedSince = (n) => `${counted(n, "case")} changed since`;

/** The report runs no scripts of its own, so its cases get their links from here. */
function report({ name, changed }, signal) {
  const base = `api/studies/${name}`;
  const frame = h("iframe", {
    title: "The report",
    sandbox: "allow-same-origin allow-top-navigation-by-user-activation",
    src: `${base}/report.html`,
  });
  frame.addEventListener("load", () => {
    const page = frame.contentDocument;
    if (!page) return;
    const ids = new Map(store.cases.map((row) => [row.name, row.id]));
    page.head.append(Object.assign(page.createElement("style"), { textContent: CLICKABLE }));
    for (const card of page.querySelectorAll("[data-case]")) {
      if (!ids.has(card.dataset.case)) continue;
      const href = new URL(`#/trace/${ids.get(card.dataset.case)}`, location).href;
      card.append(
        h("a", { href, target: "_top", title: `Open ${card.dataset.case} in the editor` }),
      );
    }
    frame.contentWindow.scrollTo(0, scrolled.get(name) ?? 0);
    frame.dataset.ready = "";
    signal.addEventListener("abort", () => scrolled.set(name, frame.contentWindow?.scrollY));
  });
  const save = (file, text) =>
    h("a.button", { href: `${base}/${file}`, download: file }, icon("download"), text);
  const stale =
    changed > 0 &&
    h("p.caution", {}, `${changedSince(changed)}. Run the study again to bring it up to date.`);
  const where = `Click a case to open it. All files are in ramiform-results/studies/${name}.`;
  return h(
    ".report",
    {},
    h(
      ".row",
      {},
      h("span.grow.soft", {}, where),
      save("predictions.csv", "Predictions"),
      save("report.html", "Report"),
    ),
    stale,
    frame,
  );
}

export async function studyView(view, [name], signal) {
  const studies = await get("studies");
  if (signal.aborted) return;
  if (!name && !studies.length && !store.cases.some(hasTree)) return fill(view, noTrees());
  const shown = name ? studies.find((one) => one.name === name) : studies[0];
  if (shown) history.replaceState(null, "", `#/study/${encodeURIComponent(shown.name)}`);
  if (!drafts.has(shown?.name))
    drafts.set(shown?.name, structuredClone(shown?.options ?? DEFAULTS));
  const link = (one) =>
    h(
      "a.past",
      { href: `#/study/${encodeURIComponent(one.name)}`, ariaCurrent: one === shown },
      h("small", {}, dated(one.name), one.options && ` · ${describe(one.options)}`),
      one.answer,
      one.changed > 0 && h("small.stale", {}, changedSince(one.changed)),
    );
  const nothing = name
    ? blank("There is no such report", "It may have been moved or deleted.")
    : blank(
        "No report yet",
        "A study tests each method on subjects that it has never seen, and answers in plain words: can the classes be told apart, how surely, and better than by size alone?",
      );
  const reports = studies.length > 0 && [h("h3", {}, "Reports"), studies.map(link)];
  fill(
    view,
    h("aside.side", {}, setupForm(drafts.get(shown?.name), signal), reports),
    shown ? report(shown, signal) : nothing,
  );

  const showNew = ({ detail: job }) => {
    if (job.kind !== "study" || !job.made) return;
    drafts.clear(); // each report is shown with its own options again
    location.hash = `#/study/${job.made}`;
  };
  changes.addEventListener("finished", showNew, { signal });
}
