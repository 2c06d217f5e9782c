"""The array types, and the few ways of ordering them that everything else is built on."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]
Keys = NDArray[np.uint64]
Flags = NDArray[np.bool_]

_FEW_CODES = 6  # Comparing with each of so few is quicker than sorting.


def stable_order(values: Integers) -> Integers:
    """As a stable `argsort` of values from 0 up.

    Where a value and its place fit in one word, NumPy sorts the words three times as fast.

    >>> stable_order(np.array([7, 3, 7, 0])).tolist()
    [3, 1, 0, 2]
    """
    top, bits = int(values.max(initial=0)), len(values).bit_length()
    if top < 2**16:
        return np.argsort(values.astype(np.uint8 if top < 256 else np.uint16), kind="stable")
    if top.bit_length() + bits > 64:
        return np.argsort(values, kind="stable")
    words = values.astype(np.uint64)
    words <<= np.uint64(bits)
    words |= np.arange(len(values), dtype=np.uint64)
    words.sort()
    words &= np.uint64(2**bits - 1)
    return words.view(np.int64)


def numbered(values: Integers) -> tuple[Integers, Integers]:
    """The distinct values in order, and each value's place among them.

    >>> [each.tolist() for each in numbered(np.array([9, 2, 9]))]
    [[2, 9], [1, 0, 1]]
    """
    if len(values) < 2000:
        return np.unique(values, return_inverse=True)
    least, most = int(values.min()), int(values.max())
    if least == most:
        return values[:1], np.zeros(len(values), dtype=np.intp)
    if most - least < 2**16:
        offsets = (values - values.dtype.type(least)).astype(np.intp)
        is_used = np.bincount(offsets) > 0
        distinct = np.flatnonzero(is_used).astype(values.dtype) + values.dtype.type(least)
        return distinct, (np.cumsum(is_used) - 1)[offsets]
    if (most - least).bit_length() + len(values).bit_length() <= 64:
        order = stable_order(values - values.dtype.type(least))
        ordered, codes = values[order], np.empty_like(order)
        is_new = np.append(True, ordered[1:] != ordered[:-1])
        codes[order] = np.cumsum(is_new) - 1
        return ordered[is_new], codes
    # For wider values, hashing is quicker than sorting.
    # Arrow's own ways to and from NumPy would load pandas.
    encoded = pl.Series(values).to_arrow().dictionary_encode()
    distinct = pl.Series(encoded.dictionary).to_numpy()
    order = np.argsort(distinct)
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return distinct[order], places[pl.Series(encoded.indices).to_numpy()]


def members(codes: Integers) -> Iterator[tuple[int, Integers]]:
    """Each code that occurs, with the places where it does, in order."""
    if (top := int(codes.max(initial=0))) < _FEW_CODES:
        found = ((code, np.flatnonzero(codes == code)) for code in range(top + 1))
        yield from ((code, places) for code, places in found if len(places))
        return
    order, counts = stable_order(codes), np.bincount(codes)
    ends = np.cumsum(counts)
    for code in np.flatnonzero(counts).tolist():
        yield code, order[ends[code] - counts[code] : ends[code]]


def summed(codes: Integers, weights: Floats | Flags | None, size: int = 0) -> Floats:
    """The sum of the weights, or else the count, for each code."""
    return np.bincount(codes, weights, minlength=size).astype(np.float64, copy=False)


def table(
    rows: Integers, columns: Integers, weights: Floats | None, shape: tuple[int, int]
) -> Floats:
    """The sum of the weights, or else the count, for each pair of codes."""
    cells = rows.astype(np.int64) * shape[1]
    cells += columns
    return summed(cells, weights, shape[0] * shape[1]).reshape(shape)


def merged_neighbours(sizes: Floats, least: Floats) -> Integers:
    """Numbers runs of neighbouring columns from 0, so that each run has the `least` of each row.

    >>> merged_neighbours(np.array([[3.0, 1, 1, 2, 1]]), np.array([2.0])).tolist()
    [0, 1, 1, 2, 2]
    """
    cumulative, runs = np.cumsum(sizes, axis=1), np.zeros(sizes.shape[1], dtype=np.int64)
    end = int((cumulative >= least[:, None]).all(axis=0).argmax())
    while (cumulative[:, -1] - cumulative[:, end] >= least).all() and end + 1 < len(runs):
        runs[end + 1 :] += 1
        enough = (cumulative[:, end + 1 :] >= (cumulative[:, end] + least)[:, None]).all(axis=0)
        end += 1 + int(enough.argmax() if enough.any() else len(runs) - end - 2)
    return runs if (cumulative[:, -1] >= least).all() else 0 * runs
