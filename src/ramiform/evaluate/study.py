"""A study's settings and everything that it found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from ramiform.display import Tabular
from ramiform.evaluate.adjustment import Adjustment
from ramiform.evaluate.confounds import Confound
from ramiform.evaluate.design import Design, DesignChoice
from ramiform.evaluate.measure_tests import MeasureTests
from ramiform.evaluate.methods import Descriptions, Method
from ramiform.evaluate.metrics import Score
from ramiform.evaluate.overview import Overview
from ramiform.evaluate.paper import PaperScore
from ramiform.evaluate.validation import Validation
from ramiform.evaluate.verdict import Conclusion, Verdict
from ramiform.tree.cohort import Cohort
from ramiform.tree.cuts import Cut
from ramiform.tree.tree import Ints
from ramiform.wording import counted

Protocol = Literal["default", "paper"]


@dataclass(frozen=True)
class StudySettings:
    """The choices that were in force, defaults filled in. The first method is the headline."""

    source: str
    seed: int
    methods: tuple[str, ...] = ()
    folds: int | tuple[str, ...] = 0
    repeats: int = 0
    permutations: int = 0
    positive: str | None = None
    k: int | None = None
    protocol: Protocol = "default"
    per_subject: bool = False
    test: str | None = None
    covariates: tuple[str, ...] = ()
    factor: str | None = None
    design: DesignChoice = "auto"
    cut: Cut | None = None


@dataclass(frozen=True, eq=False)
class PaperResults:
    """The paper's protocol: scores by method, the trees in each undersampling, the ROC's class."""

    scores: Mapping[str, PaperScore]
    n_samples: int
    sample_size: int
    positive: str | None


@dataclass(frozen=True, eq=False)
class Study(Tabular):
    """The result of :func:`ramiform.study`.

    Attributes
    ----------
    cohort
        The trees as read, followed by those of the second cohort, if any.
    rows
        The first cohort's trees, in the order of ``overview``.
    validation
        The cross-validation; None for trees without labels.
    second
        The test on a second cohort.
    confounds
        What follows the label and is no anatomy.
    cautions
        What else a reader must know before trusting the figures.
    adjustment
        What the trees add to the covariates, if there are any.
    measures
        Each tree's measures, and their tests.
    least_p
        The smallest p that the permutations could have given.
    """

    settings: StudySettings
    cohort: Cohort
    descriptions: Descriptions
    rows: Ints
    overview: Overview
    validation: Validation | None = None
    second: Validation | None = None
    paper: PaperResults | None = None
    confounds: Sequence[Confound] = ()
    cautions: Sequence[str] = field(default_factory=tuple)
    adjustment: Adjustment | None = None
    measures: MeasureTests | None = None
    least_p: float | None = None
    conclusion: Conclusion | None = None

    def __repr__(self) -> str:
        found = ""
        for name, score in list(self.scores.items())[:1]:
            found = f": {self.verdict}; {name} scores {score.main.value:.2f}"
        return f"<Study of {counted(len(self.rows), 'tree')}{found}>"

    def to_table(self) -> pl.DataFrame:
        """Return a row for each method: its main metric with the 95% interval, and its p."""
        schema = {"method": str, "metric": str} | dict.fromkeys(
            ("value", "low", "high", "p"), float
        )
        rows = [
            (name, next(iter(score.metrics)), *vars(score.main).values(), score.p_value)
            for name, score in self.scores.items()
        ]
        return pl.DataFrame(rows, schema, orient="row")

    def main_method(self) -> Method:
        """Return the method on which the answer rests."""
        regress = self.validation is not None and self.validation.design.regress
        return self.descriptions.method(
            self.settings.methods[0], regress=regress, k=self.settings.k
        )

    @property
    def verdict(self) -> Verdict | None:
        """One of "yes", "weak", "no" or "confounded"; None for trees without labels."""
        return None if self.conclusion is None else self.conclusion.verdict

    @property
    def scores(self) -> Mapping[str, Score]:
        """Each method's cross-validated score, by name."""
        return {} if self.validation is None else self.validation.scores

    @property
    def has_subjects(self) -> bool:
        """Whether any of the studied trees has a subject."""
        return any(self.cohort.cases[row].subject is not None for row in self.rows)

    def names(self, design: Design) -> list[str]:
        """Return the names of a design's trees."""
        return [self.cohort.cases[row].name for row in design.rows]
