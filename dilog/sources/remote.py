"""Object storage, through fsspec."""

import io
import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import partial
from typing import IO, Any

import fsspec
from fsspec.utils import glob_translate

from dilog.model.errors import DilogError
from dilog.sources.dates import is_before
from dilog.sources.files import File

CONNECTIONS = 32


def list_remote(url: str, since: datetime | None, options: Mapping[str, Any]) -> list[File]:
    """Every object that a URL, prefix or glob names."""
    protocol = url.partition("://")[0]
    try:
        system, path = fsspec.core.url_to_fs(url, **_defaults(protocol) | dict(options))
        objects = dict(_objects(system, path))
    except Exception as error:
        raise DilogError(f"{url}: {error}") from error
    if not objects:
        raise DilogError(f"{url}: no such object or prefix.")
    return [
        File(
            url=f"{protocol}://{name}",
            size=facts["size"] or 0,
            version=str(facts.get("ETag")),
            modified=0,
            open=partial(_fetched, system, name),
            is_remote=True,
            is_named=name == path,
        )
        for name, facts in objects.items()
        if not name.endswith("/") and not is_before(name.removeprefix(path), since)
    ]


def _defaults(protocol: str) -> dict[str, Any]:
    if protocol in ("s3", "s3a"):
        pool = {"max_pool_connections": CONNECTIONS}
        return {"use_listings_cache": False, "max_concurrency": 1, "config_kwargs": pool}
    return {"use_listings_cache": False}


def _objects(system: Any, path: str) -> Iterator[tuple[str, dict[str, Any]]]:
    yield from (found := system.find(path, detail=True)).items()
    if not found and (fixed := re.match(r"(.*?)/[^/]*[*?\[]", path)):
        pattern = re.compile(glob_translate(path))
        yield from (
            item for item in system.find(fixed[1], detail=True).items() if pattern.match(item[0])
        )


def _fetched(system: Any, name: str) -> IO[bytes]:
    return io.BytesIO(system.cat_file(name))
