"""The nodes of the canonical form that set each class apart, by the paper's weights."""

import numpy as np

from ramiform.describe.paper.tfidf import Documents
from ramiform.evaluate.design import Design
from ramiform.tree.tree import Ints

MOST_NODES = 10
MIN_GAP = 0.5  # of the class's largest gap


def discriminative_nodes(prufer: Documents, design: Design) -> list[Ints]:
    """Return, for each class, the nodes whose mean share of tf-idf most exceeds other classes'."""
    vectors = prufer.weigh(prufer.idf(design.rows), design.rows)
    tree = vectors.rows()
    norms = np.sqrt(np.bincount(tree, vectors.values**2, len(vectors)))
    weights = vectors.values / np.maximum(norms, 1e-12)[tree]
    means = np.zeros((len(design.classes), vectors.sizes.max(initial=1)))
    np.add.at(means, (design.y[tree], vectors.columns()), weights)
    means /= np.bincount(design.y)[:, None]
    gaps = means - (means.sum(axis=0) - means) / (len(means) - 1)
    tops = np.argsort(-gaps, axis=1, kind="stable")[:, :MOST_NODES]
    return [
        top[gap[top] > max(MIN_GAP * gap.max(), 1e-9)] for top, gap in zip(tops, gaps, strict=True)
    ]
