"""What all images of a folder are traced with, so that the page traces them as the command does."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ramiform.sources.entries import Entry
from ramiform.workflows.trace.options import TraceOptions

CLASSIFIER = "classifier.json"


class FolderTracer:
    """The classifier that was learned here, if any, or else the views that the images agree on."""

    def __init__(self, classifier_path: Path) -> None:
        self.classifier_path = classifier_path
        self._lock = threading.Lock()
        self._options: tuple[object, TraceOptions] | None = None

    @property
    def has_learned(self) -> bool:
        return self.classifier_path.exists()

    def reload(self) -> None:
        with self._lock:
            self._options = None

    def options(self, images: Sequence[Entry]) -> TraceOptions:
        """Return the options for a folder of these images. The first call surveys a few of them."""
        from ramiform.workflows.trace.learning import load_classifier
        from ramiform.workflows.trace.views import shared_views

        with self._lock:
            if self._options is None or self._options[0] is not images:
                options = TraceOptions()
                if self.has_learned:
                    options = TraceOptions(classifier=load_classifier(self.classifier_path))
                self._options = images, replace(options, views=shared_views(images, options))
            return self._options[1]
