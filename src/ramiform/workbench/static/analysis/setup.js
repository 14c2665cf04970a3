// The Study form. It holds the options, and shows the trees that they would use.

import { post } from "../api.js";
import { counted, field, fill, h, select, tick, waiting } from "../dom.js";
import { startJob } from "../jobs.js";
import { changes, store } from "../store.js";

export const TASKS = [
  ["auto", "As they look"],
  ["classify", "Classes"],
  ["regress", "Numbers"],
];
const PLANS = [
  ["default", "Every method, side by side"],
  ["quick", "The default method only (quicker)"],
  ["topology", "The branching pattern alone"],
  ["paper", "The original paper’s protocol"],
];
const DESIGNS = [
  ["auto", "Not sure: allow for both"],
  ["nested", "Nested: they are two subjects"],
  ["paired", "Paired: one subject in both"],
  ["longitudinal", "Longitudinal: one subject over time"],
];
const MAX_CLASSES_LISTED = 8;
export const DEFAULTS = {
  target: null,
  task: "auto",
  plan: "default",
  positive: null,
  covariates: [],
  factor: null,
  design: "auto",
  per_subject: false,
  checked_only: false,
  include_doubtful: false,
};

const pairs = (names) => names.map((name) => [name, name]);
export const targets = () => [["", "The labels"], ...pairs(store.columns)];

/** Name the options of a study in a few words. */
export function describe({
  target,
  task,
  plan,
  positive,
  covariates,
  factor,
  design,
  per_subject,
  checked_only,
  include_doubtful,
}) {
  if (target === "none") return `no target${checked_only ? " · checked cases" : ""}`;
  const parts = [
    `${target ?? "labels"}${{ auto: "", classify: " as classes", regress: " as numbers" }[task]}`,
    {
      default: "every method",
      quick: "default method",
      topology: "branching pattern",
      paper: "paper’s protocol",
    }[plan],
    positive && `positive: ${positive}`,
    covariates.length && `adjusted for ${covariates.join(", ")}`,
    factor && `second factor: ${factor}`,
    design !== "auto" && design,
    per_subject && "per subject",
    checked_only && "checked cases",
    include_doubtful && "with doubtful tracings",
  ];
  return parts.filter(Boolean).join(" · ");
}

function censusTable({ trees, kind, classes }) {
  const line = ([label, n, subjects]) =>
    h(
      "tr",
      {},
      h("th", {}, label),
      h("td", {}, counted(n, "tree")),
      h("td", {}, counted(subjects, "subject")),
    );
  const more = classes.length - MAX_CLASSES_LISTED;
  const aim = {
    classes: "",
    numbers: " to predict a number",
    unlabelled: " for a map, clusters and outliers, as there is nothing to predict",
  }[kind];
  return [
    h("p", {}, `It will use ${counted(trees, "tree")}${aim}.`),
    h(
      "table.census",
      {},
      classes.slice(0, MAX_CLASSES_LISTED).map(line),
      more > 0 && h("tr", {}, h("td", {}, `and ${more} more`)),
    ),
  ];
}

/** The form changes `options` in place. */
export function setupForm(options, signal) {
  const [form, facts] = [h(".options"), h(".facts", {}, waiting("Counting the trees…"))];
  const run = h("button.primary", { onclick: () => startJob("study", options) }, "Run the study");
  const more = h("details", {
    open: Boolean(options.covariates.length || options.factor || options.design !== "auto"),
  });
  let [census, latest] = [{ kind: "classes", classes: [] }, null];

  function set(key, value) {
    options[key] = value;
    if (key === "target" || key === "task") options.positive = null;
    if (key === "target" || key === "factor")
      options.covariates = options.covariates.filter((name) => name !== value);
    if (key === "target" && options.factor === value) options.factor = null;
    drawForm();
    count();
  }

  /** A value that is no longer on offer stays in the list, so that nothing changes unseen. */
  function choice(title, key, offered) {
    const value = options[key] ?? "";
    const all = offered.some(([one]) => one === value) ? offered : [...offered, [value, value]];
    return field(
      title,
      select(all, value, { onchange: (event) => set(key, event.target.value || null) }),
    );
  }

  function drawForm() {
    const box = (checked, onchange) =>
      h("input", {
        type: "checkbox",
        checked,
        onchange: (event) => onchange(event.target.checked),
      });
    const flag = (key, text) =>
      tick(
        box(options[key], (checked) => set(key, checked)),
        text,
      );
    const others = store.columns.filter((name) => name !== options.target);
    const covariate = (name) => {
      const rest = options.covariates.filter((one) => one !== name);
      return tick(
        box(options.covariates.includes(name), (checked) =>
          set("covariates", checked ? [...rest, name] : rest),
        ),
        name,
      );
    };
    const covariates = [...new Set([...others, ...options.covariates])].filter(
      (name) => name !== options.factor,
    );
    const noColumns = h("small", {}, "Import a sheet, or add a column in the cohort’s table.");
    fill(
      more,
      h("summary", {}, "Covariates and design"),
      h(
        "fieldset",
        {},
        h("legend", {}, "Covariates to adjust for"),
        h("", {}, covariates.length ? covariates.map(covariate) : noColumns),
      ),
      choice("Second factor, such as the visit", "factor", [["", "None"], ...pairs(others)]),
      choice("Design: one subject id in two classes", "design", DESIGNS),
    );
    const predicts = options.target !== "none";
    fill(
      form,
      h(
        ".row",
        {},
        choice("What to predict", "target", [...targets(), ["none", "Nothing"]]),
        predicts && choice("Its values are", "task", TASKS),
      ),
      predicts && [
        choice("Methods", "plan", PLANS),
        census.kind === "classes" &&
          choice("Positive class, for sensitivity", "positive", [
            ["", "None"],
            ...pairs(census.classes.map(([name]) => name)),
          ]),
        more,
        flag("per_subject", "One prediction for each subject"),
      ],
      flag("checked_only", "Checked cases only"),
      (options.include_doubtful || store.cases.some((row) => row.state === "doubtful")) &&
        flag("include_doubtful", "Include doubtful tracings"),
    );
  }

  async function count() {
    const asked = (latest = {});
    const found = await post("census", options).catch((error) => error);
    if (asked !== latest) return;
    const caution = (text) => h("p.caution", {}, text);
    if (found instanceof Error) return fill(facts, caution(found.message));
    fill(facts, censusTable(found), found.cautions.map(caution));
    const offer = ({ kind, classes }) => JSON.stringify([kind, classes.map(([name]) => name)]);
    const changed = offer(found) !== offer(census);
    census = found;
    if (changed) drawForm();
  }

  changes.addEventListener(
    "cohort",
    () => store.unread || store.job?.state === "running" || count(),
    { signal },
  );
  changes.addEventListener("job", () => (run.ariaDisabled = store.job?.state === "running"), {
    signal,
  });
  drawForm();
  count();
  return [h("h2", {}, "Set up a study"), form, run, facts];
}
