"""How an SWC file is written down: its encoding, titles, headings and separators."""

import csv
import re
from codecs import BOM_UTF8
from typing import NamedTuple

from ramiform.content import as_text
from ramiform.errors import InputError
from ramiform.formats import swc_rows as rows
from ramiform.formats.swc_headings import COLUMNS, STANDARD_ROLES, roles_in_comment, roles_of
from ramiform.wording import counted

LONGEST_LINE = 4096  # bytes that are looked at
COMMA = ord(",")
MAX_TITLE_LINES = 50
COMMENTS = re.compile(rb"(?:[ \t]*+(?:#[^\r\n]*+)?+[\r\n])*+")
LINE = re.compile(rb"[^\r\n]*")
COMMENT = re.compile(rb"#[^\r\n]*")
PLAIN_ROW = re.compile(rb"[ \t]*+(?:[-+.\deE]++[ \t]++){6}[-+.\deE]++(?:\s|$)")
NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*+([eE][-+]?\d+)?")
VALUE = re.compile(rb"(?<![^\s;,|])[-+.\d][^\s;,|]*")
TYPOGRAPHY = str.maketrans(
    {"\u2212": "-", "\u2013": "-", "\xa0": " ", "\u202f": " ", "µ": "u", "μ": "u", "\ufeff": ""}
)


class Dialect(NamedTuple):
    roles: tuple[int, ...] = STANDARD_ROLES  # what each column holds
    separator: int = rows.SPACE
    mark: int = rows.DOT


class File(NamedTuple):
    data: bytes
    start: int  # of the first point's line
    dialect: Dialect


def opened(data: bytes) -> File:
    """Return ASCII text that ends with a line feed, with where and how its points are written."""
    if not data.isascii():
        # Comments hold paths and names in every encoding there is, and only a unit matters.
        data = COMMENT.sub(_plain_comment, data.removeprefix(BOM_UTF8))
    if not data.isascii():
        data = as_text(data).translate(TYPOGRAPHY).encode()
    if not data.endswith(b"\n"):
        data = data.rstrip(b"\x1a") + b"\n"
    start = _after_comments(data, 0)
    roles = roles_in_comment(last_line(data[:start]))
    if PLAIN_ROW.match(data, start):
        return File(data, start, Dialect(roles))
    return _sniffed(data, start, roles)


def last_line(header: bytes) -> str:
    """Return the line above the points, where headings stand."""
    header = header.rstrip()
    start = max(header.rfind(b"\n"), header.rfind(b"\r")) + 1
    return header[start : start + LONGEST_LINE].decode(errors="replace")


def _plain_comment(comment: re.Match[bytes]) -> bytes:
    micro = comment[0].replace("µ".encode(), b" u").replace("μ".encode(), b" u")
    return re.sub(rb"[\x80-\xff]", b"?", micro.replace(b"\xb5", b"u"))


def check_one_point(file: File, at: int, n_points: int) -> None:
    """Refuse a line whose further columns, which start at byte ``at``, are another point."""

    def n_values(start: int) -> int:
        line = LINE.match(file.data, start)[0].partition(b"#")[0]  # type: ignore[index]
        if file.dialect.separator != COMMA:
            line = line.replace(b",", b".")  # a decimal mark
        return len(VALUE.findall(line[:LONGEST_LINE]))

    further, width = n_values(at), len(file.dialect.roles)
    if further < width - 1:  # where no blank is left either, two numbers run together
        return
    usual = width
    if n_points > 1:
        last = max(map(file.data.rstrip().rfind, (b"\n", b"\r"))) + 1
        usual = min((n for n in map(n_values, (file.start, last)) if n >= width), default=width)
    if width + further >= 2 * usual - 1:
        raise InputError(
            "the line seems to hold several points",
            "give each point a line of its own",
            line=line_at(file.data, at),
        )


def _after_comments(data: bytes, start: int) -> int:
    match = COMMENTS.match(data, start)
    return match.end() if match else start


def line_at(data: bytes, at: int) -> int:
    return 1 + data.count(b"\n", 0, at) + data.count(b"\r", 0, at) - data.count(b"\r\n", 0, at)


def _sniffed(data: bytes, start: int, roles: tuple[int, ...]) -> File:
    """Skip titles and headings, and work out how the first point's line is written."""
    line = ""
    for _ in range(MAX_TITLE_LINES):
        end = LINE.match(data, start).end()  # type: ignore[union-attr]
        line = (
            data[start : min(end, start + LONGEST_LINE)].decode(errors="replace").partition("#")[0]
        )
        words = [word for word in re.split(r"[\s;,|\"]+", line) if word]
        numbers = sum(bool(NUMBER.fullmatch(word)) for word in words)
        if start == len(data) or 2 * numbers > len(words):
            break
        roles = roles_of(line, line_at(data, start)) if not numbers and len(words) > 6 else roles
        start = _after_comments(data, end)
    spaced = line.split()
    commas = "," in line and (len(spaced) < 7 or any(word.endswith(",") for word in spaced))
    separator = next((mark for mark in ";|" if mark in line), "," if commas else " ")
    if separator == "," and "\t" in line.strip() and not re.search(r",\s", line):
        separator = " "
    if data.find(b'"', start) >= 0:
        delimiter = "\t" if separator == " " and "\t" in line else separator
        data, separator = data[:start] + _unquoted(data[start:], delimiter), ";"
    mark = rows.DOT if separator == "," else COMMA
    return File(data, start, Dialect(roles, ord(separator), mark))


def _unquoted(body: bytes, delimiter: str) -> bytes:
    """Return lines of quoted cells with semicolons between bare ones."""
    lines = (line.partition("#")[0] for line in as_text(body).split("\n"))
    try:
        cells = [next(csv.reader([x], delimiter=delimiter, skipinitialspace=True)) for x in lines]
    except csv.Error:
        raise InputError("a value is far too long", "check that it is an SWC file") from None
    return "".join(";".join(row) + "\n" for row in cells).encode()


def row_error(file: File, at: int, fault: int, column: int) -> InputError:
    """Return the refusal for a fault that the tokenizer met at byte ``at``."""
    data, (roles, separator, _) = file.data, file.dialect
    line = line_at(data, at)
    if fault == rows.TOO_FEW:
        cut = not data[at:].strip()
        return InputError(
            f"the line has {counted(column, 'value')} instead of {len(roles)}"
            + (", so the file seems to be cut off" if cut else ""),
            "copy or export it again" if cut else f"give each point its {', '.join(COLUMNS)}",
            line=line,
        )
    word = data[at : at + 30].split(bytes([separator]))[0].decode(errors="replace").split()
    name = (*COLUMNS, "value")[roles[column]]
    cause = {
        rows.NOT_A_NUMBER: "is not a number",
        rows.NOT_WHOLE: "is not a whole number",
        rows.OUT_OF_RANGE: "is too large",
        rows.EMPTY: "is missing",
    }[fault]
    shown = f"the {name} {word[0]!r}" if word else f"the {name}"
    return InputError(f"{shown} {cause}", "correct that value", line=line)
