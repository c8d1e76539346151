"""From a file to its content: zip archives are opened and gzip is inflated, within limits."""

import codecs
import io
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import IO

import charset_normalizer
from zlib_ng import zlib_ng

CHUNK = 2 << 20
MAX_LINE = 64 << 20
MAX_DOCUMENT = 1 << 30
MAX_EXPANSION = 400
"""Logs compress some 10 to 100 times. The limit applies to content longer than MAX_LINE."""
MAX_ARCHIVE_DEPTH = 3

_GZIP, _ZIP = b"\x1f\x8b", (b"PK\x03\x04", b"PK\x05\x06")
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)
_TOO_PACKED = f"it expands more than {MAX_EXPANSION}-fold, which no log does"


class DamagedError(Exception):
    """The rest of this content cannot be read. What came before it stands."""


class TooLargeError(DamagedError):
    """The content is beyond a limit."""


def members(name: str, file: IO[bytes], depth: int = 0) -> Iterator[tuple[str, Iterator[bytes]]]:
    """Each file inside `file` (itself, unless it is a zip archive), as its name and its chunks.

    The chunks raise DamagedError at the point where the content breaks off.
    """
    first = file.read(CHUNK)
    chunks = chain([first], iter(partial(file.read, CHUNK), b""))
    if first.startswith(_GZIP):
        yield name, _inflated(chunks)
    elif first.startswith(_ZIP):
        yield from _archive(name, file, depth)
    else:
        yield name, chunks


def utf8(data: bytes) -> bytes | None:
    """Text as people save it, in UTF-8 without a BOM; None if it is not text."""
    # Left to choose, the library takes UTF-8 that mixes scripts for Windows-1252.
    if b"\0" not in data and (data.isascii() or data.decode(errors="ignore").encode() == data):
        return data.removeprefix(codecs.BOM_UTF8)
    text = charset_normalizer.from_bytes(
        data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0, preemptive_behaviour=False
    ).best()
    return None if text is None else str(text).encode()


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
            if written > max(MAX_LINE, MAX_EXPANSION * (read - len(inflater.unconsumed_tail))):
                raise TooLargeError(_TOO_PACKED)
            yield chunk
            data = inflater.unconsumed_tail
            if inflater.eof:
                data, inflater = inflater.unused_data, None
    if inflater is not None:
        yield inflater.flush()
        if not inflater.eof:
            raise DamagedError("the gzip data is cut off")


def _archive(name: str, file: IO[bytes], depth: int) -> Iterator[tuple[str, Iterator[bytes]]]:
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
        if member.file_size > max(MAX_LINE, MAX_EXPANSION * member.compress_size):
            yield inner, _refused(_TOO_PACKED)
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
