// The cohort as the server last described it, shared by all views.

import { get } from "./api.js";

const POLL_MS = 1000;
const HAS_TREE = new Set(["doubtful", "automatic", "corrected", "imported", "checked"]);
const RANKS = {
  doubtful: -1,
  automatic: 0,
  corrected: 1,
  untraced: 2,
  refused: 3,
  imported: 4,
  checked: 5,
  excluded: 6,
};

export const STATES = {
  untraced: "Untraced",
  doubtful: "Doubtful",
  automatic: "Automatic",
  corrected: "Corrected",
  imported: "From file",
  checked: "Checked",
  refused: "Refused",
  excluded: "Excluded",
};
export const changes = new EventTarget();
export const store = { cases: [], byId: new Map(), version: "", current: null };

export const isAutomatic = (row) => row.state === "automatic" || row.state === "doubtful";
export const hasTree = (row) => HAS_TREE.has(row.state);
export const thumbnail = (row) => `api/cases/${row.id}/thumbnail?at=${row.revision}`;

/** Cases are kept least certain first; equals stay in the server's order. */
function take({ fields, rows, ...cohort }) {
  const cases = rows.map((values, place) => {
    const row = { place };
    fields.forEach((name, i) => (row[name] = values[i]));
    return row;
  });
  cases.sort(
    (a, b) => RANKS[a.state] - RANKS[b.state] || (a.confidence ?? 1) - (b.confidence ?? 1),
  );
  Object.assign(store, cohort, { cases, byId: new Map(cases.map((row) => [row.id, row])) });
  changes.dispatchEvent(new Event("cohort"));
}

let latest = Promise.resolve();

/** Fetch what has changed. With `scan`, the server first looks for new files. */
export function refresh(scan = false) {
  const fetchOnce = async () => {
    const { job, cohort } = await get("state", { since: store.version, scan });
    if (cohort) take(cohort);
    store.job = job;
    changes.dispatchEvent(new Event("job"));
  };
  latest = latest.then(fetchOnce, fetchOnce);
  return latest;
}

/** Follow the server's background work, and what other tabs do. */
export async function keepFresh() {
  for (;;) {
    const busy = store.job?.state === "running";
    await new Promise((resolve) => setTimeout(resolve, busy ? POLL_MS / 3 : POLL_MS));
    if (!document.hidden) await refresh().catch(() => {});
  }
}
