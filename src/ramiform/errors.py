"""The errors that users can act on. The command shows these without a traceback."""


class RamiformError(Exception):
    """Something that the user can put right; the message says how."""


class UsageError(RamiformError, ValueError):
    """An option or argument is wrong or ambiguous. The command exits with status 2."""


class OutputError(RamiformError, OSError):
    """Results could not be written, and the earlier ones are whole. The exit status is 1."""

    def __init__(self, path: str, cause: str, remedy: str = "") -> None:
        super().__init__()
        self.args = (path, cause, remedy)
        self.strerror = cause

    def __str__(self) -> str:
        path, cause, remedy = self.args
        return f"Could not write to {path}: {cause}. What was there is unchanged. {remedy}".strip()


class InputError(RamiformError, ValueError):
    """An input is refused. The command exits with status 1.

    Attributes
    ----------
    cause, remedy
        Clauses without a final full stop.
    file, line
        Where the fault is, if that is known. Code that sees only bytes or arrays leaves the
        file out, and its caller adds it with :meth:`in_file`.
    """

    def __init__(
        self, cause: str, remedy: str = "", file: str | None = None, line: int | None = None
    ) -> None:
        super().__init__(cause, remedy, file, line)
        self.cause = cause
        self.remedy = remedy
        self.file = file
        self.line = line

    def in_file(self, file: str) -> "InputError":
        """Return the same error, naming the file as the user spelled it."""
        return InputError(self.cause, self.remedy, file, self.line)

    def __str__(self) -> str:
        place = ", ".join(filter(None, [self.file, f"line {self.line}" if self.line else None]))
        text = f"{place}: {self.cause}." if place else f"{self.cause}."
        return f"{text} {self.remedy[0].upper()}{self.remedy[1:]}." if self.remedy else text
