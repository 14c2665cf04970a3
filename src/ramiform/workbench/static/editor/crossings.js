// Step through the places where the tracer had to decide, least certain first, and flip them.

import { counted, fill, h } from "../dom.js";
import { toast } from "../notices.js";

const READINGS = {
  crossing: ["Crossing", "Two ducts pass without joining.", "Make it a fork"],
  cut: ["One duct ends", "It meets another and stops.", "It goes on"],
  fork: ["Fork", "All that leaves here grows from one duct.", "They do not join"],
  bridge: ["Bridged gap", "The duct fades here and goes on.", "It ends here"],
  gap: ["Open gap", "What lay beyond it is deleted.", "Bridge it again"],
};
const SAME_JUNCTION = 40; // pixels: a flip can shift a junction's centre
const LINGER_MS = 150; // a junction that is only stepped over is not worth working out
const distance = (a, b) => Math.hypot(...a.map((value, k) => value - b[k]));

export class Crossings {
  constructor(session, stage) {
    // A flip changes the confidences, so the round keeps the order in which it began.
    Object.assign(this, { session, stage, round: [], at: -1 });
    this.element = h("section.crossings");
    session.addEventListener("tree", () => this.draw());
    this.draw();
  }

  /** The decision that the tree now has at the place in hand. */
  get current() {
    const place = this.round[this.at];
    if (!place) return undefined;
    const away = ({ position, chosenAt }) =>
      Math.min(distance(position, place.position), distance(chosenAt, place.position));
    const near = this.session.info.decisions.filter((one) => away(one) <= SAME_JUNCTION);
    return near.sort((a, b) => away(a) - away(b))[0];
  }

  step(by) {
    const { decisions } = this.session.info;
    if (!decisions.length) return toast("The tracer had no crossing to decide here.");
    if (this.at < 0) this.round = decisions;
    do this.at += by;
    while (this.round[this.at] && !this.current);
    if (!this.current) {
      this.stop();
      return this.stage.fit();
    }
    this.stage.closeIn(this.current.position);
    this.draw();
  }

  stop() {
    this.at = -1;
    this.draw();
  }

  flip() {
    const { kind, position } = this.current ?? {};
    clearTimeout(this.ahead);
    if (READINGS[kind]?.[2]) this.session.edit({ tool: "flip", at: position });
  }

  draw() {
    const {
      current,
      session: { info },
    } = this;
    const button = (text, key, onclick) => h("button.small", { onclick }, text, h("kbd", {}, key));
    this.stage.mark({ decision: current ?? this.round[this.at] });
    this.element.hidden = !info.decisions.length;
    if (this.at < 0) {
      const doubtful = info.decisions.filter((one) => one.doubtful).length;
      const text = `${counted(info.decisions.length, "place")} decided; ${doubtful || "none"} in doubt.`;
      return fill(
        this.element,
        h("h2", {}, "Crossings"),
        h(
          ".row",
          {},
          h("span.grow", {}, text),
          button("Review", "N", () => this.step(1)),
        ),
      );
    }
    clearTimeout(this.ahead);
    if (current)
      this.ahead = setTimeout(() => this.session.prepare({ flip: current.position }), LINGER_MS);
    const [title, text, other] = READINGS[current?.kind] ?? [
      "No junction",
      "Nothing is left to decide here.",
    ];
    const sureness =
      current && (current.forced ? "your choice" : `confidence ${current.confidence.toFixed(2)}`);
    fill(
      this.element,
      h("h2", {}, "Crossings", h("span", {}, `${this.at + 1} of ${this.round.length}`)),
      h("p.reading", {}, h("strong", {}, title), sureness && ` (${sureness})`, ". ", text),
      h(
        ".row",
        {},
        other && button(other, "F", () => this.flip()),
        h("span.grow"),
        button(this.at + 1 < this.round.length ? "Next" : "Done", "N", () => this.step(1)),
      ),
    );
  }
}
