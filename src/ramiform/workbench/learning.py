"""Learn from a folder's checked cases, and trace the unchecked ones again with what was learned."""

from ramiform.files import write_durably
from ramiform.runner import Runner
from ramiform.wording import counted
from ramiform.workbench.batch import Outcome, trace_each
from ramiform.workbench.editor import Editors


def learn(editors: Editors, runner: Runner) -> Outcome:
    from ramiform.workflows.trace.learning import learn_classifier

    bench = editors.bench
    bench.read_all(runner)
    classifier = learn_classifier(bench.folder, runner=runner)
    list(runner.track([classifier], "Saving"))  # the last chance to cancel it whole
    write_durably(bench.tracer.classifier_path, classifier.to_bytes())
    return _trace_again(editors, runner, "Learned from the checked cases.")


def unlearn(editors: Editors, runner: Runner) -> Outcome:
    editors.bench.tracer.classifier_path.unlink(missing_ok=True)
    return _trace_again(editors, runner, "Went back to the usual tracer.")


def _trace_again(editors: Editors, runner: Runner, done: str) -> Outcome:
    bench = editors.bench
    bench.tracer.reload()
    for item in bench.read_all(runner):
        bench.report(item, item.progress)  # what could not be traced gets another try
    n_traced, n_failed = trace_each(editors, runner, ("untraced", "automatic", "doubtful"))
    failed = f" {n_failed} could not be traced, and stay as they were." if n_failed else ""
    kept = "Corrected and checked ones are unchanged."
    return f"{done} Traced {counted(n_traced, 'image')} again. {kept}{failed}", None
