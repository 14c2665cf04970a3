// Set up a study, and read its report.

import { get } from "../api.js";
import { blank, counted, field, fill, h, select } from "../dom.js";
import { icon } from "../icons.js";
import { startJob } from "../jobs.js";
import { changes, hasTree, store } from "../store.js";
import { noTrees } from "./picker.js";

const PLANS = [
  ["default", "Every method, side by side"],
  ["quick", "The default method only (quicker)"],
  ["paper", "The original paper’s protocol"],
];
const MAX_CLASSES_LISTED = 8;
const CLICKABLE = `[data-case] { position: relative }
  [data-case] > a:last-child { position: absolute; inset: 0; border-radius: 6px }
  [data-case] > a:last-child:hover { outline: 2px solid #0b7285 }`;
const scrolled = new Map(); // so that coming back from a case returns to its card

/** "2027-01-02_19-30-05" as "2027-01-02 19:30". */
export const dated = (name) => name.replace(/^([\d-]{10})_(\d\d)-(\d\d).*/, "$1 $2:$3");

function census(rows) {
  const classes = Map.groupBy(rows.filter((row) => row.label), (row) => row.label);
  const line = ([label, members]) => {
    const subjects = new Set(members.map((row) => row.subject).filter(Boolean)).size;
    return h("tr", {}, h("th", {}, label), h("td", {}, counted(members.length, "tree")), h("td", {}, subjects > 0 && counted(subjects, "subject")));
  };
  const listed = [...classes].sort().slice(0, MAX_CLASSES_LISTED).map(line);
  const more = classes.size - listed.length;
  return [classes, h("table.census", {}, listed, more > 0 && h("tr", {}, h("td", {}, `and ${more} more`)))];
}

function cautions(rows, classes) {
  const some = (test, text, among = rows) => {
    const n = among.filter(test).length;
    return n > 0 && h("p.caution", {}, `${counted(n, "case")} ${text}`);
  };
  if (!classes.size) return h("p.caution", {}, "No case has a label, so the report will show a map, clusters and outliers.");
  return [
    some((row) => !hasTree(row), "without a tree will be left out.", store.cases),
    some((row) => !row.label, "without a label will be left out."),
    some((row) => row.state === "automatic", "traced automatically and not yet checked."),
    some((row) => !row.subject, "without a subject. If one person gave several trees, say so, or the accuracy will be too high."),
  ];
}

function setup(signal) {
  const [facts, positive] = [h(".facts"), h("select")];
  const plan = select(PLANS);
  const covariate = select([["", "Size alone"], ...store.columns.map((name) => [name, `Size alone, and ${name} alone`])]);
  const [checked, pooled] = [h("input", { type: "checkbox", onchange: draw }), h("input", { type: "checkbox" })];
  const run = h("button.primary", {}, "Run the study");
  run.addEventListener("click", () =>
    startJob("study", {
      protocol: plan.value === "paper" ? "paper" : "default",
      methods: plan.value === "quick" ? ["auto"] : [],
      positive: positive.value || null,
      covariates: covariate.value ? [covariate.value] : [],
      checked_only: checked.checked,
      per_subject: pooled.checked,
    }));

  function draw() {
    const rows = store.cases.filter((row) => (checked.checked ? row.state === "checked" : hasTree(row)));
    const [classes, table] = census(rows);
    fill(facts, table, cautions(rows, classes));
    const [was, labels] = [positive.value, [...classes.keys()].sort()];
    fill(positive, h("option", { value: "" }, "None"), labels.map((value) => h("option", { value, selected: value === was }, value)));
  }
  changes.addEventListener("cohort", draw, { signal });
  changes.addEventListener("job", () => (run.disabled = store.job?.state === "running"), { signal });
  draw();
  return [
    h("h2", {}, "Can the classes be told apart?"),
    facts,
    field("Methods", plan),
    field("Positive class, for sensitivity and specificity", positive),
    store.columns.length > 0 && field("Baselines to beat", covariate),
    h("label.tick", {}, checked, "Checked cases only"),
    h("label.tick", {}, pooled, "One prediction for each subject"),
    run,
  ];
}

/** The report runs no scripts of its own, so its cases get their links from here. */
function report(name, signal) {
  const base = `api/studies/${name}`;
  const frame = h("iframe", { title: "The report", sandbox: "allow-same-origin allow-top-navigation-by-user-activation", src: `${base}/report.html` });
  frame.addEventListener("load", () => {
    const page = frame.contentDocument;
    const ids = new Map(store.cases.map((row) => [row.name, row.id]));
    page.head.append(Object.assign(page.createElement("style"), { textContent: CLICKABLE }));
    for (const card of page.querySelectorAll("[data-case]")) {
      if (!ids.has(card.dataset.case)) continue;
      const href = new URL(`#/trace/${ids.get(card.dataset.case)}`, location).href;
      card.append(h("a", { href, target: "_top", title: "Open this case in the editor" }));
    }
    frame.contentWindow.scrollTo(0, scrolled.get(name) ?? 0);
    frame.dataset.ready = "";
    signal.addEventListener("abort", () => scrolled.set(name, frame.contentWindow?.scrollY));
  });
  const save = (file, text) => h("a.button", { href: `${base}/${file}`, download: file }, icon("download"), text);
  const where = `Click a drawn case to open it. All files are in ramiform-results/studies/${name}.`;
  return h(".report", {}, h(".row", {}, h("span.grow.soft", {}, where), save("predictions.csv", "Predictions"), save("report.html", "Report")), frame);
}

export async function studyView(view, name, signal) {
  const studies = await get("studies");
  if (signal.aborted) return;
  if (!studies.length && !store.cases.some(hasTree)) return fill(view, noTrees());
  const shown = studies.find((one) => one.name === name) ?? studies[0];
  const link = (one) => h("a.past", { href: `#/study/${one.name}`, ariaCurrent: one === shown }, h("small", {}, dated(one.name)), one.answer);
  fill(
    view,
    h("aside.side", {}, setup(signal), studies.length > 0 && [h("h3", {}, "Reports"), studies.map(link)]),
    shown ? report(shown.name, signal) : blank("No report yet", "A study tests each method on subjects that it has never seen, and answers in plain words: can the classes be told apart, how surely, and better than by size alone?"),
  );
  changes.addEventListener("finished", ({ detail: job }) => job.kind === "study" && job.made && (location.hash = `#/study/${job.made}`), { signal });
}
