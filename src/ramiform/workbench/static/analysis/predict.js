// Apply a saved model to one case.

import { get } from "../api.js";
import { caseName } from "../cohort/card.js";
import { addFiles, chooseFiles } from "../cohort/files.js";
import { blank, counted, field, fill, h, percent, waiting } from "../dom.js";
import { startJob } from "../jobs.js";
import { changes, store } from "../store.js";
import { caseButton, chosenCase, noTrees, picker, picture } from "./picker.js";
import { dated } from "./study.js";

const MAX_CLASSES_SHOWN = 6;
let chosenModel;

const number = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });

function verdict(row, said) {
  const ranked = Object.entries(said.probabilities ?? {}).sort((a, b) => b[1] - a[1]);
  const bar = ([name, p]) => [h("span", {}, name), h("progress", { value: p }), h("b", {}, percent(p))];
  const caution = (text) => h("p.caution", {}, text);
  return h(
    ".panel.verdict",
    {},
    h("small", {}, "The model says"),
    h("h1", {}, said.probabilities ? said.predicted : number(said.predicted)),
    said.interval && h("p", {}, `Nine times in ten, the truth lies from ${said.interval.map(number).join(" to ")}.`),
    ranked.length > 0 && h(".bars", {}, ranked.slice(0, MAX_CLASSES_SHOWN).map(bar)),
    said.seen && caution("The model was trained on this case, so this says nothing about how it does on new ones."),
    said.unusual && caution("This tree is unlike those that the model was trained on. Do not rely on the answer."),
    said.notes.map((note) => caution(`Note: ${note}.`)),
    row.state === "automatic" && caution("The tracing has not been checked."),
    h("small", {}, `Trained on ${counted(said.trained_on, "tree")}. For research only: this is not a diagnosis.`),
  );
}

function evidence({ file, label, score }) {
  const row = store.cases.find((one) => one.name === file);
  return h(
    row ? "a.panel" : ".panel",
    { href: row && `#/trace/${row.id}` },
    row && picture(row),
    caseName({ name: file }),
    h(".row", {}, h("span.tag", {}, label), h("span.grow"), h("small", {}, `similarity ${score.toFixed(2)}`)),
  );
}

export async function predictView(view, id, signal) {
  const row = chosenCase(id);
  if (!row) return fill(view, noTrees());
  store.current = row.id;
  const [result, models] = [h(".pair"), h("select", { onchange: apply })];
  const list = field("Model", models);

  async function apply() {
    const model = (chosenModel = models.value);
    fill(result, waiting("Applying the model…"));
    const said = await get(`cases/${row.id}/prediction`, { model }).catch((error) => error);
    if (model !== chosenModel) return;
    if (said instanceof Error) return fill(result, blank("The model cannot be applied", said.message));
    const own = h("a.panel", { href: `#/trace/${row.id}` }, picture(row), caseName(row));
    fill(result, h(".answer", {}, own, verdict(row, said)), h("h2", {}, "The most similar trees that it was trained on"), h(".evidence", {}, said.nearest.map(evidence)));
  }

  async function listModels(wanted) {
    const names = await get("models");
    fill(models, names.map((value) => h("option", { value }, dated(value))));
    models.value = names.includes(wanted) ? wanted : names[0];
    list.hidden = !names.length;
    if (names.length) apply();
    else fill(result, blank("No model yet", "Train one on this folder’s labelled trees, or add a file that ramiform train wrote. Run a study first, to learn whether a model can be trusted."));
  }

  const addModel = () => chooseFiles({}, async (files) => listModels((await addFiles(files))[0]));
  fill(
    view,
    h(
      "aside.side",
      {},
      h("h2", {}, "Apply a model to"),
      caseButton(row, () => (location.hash = `#/trace/${row.id}`)),
      picker((other) => (location.hash = `#/predict/${other.id}`)),
      list,
      h("h3", {}, "New model"),
      h("button", { onclick: () => startJob("train") }, "Train on the labelled trees"),
      h("button", { onclick: addModel }, "Add a model file"),
    ),
    result,
  );
  changes.addEventListener("finished", ({ detail: job }) => job.kind === "train" && job.made && listModels(job.made), { signal });
  await listModels(chosenModel);
}
