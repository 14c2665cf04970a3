"""How many trees of another kind `predict` flags, and how many of the training cohort's own kind.

Each cohort is split into five folds by subject. The model of each fold is given the held-out
trees, the same trees flattened, the same bare of radii and types, and a fifth of every unlike
cohort.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from benchmarks.timing import need_data, show
from ramiform.classify.learner import first_seen, subject_codes
from ramiform.classify.model import Model
from ramiform.classify.prediction import assess
from ramiform.cli.console import print_table
from ramiform.describe.methods import DEFAULT_METHOD
from ramiform.describe.words.profiles import profile_trees
from ramiform.workflows.sources import open_source

SHEETS = {
    "rat cortex": "rat_disease/cohort.csv",
    "mouse cortex": "mouse_cortex/layer.csv",
    "fly medulla": "fly_medulla/cohort.csv",
    "fly airways": "fly_airways/cohort.csv",
    "territories": "brain_arteries/territory.csv",
    "whole arteries": "brain_arteries/sex.csv",
}
FOLDS = 5


def flattened(tree):
    return replace(tree, xyz=tree.xyz * [1, 1, 0], length=None)


def main() -> None:
    cohorts = {name: open_source(need_data() / "cohorts" / path) for name, path in SHEETS.items()}
    profiles = {name: profile_trees(cohort.trees) for name, cohort in cohorts.items()}
    shares = {}
    for name, cohort in cohorts.items():
        flat = profile_trees([flattened(tree) for tree in cohort.trees])
        bare = profile_trees([replace(tree, radius=None, kind=None) for tree in cohort.trees])
        y, subjects = first_seen(cohort.labels), subject_codes(cohort.subjects, len(cohort))
        folds = np.random.default_rng(0).permutation(subjects.max() + 1)[subjects] % FOLDS
        flags = defaultdict(list)
        for fold in range(FOLDS):
            train = folds != fold
            codes = first_seen(y[train].tolist())
            model = Model.fit(
                list(profiles[name][train]),
                codes,
                subjects[train],
                classes=[str(code) for code in range(codes.max() + 1)],
                files=[""] * len(codes),
                method=DEFAULT_METHOD,
                priors="equal",
                seed=0,
            )
            given = {other: trees[fold::FOLDS] for other, trees in profiles.items()}
            given |= {name: profiles[name][~train], "flattened": flat[~train], "bare": bare[~train]}
            for kind, trees in given.items():
                flags[kind] += [bool(tree.oddities) for tree in assess(model, list(trees))]
        shares[name] = {kind: float(np.mean(flagged)) for kind, flagged in flags.items()}

    rows = ([name, *(f"{share:.1%}" for share in row.values())] for name, row in shares.items())
    print_table(["trained on", *SHEETS, "flattened", "bare"], rows)
    unlike = [row[other] for name, row in shares.items() for other in SHEETS if other != name]
    show("Flagged, mean of unlike pairs", float(np.mean(unlike)), 0.95)
    show("Flagged, least of any unlike pair", min(unlike), 0.95)
    show(
        "Flagged, least of any flattened cohort", min(r["flattened"] for r in shares.values()), 0.95
    )
    false_alarms = max(row[name] for name, row in shares.items())
    show("False alarms, most of any cohort", false_alarms, 0.05, at_most=True)


if __name__ == "__main__":
    main()
