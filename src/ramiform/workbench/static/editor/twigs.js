// Choose the shortest twig that the tracer keeps, seeing at once what each length would do.

import { post } from "../api.js";
import { counted, h } from "../dom.js";

const LONGEST_SHARE = 0.15; // of the image's longest side

export function twigControl({ session, stage }, updates) {
  const max = Math.ceil(LONGEST_SHARE * Math.max(...session.info.size));
  const slider = h("input", {
    type: "range",
    min: 0,
    max,
    "aria-label": "Shortest twig",
    oninput: preview,
  });
  const [length, outcome] = [h("span"), h("span.grow", { role: "status" })];
  const apply = h(
    "button.small",
    { onclick: () => session.edit({ tool: "shorten", shortest: +slider.value }) },
    "Apply",
  );
  const cancel = h("button.small", { onclick: reset }, "Cancel");
  const decision = h(".row", {}, outcome, cancel, apply);
  const element = h("section.twigs", {}, h("h2", {}, "Shortest twig", length), slider, decision);
  let asking = false;

  function showLength() {
    const [step, unit] = session.info.twigScale;
    const size = +(step * slider.value).toPrecision(2);
    length.textContent = +slider.value ? `${size} ${unit.replace("um", "µm")}` : "all are kept";
  }

  function reset() {
    if (decision.contains(document.activeElement)) slider.focus();
    slider.value = session.info.shortest ?? 0;
    decision.hidden = true;
    stage.showPreview(null);
    showLength();
  }

  /** One question at a time; when it is answered, the slider may have gone further. */
  async function preview() {
    showLength();
    decision.hidden = false;
    if (asking) return;
    asking = true;
    const [shortest, { revision }] = [+slider.value, session.info];
    const tree = await post(`${session.path}/twigs`, { shortest }).catch((error) => error);
    asking = false;
    if (decision.hidden) return;
    const failed = tree instanceof Error;
    if (revision === session.info.revision) stage.showPreview(failed ? null : tree);
    outcome.textContent = failed ? tree.message : `${counted(tree.tips, "tip")}; red goes`;
    if (shortest !== +slider.value) preview();
  }

  session.addEventListener("tree", reset);
  updates.push(() => (element.hidden = !session.info.traced));
  reset();
  return element;
}
