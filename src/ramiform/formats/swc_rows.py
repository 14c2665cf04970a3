"""The compiled SWC tokenizer.

Indices are unsigned, which spares Numba a test for negative ones at every byte. The data ends with
a line feed, which stops every scan.
"""

# ruff: noqa: SIM109

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramiform.kernel import kernel
from ramiform.tree.assembly import MAX_COORDINATE
from ramiform.tree.tree import SOMA, Floats, Ints

Bytes = NDArray[np.uint8]

ID, KIND, X, Y, Z, RADIUS, PARENT, UNUSED = range(8)  # what a column holds
NO_FAULT, TOO_FEW, NOT_A_NUMBER, NOT_WHOLE, OUT_OF_RANGE, EMPTY = range(6)
FEED, RETURN, SPACE, TAB, HASH, PLUS, MINUS, DOT, ZERO = b"\n\r \t#+-.0"

ONE, TEN = np.uint64(1), np.uint64(10)
FULL = np.uint64(10**18)  # a mantissa below this has room for another digit
EXACT = np.uint64(2**53)
LARGEST_ID = np.uint64(2**63 - 1)
POWERS = 60


def _power_of_ten(exponent: int) -> tuple[float, float]:
    """Return the nearest float, and what it misses."""
    top, bottom = 10 ** max(exponent, 0), 10 ** max(-exponent, 0)
    near_top, near_bottom = (top / bottom).as_integer_ratio()
    return top / bottom, (top * near_bottom - near_top * bottom) / (bottom * near_bottom)


TENS = np.array([_power_of_ten(exponent) for exponent in range(-POWERS, POWERS + 1)])


@kernel
def _scaled(mantissa: Any, exponent: int) -> float:
    """Return mantissa * 10**exponent in double-double arithmetic, so that 17 digits read back."""
    if abs(exponent) > POWERS:
        return float(mantissa) * 10.0 ** float(min(exponent, 308))
    rest = mantissa & np.uint64(2047) if mantissa > EXACT else np.uint64(0)
    a, b = float(mantissa - rest), TENS[POWERS + exponent, 0]
    a_high, b_high = a * 134217729.0, b * 134217729.0  # Dekker's split into halves
    a_high, b_high = a_high - (a_high - a), b_high - (b_high - b)
    a_low, b_low = a - a_high, b - b_high
    error = a_high * b_high - a * b + a_high * b_low + a_low * b_high + a_low * b_low
    return float(a * b + (error + a * TENS[POWERS + exponent, 1] + float(rest) * b))


@kernel
def count_lines(data: Bytes) -> int:
    """Count in runs whose sum fits in a byte, which makes the loop vectorise well."""
    count = 1
    for start in range(0, len(data) - 1, 128):
        run, ends = data[start : start + 129], np.uint8(0)
        for at in range(len(run) - 1):
            byte, following = run[at], run[at + 1]
            ends = np.uint8(ends + ((byte == FEED) | ((byte == RETURN) & (following != FEED))))
        count += int(np.int64(ends))
    return count


@kernel
def read_rows(
    data: Bytes,
    bounds: Ints,
    roles: Bytes,
    separator: int,
    mark: int,
    whole: Ints,
    xyz: Floats,
    radius: Floats,
    kind: Ints,
    outcome: Ints,
) -> None:
    """Read a point from each line of the files that span ``bounds[i]:bounds[i + 1]`` of the data.

    ``roles`` says what each column holds. Blanks separate columns, and so does ``separator``;
    ``mark`` is a decimal mark besides the dot. ``whole`` gets rows of ids, parents and lines, and
    ``outcome`` each file's first point, end, fault, and the fault's column and byte. Without a
    fault, those two are the length and the first byte of the longest rest of a line.
    """
    n = 0
    for file in range(len(bounds) - 1):
        at, size = np.uint64(bounds[file]), np.uint64(bounds[file + 1])
        start, top = at, n
        line = column = fault = 0
        longest, longest_at = np.uint64(0), at
        while at < size:
            line += 1
            column = 0
            byte = data[at]
            while column < len(roles):
                while byte == SPACE or byte == TAB:
                    at += ONE
                    byte = data[at]
                if byte == FEED or byte == RETURN or byte == HASH:
                    break
                start, role = at, roles[column]
                negative = byte == MINUS
                if negative or byte == PLUS:
                    at += ONE
                # Most numbers are short: let the mantissa overflow, and redo the long ones.
                first = at
                mantissa, exponent, inexact = np.uint64(0), 0, False
                digit = np.uint64(data[at]) - np.uint64(ZERO)
                while digit < TEN:
                    mantissa = mantissa * TEN + digit
                    at += ONE
                    digit = np.uint64(data[at]) - np.uint64(ZERO)
                digits = int(np.int64(at - first))
                byte = data[at]
                if byte == DOT or byte == mark:
                    at += ONE
                    digit = np.uint64(data[at]) - np.uint64(ZERO)
                    while digit < TEN:
                        mantissa = mantissa * TEN + digit
                        at += ONE
                        digit = np.uint64(data[at]) - np.uint64(ZERO)
                    exponent = digits + 1 - int(np.int64(at - first))
                    digits -= exponent
                    byte = data[at]
                if digits > 19:
                    mantissa = np.uint64(0)
                    for place in range(first, at):
                        digit = np.uint64(data[place]) - np.uint64(ZERO)
                        if digit < TEN and mantissa < FULL:
                            mantissa = mantissa * TEN + digit
                        elif digit < TEN:
                            exponent += 1
                            inexact |= bool(digit != 0)
                if byte | 32 == 101 and digits > 0:  # e or E
                    at += ONE
                    sign = -1 if data[at] == MINUS else 1
                    if data[at] == MINUS or data[at] == PLUS:
                        at += ONE
                    power, first = 0, at
                    while ZERO <= data[at] <= ZERO + 9:
                        power = min(10 * power + int(np.int64(data[at])) - ZERO, 9999)
                        at += ONE
                    if at == first:
                        digits = 0
                    exponent += sign * power
                    byte = data[at]

                while byte > SPACE and byte != separator and byte != HASH:
                    digits = 0
                    at += ONE
                    byte = data[at]
                if byte < SPACE and byte != FEED and byte != RETURN and byte != TAB:
                    fault = NOT_A_NUMBER
                    break
                if role == UNUSED:
                    pass
                elif digits == 0:
                    length = np.int64(at - start)
                    letters = 0
                    for place in range(start, min(at, start + np.uint64(4))):
                        letters = letters << 8 | int(np.int64(data[place])) | 32
                    # An empty cell, "na", "nan", "n/a", "none" or "null".
                    unknown = length <= 4 and letters in (
                        0, 0x6E61, 0x6E616E, 0x6E2F61, 0x6E6F6E65, 0x6E756C6C
                    )  # fmt: skip
                    if column == 0 and length == 0:
                        while byte == separator or byte == SPACE:
                            at += ONE
                            byte = data[at]
                        if byte == FEED or byte == RETURN:
                            break  # a spreadsheet's empty row
                    if role != RADIUS or not unknown:
                        fault = NOT_A_NUMBER if length else EMPTY
                        break
                    radius[n] = np.nan
                elif X <= role <= RADIUS:
                    if mantissa <= EXACT and -22 <= exponent <= 0:
                        value = float(np.int64(mantissa)) / TENS[np.uint64(POWERS - exponent), 0]
                    else:
                        value = _scaled(mantissa, exponent)
                    if not value <= MAX_COORDINATE:
                        fault = OUT_OF_RANGE
                        break
                    if role == RADIUS:
                        radius[np.uint64(n)] = np.nan if negative and value > 0 else value
                    else:
                        xyz[np.uint64(n), np.uint64(role - X)] = -value if negative else value
                else:
                    while exponent < 0 and mantissa > 0 and not inexact:
                        inexact = bool(mantissa % TEN != 0)
                        mantissa //= TEN
                        exponent += 1
                    while exponent > 0 and 0 < mantissa < FULL:
                        mantissa *= TEN
                        exponent -= 1
                    limit = np.uint64(2**31 - 1) if role == KIND else LARGEST_ID
                    if mantissa > limit or (exponent > 0 and mantissa > 0):
                        fault = OUT_OF_RANGE
                        break
                    if inexact:
                        fault = NOT_WHOLE
                        break
                    number = -np.int64(mantissa) if negative else np.int64(mantissa)
                    if role == KIND:
                        kind[np.uint64(n)] = number
                    else:
                        whole[np.uint64(role == PARENT), np.uint64(n)] = number
                column += 1
                if byte == SPACE and separator == SPACE:
                    at += ONE
                    byte = data[at]
                    continue
                while byte == SPACE or byte == TAB:
                    at += ONE
                    byte = data[at]
                if byte == separator:
                    at += ONE
                    byte = data[at]
            if column == len(roles):
                whole[2, np.uint64(n)] = line
                n += 1
            elif fault or column:
                if not fault:
                    fault, start = TOO_FEW, at
                break
            rest = at
            while byte != FEED and byte != RETURN:
                at += ONE
                byte = data[at]
            if at - rest > longest and data[rest] != HASH:
                longest, longest_at = at - rest, rest
            at += ONE
            if byte == RETURN and data[at] == FEED:
                at += ONE
        if not fault:
            column, start = int(np.int64(longest)), longest_at
        outcome[file, 0], outcome[file, 1], outcome[file, 2] = top, n, fault
        outcome[file, 3], outcome[file, 4] = column, np.int64(start) - bounds[file]


@kernel
def link_rows(
    whole: Ints, xyz: Floats, radius: Floats, kind: Ints, outcome: Ints, parent: Ints, found: Floats
) -> None:
    """Fill ``parent`` for each plain file, leaving any other as it is.

    A file is plain if its ids count up, parents come first, and any soma is its first point or
    NeuroMorpho's first three. ``found``, all 0, gets for each: 1 + the root's row, whether any type
    is set, whether any radius is, and the total length.
    """
    for file in range(len(outcome)):
        top, end = outcome[file, 0], outcome[file, 1]
        if top == end:
            continue
        first = whole[0, top]
        plain = first >= 0 and whole[1, top] <= 0 and whole[1, top] < first
        somas = 0
        for i in range(top + 1, end):
            plain &= (whole[0, i] - first == i - top) & (first <= whole[1, i] < whole[0, i])
            somas += kind[i] == SOMA
        if somas == 2 and end - top > 3 and kind[top] == SOMA:
            plain &= kind[top + 1] == SOMA and kind[top + 2] == SOMA and whole[1, top + 2] == first
        else:
            plain &= somas == 0
        if not plain:
            continue
        root = top + somas  # the soma's centre moves down over its two other points
        kind[root], radius[root], parent[root] = kind[top], radius[top], -1
        for axis in range(3):
            xyz[root, axis] = xyz[top, axis]
        typed, wide, cable = kind[root] != 0, radius[root] > 0, 0.0
        for row in range(root + 1, end):
            at = np.uint64(row)
            parent[at] = max(whole[1, at] - first - somas, 0)
            up = np.uint64(root + parent[at])
            x, y, z = xyz[at, 0] - xyz[up, 0], xyz[at, 1] - xyz[up, 1], xyz[at, 2] - xyz[up, 2]
            cable += np.sqrt(x * x + y * y + z * z)
            typed |= kind[at] != 0
            wide |= radius[at] > 0
        found[file, 0], found[file, 1], found[file, 2], found[file, 3] = (
            root + 1,
            typed,
            wide,
            cable,
        )
