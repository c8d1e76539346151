"""Many series side by side, one to a row, so that each step of the statistics is one NumPy call."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Whole = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Columns = dict[str, NDArray[Any]]

REAL = np.float32
MAD_TO_SD = 1.4826
_MARGIN = 4
_CELLS = 260_000  # enough to outweigh the cost of a NumPy call, few enough to bound the memory


def blocks(lengths: Whole) -> Iterator[Whole]:
    """The numbers of the series, in groups of similar length."""
    order = np.argsort(lengths, kind="stable")
    ordered, done = lengths[order], 0
    while done < len(order):
        similar = np.searchsorted(ordered, 1.5 * ordered[done] + 50, side="right")
        stop = min(int(similar), done + max(1, _CELLS // int(ordered[similar - 1])))
        yield order[done:stop]
        done = stop


def aligned(lengths: Whole, width: int | None = None) -> tuple[Whole, Flags]:
    """Which value of its series each cell holds, and whether the cell is real.

    All series end in the last column. The cells before a series mirror its start, so that a moving
    window needs no special case there.
    """
    width = width or int(lengths.max()) + _MARGIN
    place = np.arange(width) - (width - lengths)[:, None]
    return np.minimum(np.abs(place), lengths[:, None] - 1), place >= 0


def pick(values: NDArray[Any], columns: Whole) -> NDArray[Any]:
    """One cell of each row."""
    picked: NDArray[Any] = values[np.arange(len(values)), columns]
    return picked


def take(values: NDArray[Any], columns: Whole) -> NDArray[Any]:
    """Several cells of each row: `np.take_along_axis` at a third of its cost."""
    taken: NDArray[Any] = values.take(columns + values.shape[1] * np.arange(len(values))[:, None])
    return taken


def mean(values: Floats, counted: Flags | Floats) -> Floats:
    """Each row's mean over the counted cells; 0 if there are none."""
    weights = counted.astype(values.dtype, copy=False)
    means: Floats = dot(values, weights) / np.maximum(weights.sum(1), 1e-9)
    return means


def dot(left: Floats, right: Floats) -> Floats:
    """The sum of products along the last axis."""
    products: Floats = np.einsum("...n,...n->...", left, right)
    return products


def median(values: Floats, counted: Flags) -> Floats:
    """Each row's median over the counted cells; 0 if there are none."""
    used = np.flatnonzero(counted.any(0))
    if len(used):
        columns = slice(used[0], used[-1] + 1)
        values, counted = values[:, columns], counted[:, columns]
    ordered, count = np.sort(np.where(counted, values, np.inf), axis=1), counted.sum(1)
    middle = (pick(ordered, (count - 1) // 2) + pick(ordered, count // 2)) / 2
    return np.where(count > 0, middle, 0)


def quantile(values: Floats, counted: Flags, share: float) -> Floats:
    """The value that this share of each row's counted cells do not exceed."""
    ordered = np.sort(np.where(counted, values, np.inf), axis=1)
    return pick(ordered, (share * counted.sum(1)).astype(int))


def spread(deviations: Floats, counted: Flags) -> Floats:
    """A standard deviation about 0 that outliers do not inflate."""
    size = np.abs(deviations)
    rough = MAD_TO_SD * median(size, counted)
    return np.sqrt(mean(size * size, counted & (size <= 3.5 * rough[:, None])))


def moving_median(values: Floats, reach: int) -> Floats:
    """The median of each cell and `reach` on either side. It ignores spikes and keeps steps."""
    padded = np.pad(values, ((0, 0), (reach, reach)), mode="reflect")
    window = [padded[:, shift : shift + values.shape[1]] for shift in range(2 * reach + 1)]
    # Partial bubble sort of whole arrays: several times faster than np.median over windows.
    for _ in range(reach + 1):
        largest = window.pop()
        for index, cells in enumerate(window):
            window[index], largest = np.minimum(cells, largest), np.maximum(cells, largest)
    return largest


def sums_to_end(values: Floats) -> Floats:
    """For each cell, the sum from there to the end of its row."""
    sums = np.empty(values.shape, values.dtype)  # a reversed view would slow all that follows
    np.cumsum(values[..., ::-1], axis=-1, out=sums[..., ::-1])
    return sums
