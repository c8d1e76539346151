"""Proves that rows are strict CSV of one width, which is what Polars can be trusted with.

Each kind of character is a mask with a bit for each byte, so NumPy tests 64 bytes at a time. A
regular expression for the same takes three times as long, and longer than the parsing.
"""

import numpy as np
from numpy.typing import NDArray

PROVEN_AT_ONCE = 256 << 10
"""Bytes. The masks of more would not stay in the processor's cache."""

Bits = NDArray[np.uint64]
"""64 to a word, lowest first."""
_ONE, _TOP = np.uint64(1), np.uint64(63)
Numbers = NDArray[np.int64]


def regular_rows(text: memoryview, separator: str, width: int) -> tuple[Numbers, int]:
    """The line, from 0, of each regular row that the text begins with; and their length in bytes.

    One more line is given: that of the row after them. A row needs its line end.
    """
    data = np.frombuffer(text, np.uint8)
    is_break = data == ord("\n")
    quotes, separators, returns = (_bits(data == ord(c)) for c in f'"{separator}\r')
    breaks, quoted = _bits(is_break), _from_odd_to_even(quotes)
    edges = separators | breaks | quotes
    strays = (
        (quotes & quoted & ~_after(edges, first=1))
        | (_after(quotes & ~quoted) & ~(edges | returns))
        | (_after(returns & ~quoted) & ~breaks)
    )
    first_stray = (strays != 0).argmax() * 64 if strays.any() else len(data)
    line_ends = np.flatnonzero(is_break[:first_stray])
    last_lines = np.flatnonzero(_from(line_ends, quoted) & 1 == 0)
    ends, cuts = line_ends[last_lines], separators & ~quoted
    cuts_before = np.cumsum(np.bitwise_count(cuts), dtype=np.int64)[ends >> 6]
    cuts_before -= np.bitwise_count(_from(ends, cuts))
    misfits = np.flatnonzero(np.diff(cuts_before, prepend=0) != width - 1)
    count = misfits[0] if len(misfits) else len(ends)
    return np.append(0, last_lines[:count] + 1), int(ends[count - 1]) + 1 if count else 0


def _bits(mask: NDArray[np.bool]) -> Bits:
    packed = np.packbits(mask, bitorder="little")
    return np.append(packed, np.zeros(8 - len(packed) % 8, np.uint8)).view("<u8")


def _after(bits: Bits, first: int = 0) -> Bits:
    """The bytes that follow these."""
    shifted = bits << _ONE
    shifted[1:] |= bits[:-1] >> _TOP
    shifted[0] |= first
    return shifted


def _from_odd_to_even(bits: Bits) -> Bits:
    """From each opening quote up to its closing one, which is left out."""
    bits = bits.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        bits ^= bits << np.uint64(shift)
    bits[1:] ^= -np.bitwise_xor.accumulate(bits[:-1] >> _TOP)
    return bits


def _from(places: Numbers, bits: Bits) -> Bits:
    """For each place, the bits from it to the end of its word."""
    words: Bits = bits[places >> 6]
    words >>= (places & 63).astype(np.uint64)
    return words
