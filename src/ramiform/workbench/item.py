"""One case of a served folder."""

from dataclasses import dataclass
from pathlib import Path

from ramiform.sources.entries import Entry
from ramiform.workbench.facts import RecordFacts, SourceFacts

NO_RECORD = RecordFacts(0)


@dataclass(eq=False)
class Item:
    """A case: an image, or one tree of a file. ``source`` is None until the file has been read.

    trouble: why automatic tracing failed, for as long as the case's options stay the same.
    """

    id: str
    entry: Entry
    stamp: str
    part: int | None = None
    source: SourceFacts | None = None
    record: Path | None = None
    progress: RecordFacts = NO_RECORD
    trouble: str | None = None

    @property
    def name(self) -> str:
        return self.entry.file if self.part is None else f"{self.entry.file}#{self.part}"

    @property
    def kind(self) -> str:
        return "tree" if self.entry.format else "image"

    @property
    def digest(self) -> str:
        digest = self.source.digest if self.source else ""
        return digest if self.part is None else f"{digest}-{self.part}"

    @property
    def why(self) -> str | None:
        """Why the case is refused, if it is."""
        trouble = None if self.progress.state else self.trouble
        return (self.source and self.source.why) or self.progress.why or trouble

    @property
    def state(self) -> str:
        if self.why:
            return "refused"
        return self.progress.state or ("imported" if self.entry.format else "untraced")

    def has_changed(self) -> bool:
        """Tell whether the file, or the first of them, is no longer the one that was listed."""
        first = (self.entry.parts or [self.entry])[0]
        return first.error is None and first.stamp() != self.stamp.partition(" ")[0]

    @property
    def revision(self) -> str:
        """Changes whenever the tree or its source does."""
        return f"{self.digest[:8]}.{self.progress.revision}"
