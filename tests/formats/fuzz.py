"""Damage valid files at random: each must give a valid tree or a refusal, and nothing else.

NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(mktemp -d) python -m tests.formats.fuzz ROUNDS [FORMAT...]
"""

import random
import re
import sys
import warnings

import numpy as np

from ramiform.errors import InputError
from ramiform.formats import swc
from ramiform.formats.kinds import parse_trees
from ramiform.sheets.read import parse_sheet
from ramiform.tree.tree import Tree
from tests.formats.samples import by_format

PIECES = [
    *(bytes([byte]) for byte in b" \t\r\n,;.#-+eE019\"'()<>|[]:\0\xff"),
    *b"-1 nan inf 1e999 1e-999 99999999999999999999 9223372036854775807 \r\n \xc2\xa0".split(b" "),
]
SWC_STARTS = [
    b"1 1 0 0 0 1 -1\n2 1 0 1 0 1 1\n3 1 0 -1 0 1 1\n4 3 2 0 0 1 1\n"
    b"5 3 3 0 0 1 -1\n6 3 4 0 0 1 5\n",
    b"id,type,x,y,z,r,pid\r\n1,1,0,0,0,,-1\r\n2,3,1,0,0,,1\r\n3,3,1,1,0,,2\r\n",
    b"1;1;0,5;0;0;1;-1\r2;3;1;0;0;1;1\r",
]


def damaged(data, chance):
    for _ in range(chance.randint(1, 4)):
        at, other = sorted(chance.randint(0, len(data)) for _ in "ab")
        lines = data.splitlines(keepends=True)
        numbers = list(re.finditer(rb"-?[\d.]+", data))
        number = chance.choice(numbers) if numbers else None
        data = (
            chance.choice(
                [
                    data[:at] + chance.choice(PIECES) + data[at + chance.randint(0, 2) :],
                    data[:at] + data[at + chance.randint(1, 9) :],
                    data[:at] + data[at:other] + data[at:],
                    data[:other],
                    b"".join(chance.sample(lines, len(lines))),
                    *[
                        number
                        and data[: number.start()] + chance.choice(PIECES) + data[number.end() :]
                    ]
                    * 3,
                ]
            )
            or b""
        )
    return data


def naive_points(data):
    """Return the positions in SWC that has nothing but blanks between its values."""
    rows = [line.partition("#")[0].split() for line in re.split(r"[\r\n]", data.decode())]
    return {tuple(map(float, row[2:5])) for row in rows if row}


def check(kind, data):
    if kind == "sheet":
        assert parse_sheet(data, "a.csv").rows
        return
    # SWC goes straight to its reader, as in a cohort, where nothing turns a slip into a refusal.
    for made in swc.parse(data) if kind == "swc" else parse_trees(data, kind):
        tree = made.tree
        Tree(tree.parent, tree.xyz, tree.radius, tree.kind, tree.length)
        assert np.isfinite([made.joined_length, made.omitted_length, made.cable or 0]).all()
        if kind == "swc" and re.fullmatch(rb"(#.*\n)*[-+.\d \n]*", data) and b"\r" not in data:
            try:
                points = naive_points(data)
            except (ValueError, UnicodeError):
                continue  # a title line, which the reader skips
            assert set(map(tuple, tree.xyz[1:].tolist())) <= points


def fuzz(kind, rounds, seed=0):
    """Return how many damaged files were read, and how many refused."""
    chance, read = random.Random(seed), 0
    starts = [by_format()[kind], *(SWC_STARTS if kind == "swc" else [])]
    for _ in range(rounds):
        data = damaged(chance.choice(starts), chance)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error", RuntimeWarning)
                check(kind, data)
            read += 1
        except InputError as error:
            # Neither a breach of the tree's own rules nor a kernel's bounds may pass as a refusal.
            assert not re.search("a tree needs|not a finite|index is out of bounds", error.cause), (
                data
            )
        except Exception as error:
            error.add_note(f"{kind}: {data!r}")
            raise
    return read, rounds - read


if __name__ == "__main__":
    for name in sys.argv[2:] or by_format():
        print(name, *fuzz(name, int(sys.argv[1]), seed=1))
