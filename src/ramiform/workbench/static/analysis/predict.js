// Apply a saved model to one case, or to a file that is not in the cohort.

import { get, put } from "../api.js";
import { caseName } from "../cohort/card.js";
import { addFiles, chooseFiles } from "../cohort/files.js";
import { blank, counted, field, fill, h, percent, select, waiting } from "../dom.js";
import { startJob } from "../jobs.js";
import { ask } from "../notices.js";
import { changes, isAutomatic, store } from "../store.js";
import { caseButton, chosenCase, obstacle, picker, picture } from "./picker.js";
import { targets, TASKS } from "./setup.js";
import { dated } from "./study.js";

const MAX_CLASSES_SHOWN = 6;
const NO_CASE = "-"; // in the address, where a model follows

const modelName = (file) => dated(file.replace(/\.model$/, ""));
const number = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });

function verdict(said, unchecked) {
  const ranked = Object.entries(said.probabilities ?? {}).sort((a, b) => b[1] - a[1]);
  const bar = ([name, p]) => [
    h("span", {}, name),
    h("progress", { value: p }),
    h("b", {}, percent(p)),
  ];
  const caution = (text) => h("p.caution", {}, text);
  return h(
    ".panel.verdict",
    {},
    h("small", {}, "The model says"),
    h("h1", {}, said.probabilities ? said.predicted : number(said.predicted)),
    said.interval &&
      h(
        "p",
        {},
        `Nine times in ten, the truth lies from ${said.interval.map(number).join(" to ")}.`,
      ),
    ranked.length > 0 && h(".bars", {}, ranked.slice(0, MAX_CLASSES_SHOWN).map(bar)),
    said.seen &&
      caution(
        "The model was trained on this case, or on a tree that it cannot tell from it, so this says nothing about how it does on new ones.",
      ),
    said.unusual &&
      caution(
        "This tree is unlike those that the model was trained on. Do not rely on the answer.",
      ),
    said.notes.map((note) => caution(`Note: ${note}.`)),
    unchecked && caution("The tracing is automatic, and has not been checked."),
    h(
      "small",
      {},
      `Trained on ${counted(said.trained_on, "tree")}. For research only: this is not a diagnosis.`,
    ),
  );
}

function evidence({ id, file, label, score }) {
  const row = store.byId.get(id);
  return h(
    row ? "a.panel" : ".panel",
    { href: row && `#/trace/${row.id}` },
    row && picture(row),
    caseName(row ?? { name: file }),
    !row && h("small", {}, "This tree is not in the folder."),
    h(
      ".row",
      {},
      h("span.tag", {}, label),
      h("span.grow"),
      h("small", {}, `similarity ${score.toFixed(2)}`),
    ),
  );
}

async function trainModel() {
  const name = h("input", {
    maxLength: 100,
    autofocus: true,
    placeholder: "Today’s date, unless you give one",
  });
  const [target, task] = [select(targets()), select(TASKS)];
  const body = [
    field("Name", name),
    h(".row", {}, field("What to predict", target), field("Its values are", task)),
  ];
  if (await ask("Train a model", body, "Train")) {
    await startJob("train", { name: name.value, target: target.value || null, task: task.value });
  }
}

export async function predictView(view, [named, wanted], signal) {
  const id = named === NO_CASE ? null : named;
  const row = chosenCase(id);
  if (row) store.current = row.id;
  const address = (model, caseId = row?.id ?? id) =>
    `#/predict/${encodeURIComponent(caseId || NO_CASE)}/${encodeURIComponent(model ?? "")}`;
  const [result, subject] = [h(".pair"), h(".subject")];
  let [model, file, latest] = [null, null, null]; // `file` is one that was given in place of a case

  async function apply() {
    const asked = (latest = {});
    fill(
      subject,
      file
        ? h("strong", {}, caseName(file))
        : row && caseButton(row, () => (location.hash = `#/trace/${row.id}`)),
    );
    history.replaceState(null, "", address(model));
    if (!model)
      return fill(
        result,
        blank(
          "No model yet",
          "Train one on this folder’s labelled trees, or add a model file. Run a study first, to learn whether a model can be trusted.",
        ),
      );
    if (!names.includes(model))
      return fill(
        result,
        blank(
          "There is no such model",
          `${modelName(model)} is not in the folder. Choose another.`,
        ),
      );
    sessionStorage.setItem("model", model);
    if (!file && obstacle(id, row)) return fill(result, obstacle(id, row));
    fill(result, waiting("Applying the model…"));
    const request = file
      ? put("prediction", { model, name: file.name }, file)
      : get(`cases/${row.id}/prediction`, { model });
    const said = await request.catch((error) => error);
    if (asked !== latest) return;
    if (said instanceof Error)
      return fill(result, blank("The model cannot be applied", said.message));
    const own = file
      ? h(
          ".panel",
          {},
          h("img", { alt: "", src: `data:image/svg+xml,${encodeURIComponent(said.drawing)}` }),
          caseName(file),
          h("small", {}, "Not added to the cohort."),
        )
      : h("a.panel", { href: `#/trace/${row.id}` }, picture(row), caseName(row));
    const answer = h(".answer", {}, own, verdict(said, file ? said.traced : isAutomatic(row)));
    fill(
      result,
      answer,
      h("h2", {}, "The most similar trees that it was trained on"),
      h(".evidence", {}, said.nearest.map(evidence)),
    );
  }

  function use(name) {
    model = name;
    fill(
      models,
      !names.includes(model) && h("option", { value: model }, "Choose a model"),
      names.map((value) => h("option", { value }, modelName(value))),
    );
    models.value = model;
    list.hidden = !names.length;
    Object.assign(save, {
      hidden: !names.includes(model),
      href: `api/model?${new URLSearchParams({ name: model })}`,
    });
    apply();
  }

  async function useNew(name) {
    names = await get("models");
    if (!signal.aborted) use(names.includes(name) ? name : model);
  }

  let names = await get("models");
  if (signal.aborted) return;
  const models = h("select", { onchange: () => use(models.value) });
  const [list, save] = [field("Model", models), h("a", { download: "" }, "Download this model")];
  const takeFile = ([[, chosen]]) => {
    file = chosen;
    apply();
  };
  const openCase = (other) =>
    location.hash === address(model, other.id)
      ? takeFile([[null, null]])
      : (location.hash = address(model, other.id));
  fill(
    view,
    h(
      "aside.side",
      {},
      h("h2", {}, "Apply a model to"),
      subject,
      picker(openCase),
      h("button", { onclick: () => chooseFiles({}, takeFile) }, "Or choose a new file"),
      list,
      save,
      h("h3", {}, "New model"),
      h("button", { onclick: trainModel }, "Train on the labelled trees"),
      h(
        "button",
        { onclick: () => chooseFiles({}, async (files) => useNew((await addFiles(files))[0])) },
        "Add a model file",
      ),
    ),
    result,
  );
  changes.addEventListener(
    "finished",
    ({ detail: job }) => job.kind === "train" && job.made && useNew(job.made),
    { signal },
  );
  const remembered = sessionStorage.getItem("model");
  use(wanted || (names.includes(remembered) ? remembered : names[0]));
}
