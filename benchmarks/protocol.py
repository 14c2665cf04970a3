"""The paper's protocol on a cohort of its shape, beside a plain scikit-learn loop."""

import numpy as np

from benchmarks.plain_protocol import plain_protocol
from benchmarks.timing import best_times, show
from ramiform.describe.paper.strings import encode_strings
from ramiform.evaluate.folds import codes_of
from ramiform.evaluate.methods import Descriptions
from ramiform.evaluate.paper import draw_samples, run_protocol
from ramiform.simulate.cohorts import paper_like_cohort

METHODS = ("prufer", "prufer-position", "dfse", "dfse-position")


def main() -> None:
    rng = np.random.default_rng(0)
    specimens = paper_like_cohort(rng)
    y = codes_of([specimen.label for specimen in specimens])
    samples = draw_samples(y, codes_of([specimen.subject for specimen in specimens]), rng)
    described = Descriptions([specimen.tree for specimen in specimens])
    ours, plain = {}, {}

    def run_ours() -> None:
        vectors = {name: described.vectors(name) for name in METHODS}
        ours.update(run_protocol(vectors, np.arange(len(y)), y, samples, 1))

    def run_plain() -> None:
        for name in METHODS:
            encoding, _, layout = name.partition("-")
            strings = [row.tolist() for row in encode_strings(described.forms, encoding)]
            plain[name] = plain_protocol(strings, y, samples, layout or "term")

    run_ours()
    fast, slow = best_times(run_ours, run_plain, rounds=2)
    for name in METHODS:
        np.testing.assert_allclose((ours[name].precision, ours[name].accuracy), plain[name])
    show("Times scikit-learn, equal results", slow / fast, 20, note=f"{fast:.2f} s; {slow:.1f} s")


if __name__ == "__main__":
    main()
