"""Keep the tracings that are probably wrong out of studies and models."""

from collections import Counter
from dataclasses import replace

from ramiform.errors import InputError
from ramiform.tree.cohort import Cohort
from ramiform.wording import counted, listed

STATUS_COLUMNS = ("trace_status", "status")  # the first is used where a sheet had its own status


def trusted(cohort: Cohort, include_doubtful: bool = False) -> Cohort:
    """Return the cohort without its doubtful tracings, and with a note that counts them by label.

    A tracing that has since been checked or corrected in the workbench stays.
    """
    provenance = {record.file: record.provenance for record in cohort.log}
    doubtful = []
    for case in cohort.cases:
        stated = next((case.columns[name] for name in STATUS_COLUMNS if name in case.columns), "")
        made = provenance.get(case.file, "file")
        doubtful.append(made == "doubtful" or (made == "file" and stated.lower() == "doubtful"))
    if not any(doubtful):
        return cohort

    cases = [case for case, is_doubtful in zip(cohort.cases, doubtful, strict=True) if is_doubtful]
    in_all, left = Counter(cohort.labels), Counter(case.label for case in cases if case.label)
    by_label = [f"{left[label]} of {in_all[label]} “{label}”" for label in sorted(left)]
    what = counted(len(cases), "doubtful tracing") + (f" ({', '.join(by_label)})" if left else "")
    names = listed(sorted(case.name for case in cases), limit=3)
    if include_doubtful:
        return replace(cohort, notes=(*cohort.notes, f"Included {what}, as asked: {names}."))
    remedy = "check them in the workbench, or include doubtful tracings (--include-doubtful)"
    if len(cases) == len(cohort):
        raise InputError("every tracing is doubtful", remedy)
    kept = cohort.subset(i for i, is_doubtful in enumerate(doubtful) if not is_doubtful)
    return replace(kept, notes=(*cohort.notes, f"Left out {what}: {names}. To use them, {remedy}."))
