// The server's one long job: its progress bar, its Cancel button and its end.

import { post } from "./api.js";
import { fill, h } from "./dom.js";
import { ask, complain, toast } from "./notices.js";
import { changes, refresh, store } from "./store.js";

let started = null; // the last job that this tab asked for
let watched = null; // the job whose end is still to be announced

export async function startJob(kind, options) {
  try {
    watched = started = (await post(`jobs/${kind}`, options)).id;
    await refresh();
  } catch (error) {
    complain(error);
  }
}

export function showJobs(bar) {
  const [title, stage, progress] = [h("strong"), h("span.stage-name"), h("progress")];
  const cancel = h("button.small", {
    onclick: () => post("job/cancel").then(() => refresh(), complain),
  });
  fill(bar, h(".spinner"), title, progress, stage, h("span.grow"), cancel);

  changes.addEventListener("job", () => {
    const job = store.job;
    bar.hidden = job?.state !== "running";
    if (!bar.hidden) {
      watched = job.id;
      title.textContent = job.title;
      stage.textContent = job.total > 1 ? `${job.stage}: ${job.done} of ${job.total}` : job.stage;
      progress.value = job.total ? job.done / job.total : 0;
      cancel.textContent = job.cancelling ? "Stopping…" : "Cancel";
      cancel.disabled = job.cancelling;
    } else if (job && job.id === watched) {
      watched = null;
      if (job.state === "failed") ask(`${job.title} did not finish`, h("p", {}, job.message));
      else toast(job.state === "cancelled" ? "Cancelled." : job.message);
      if (job.kind === "export" && job.made && job.id === started)
        h("a", { href: `api/exports/${job.made}`, download: "" }).click();
      changes.dispatchEvent(new CustomEvent("finished", { detail: job }));
    }
  });
}
