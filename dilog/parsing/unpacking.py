"""From a file to its content: zip archives are opened and gzip is inflated, within limits."""

import codecs
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import IO

import charset_normalizer
from zlib_ng import zlib_ng

from dilog.parsing.limits import (
    MAX_ARCHIVE_DEPTH,
    MAX_DOCUMENT,
    MAX_EXPANSION,
    MAX_LINE,
    TOO_PACKED,
    DamagedError,
    TooLargeError,
    is_too_packed,
)

CHUNK = 2 << 20

_GZIP, _ZIP = b"\x1f\x8b", (b"PK\x03\x04", b"PK\x05\x06")
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)
_ARCHIVE_TOO_PACKED = f"the archive expands more than {MAX_EXPANSION}-fold; its rest is not read"
_LONG_LINE = f"the line is longer than {MAX_LINE >> 20} MB"
_LONG_DOCUMENT = f"the document is larger than {MAX_DOCUMENT >> 20} MB; split it"

Member = tuple[str, Iterator[bytes]]


def members(name: str, file: IO[bytes], depth: int = 0) -> Iterator[Member]:
    """Each file inside `file` (itself, unless it is a zip archive), as its name and its chunks.

    The chunks raise DamagedError at the point where the content breaks off.
    """
    first = file.read(CHUNK)
    chunks = chain([first], iter(partial(file.read, CHUNK), b""))
    if first.startswith(_GZIP):
        yield name, _inflated(chunks)
    elif first.startswith(_ZIP):
        size = file.seek(0, io.SEEK_END)
        yield from _within_limit(_archive(name, file, depth), size)
    else:
        yield name, chunks


def whole(chunks: Iterator[bytes]) -> tuple[bytes, DamagedError | None]:
    """A document's content, as far as it can be read; and what stopped that."""
    content, unbroken = io.BytesIO(), 0
    try:
        for chunk in chunks:
            content.write(chunk)
            unbroken = 0 if b"\n" in chunk else unbroken + len(chunk)
            if unbroken > MAX_LINE or content.tell() > MAX_DOCUMENT:
                raise TooLargeError(_LONG_LINE if unbroken else _LONG_DOCUMENT)
    except DamagedError as error:
        return content.getvalue(), error.with_traceback(None)
    return content.getvalue(), None


def utf8(data: bytes) -> bytes | None:
    """Text as people save it, in UTF-8 without a BOM; None if it is not text."""
    # Left to choose, the library takes UTF-8 that mixes scripts for Windows-1252.
    with suppress(UnicodeDecodeError):
        if b"\0" not in data and (data.isascii() or data.decode()):
            return data.removeprefix(codecs.BOM_UTF8)
    text = charset_normalizer.from_bytes(
        data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0, preemptive_behaviour=False
    ).best()
    return None if text is None else str(text).encode()


def _within_limit(archive: Iterator[Member], size: int) -> Iterator[Member]:
    """Members that are each within the limit can pass it together, if packed twice."""
    unpacked = 0

    def counted(chunks: Iterator[bytes]) -> Iterator[bytes]:
        nonlocal unpacked
        for chunk in chunks:
            unpacked += len(chunk)
            if is_too_packed(unpacked, size):
                raise TooLargeError(_ARCHIVE_TOO_PACKED)
            yield chunk

    for name, chunks in archive:
        yield name, counted(chunks)
        if is_too_packed(unpacked, size):
            return


def _inflated(packed: Iterator[bytes]) -> Iterator[bytes]:
    inflater, read, written = None, 0, 0
    for data in packed:
        read += len(data)
        while data or (inflater and inflater.unconsumed_tail):
            if inflater is None:  # members may follow one another, and zeros may pad the end
                if not (data := data.lstrip(b"\0")):
                    break
                inflater = zlib_ng.decompressobj(31)
            try:
                chunk = inflater.decompress(data, CHUNK)
            except zlib_ng.error as error:  # type: ignore[misc]
                raise DamagedError(f"the gzip data is damaged ({error})") from error
            written += len(chunk)
            if is_too_packed(written, read - len(inflater.unconsumed_tail)):
                raise TooLargeError(TOO_PACKED)
            yield chunk
            data = inflater.unconsumed_tail
            if inflater.eof:
                data, inflater = inflater.unused_data, None
    if inflater is not None:
        yield inflater.flush()
        if not inflater.eof:
            raise DamagedError("the gzip data is cut off")


def _archive(name: str, file: IO[bytes], depth: int) -> Iterator[Member]:
    if depth >= MAX_ARCHIVE_DEPTH:
        yield name, _refused(f"archives are nested more than {MAX_ARCHIVE_DEPTH} deep")
        return
    try:
        archive = zipfile.ZipFile(file)
    except _ZIP_FAULTS as error:
        yield name, _refused(f"the zip archive is damaged ({error})")
        return
    if "[Content_Types].xml" in archive.namelist():  # a workbook is one document
        file.seek(0)
        yield name, iter(partial(file.read, CHUNK), b"")
        return
    for member in archive.infolist():
        inner = f"{name}/{member.filename}"
        if member.is_dir() or any(part.startswith((".", "__MACOSX")) for part in _parts(member)):
            continue
        if is_too_packed(member.file_size, member.compress_size):
            yield inner, _refused(TOO_PACKED)
            continue
        try:
            with archive.open(member) as content:
                for found, chunks in members(inner, _seekable(content), depth + 1):
                    yield found, _guarded(chunks)
        except _ZIP_FAULTS as error:
            yield inner, _refused(f"it cannot be taken from the archive ({error})")


def _parts(member: zipfile.ZipInfo) -> list[str]:
    return [part for part in member.filename.split("/") if part not in (".", "..")]


def _seekable(content: IO[bytes]) -> IO[bytes]:
    """An archive within an archive is read out of order, which is slow on a packed stream."""
    is_archive = content.read(4) in _ZIP
    content.seek(0)
    return io.BytesIO(content.read(MAX_DOCUMENT)) if is_archive else content


def _guarded(chunks: Iterator[bytes]) -> Iterator[bytes]:
    try:
        yield from chunks
    except _ZIP_FAULTS as error:
        raise DamagedError(f"the zip archive is damaged ({error})") from error


def _refused(reason: str) -> Iterator[bytes]:
    yield from ()
    raise DamagedError(reason)
