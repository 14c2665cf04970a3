// What to do next, from an empty folder to a study.

import { counted, h } from "../dom.js";
import { icon } from "../icons.js";
import { startJob } from "../jobs.js";
import { choose } from "../notices.js";
import { hasTree, store } from "../store.js";
import { chooseFiles } from "./files.js";

export function welcome() {
  const step = (title, text) => h("li", {}, h("strong", {}, title), text);
  return h(
    ".welcome",
    {},
    h(
      ".dropzone",
      {},
      icon("upload"),
      h("h1", {}, "Drop images or trees here"),
      h(
        "p",
        {},
        "DICOM, PNG, JPEG, TIFF, NIfTI and NRRD images, or SWC and other tracings. They are copied into the folder, and never leave this computer.",
      ),
      h(
        ".row",
        {},
        h("button.primary", { onclick: () => chooseFiles({ multiple: true }) }, "Choose files"),
        h("button", { onclick: () => chooseFiles({ webkitdirectory: true }) }, "Choose a folder"),
      ),
      h("button.link", { onclick: () => startJob("examples") }, "or try it on simulated X-rays"),
    ),
    h(
      "ol.steps",
      {},
      step("Trace", "Click the root of each image, and get its tree."),
      step("Check", "Correct the doubtful places. Every edit is saved at once."),
      step("Label", "Type each case’s class and subject, or import a sheet."),
      step("Study", "Learn whether the classes can be told apart, in one report."),
    ),
    h("p.soft", {}, "Ramiform is a research tool, not a medical device."),
  );
}

function learnButton() {
  const checked = store.cases.filter(
    (row) => row.kind === "image" && row.state === "checked",
  ).length;
  const again = "Unchecked automatic trees are then traced again; each can be undone.";
  const offer = () =>
    choose("Learn from my checked cases", [
      checked > 0 && [
        `Learn from ${counted(checked, "case")}`,
        `The tracer learns what counts as a branch in your grey images. ${again}`,
        () => startJob("learn"),
      ],
      store.learned && ["Go back to the usual tracer", again, () => startJob("unlearn")],
    ]);
  return (
    (checked > 0 || store.learned) && h("button", { onclick: offer }, "Learn from my checked cases")
  );
}

/** Return a sentence, and buttons. */
export function nextStep(counts) {
  const primary = (text, onclick) => h("button.primary", { onclick }, text);
  const open = (text, href) => h("a.button.primary", { href }, text);
  const unchecked = (counts.doubtful ?? 0) + (counts.automatic ?? 0) + (counts.corrected ?? 0);
  if (counts.untraced) {
    return [
      `${counted(counts.untraced, "image")} to trace. Open one and click its root, or let Ramiform guess the roots.`,
      learnButton(),
      primary("Trace all automatically", () => startJob("trace")),
    ];
  }
  if (unchecked) {
    const doubts = counts.doubtful
      ? `Studies leave out the ${counts.doubtful} doubtful until you do.`
      : "No automatic tracing is right every time.";
    return [
      `${counted(unchecked, "tracing")} to check. ${doubts}`,
      learnButton(),
      open("Check the least certain", `#/trace/${store.cases[0].id}`),
    ];
  }
  if (store.blind)
    return ["Nothing is left to check. Switch blind mode off to label and study the cases."];
  const trees = store.cases.filter(hasTree);
  const unlabelled = trees.filter((row) => !row.label).length;
  if (unlabelled)
    return [
      `${counted(unlabelled, "tree")} without a label. Type labels and subjects, or import a sheet.`,
    ];
  return trees.length
    ? ["Every tree has a label.", open("Run a study", "#/study")]
    : ["No case can be used. Each card says why."];
}
