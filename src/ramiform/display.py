"""How results show themselves: a short ``repr``, a table, and both together in a notebook."""

from html import escape
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl


class Tabular:
    """A result with a table form. A subclass gives ``to_table`` and a ``repr`` of one line."""

    __slots__ = ()

    def to_table(self) -> "pl.DataFrame":
        raise NotImplementedError

    def _repr_html_(self) -> str:
        return f"<p>{escape(repr(self).strip('<>'))}</p>{self.to_table()._repr_html_()}"


def table_of(rows: list[dict[str, Any]], *first: str) -> "pl.DataFrame":
    """Return a Polars table of rows, whose ``first`` columns are there even if it has no rows."""
    import polars as pl

    headings = dict.fromkeys([*first, *(heading for row in rows for heading in row)])
    columns = {heading: [_plain(row.get(heading)) for row in rows] for heading in headings}
    return pl.DataFrame(columns, strict=False)


def _plain(value: Any) -> Any:
    """A file's name may hold bytes that are not text, which Polars refuses."""
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value
