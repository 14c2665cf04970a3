"""The part of a report that accounts for every input."""

from ramiform.evaluate.study import Study
from ramiform.report.figures import Section
from ramiform.report.page import render
from ramiform.sources.log import label_rows, log_rows, totals

MOST_ROWS = 300
MOST_LABELS = 40


def inputs_section(study: Study) -> Section:
    cohort = study.cohort
    rows, by_label = log_rows(cohort.log), label_rows(cohort.log)
    designs = [v.design for v in (study.validation, study.second) if v is not None]
    set_aside = [
        {"file": cohort.cases[row].name, "label": cohort.cases[row].label, "reason": reason}
        for design in designs
        for row, reason in sorted(design.set_aside)
    ]
    notable = [row for row in rows if row["status"] == "refused"]
    notable += [row | {"status": "set aside", "detail": row["reason"]} for row in set_aside]
    notable += [row for row in rows if row["status"] == "repaired"]
    html = render(
        "study_inputs.html",
        notes=cohort.notes,
        totals=totals(cohort.log),
        by_label=by_label if len(by_label) <= MOST_LABELS else [],
        notable=notable[:MOST_ROWS],
        n_notable=len(notable),
    )
    return Section(
        html, tables={"inputs": rows, "inputs_by_label": by_label, "set_aside": set_aside}
    )
