"""Object storage, through fsspec."""

import io
import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import partial
from typing import IO, Any

import fsspec
from fsspec.utils import glob_translate

from dilog.model.errors import DilogError, NothingThereError
from dilog.model.secrets import masked_text
from dilog.sources.clouds import CLOUDS, S3, client_options
from dilog.sources.dates import Cutoff, is_one_day
from dilog.sources.files import File
from dilog.sources.retries import is_refusal, reason_of, retried

Facts = dict[str, Any]

_VERSION_KEYS = ("ETag", "etag", "generation", "mtime", "created")
_TIME_KEYS = ("LastModified", "last_modified", "timeModified", "mtime")
_LISTING_ATTEMPTS = 8


def list_remote(url: str, since: datetime | None, options: Mapping[str, Any]) -> list[File]:
    """Every object that a URL, prefix or glob names."""
    protocol = url.partition("://")[0]
    cloud, shown = CLOUDS.get(protocol), masked_text(url)
    try:
        system, path = fsspec.core.url_to_fs(url, **client_options(cloud, options))
        _without_own_retries(system)
        objects = _Lister(system, Cutoff(since), is_s3=cloud is S3).objects(path.rstrip("/"))
    except DilogError:
        raise
    except FileNotFoundError:
        objects = None
    except Exception as error:  # each storage client has exceptions of its own
        is_refused = isinstance(error, ValueError) or is_refusal(error)
        advice = f" {cloud.sign_in}" if cloud and is_refused else ""
        raise DilogError(masked_text(f"{url}: {reason_of(error).rstrip('.')}.{advice}")) from error
    if objects is None:
        raise NothingThereError(f"{shown}: there is no such bucket, prefix or object.")
    return [
        File(
            url=masked_text(name) if "://" in name else f"{protocol}://{name}",
            size=facts["size"] or 0,
            version=next((str(facts[key]) for key in _VERSION_KEYS if facts.get(key)), ""),
            modified=next(
                (v.timestamp() for k in _TIME_KEYS if isinstance(v := facts.get(k), datetime)), 0
            ),
            open=partial(_fetched, system, name),
            is_remote=True,
            is_named=name == path,
        )
        for name, facts in objects.items()
    ]


class _Lister:
    def __init__(self, system: Any, cutoff: Cutoff, *, is_s3: bool) -> None:
        self._system, self._cutoff, self._is_s3 = system, cutoff, is_s3
        self._saw_any = False

    def objects(self, path: str) -> dict[str, Facts] | None:
        """None if there is nothing, not even something too old. A name comes before a glob."""
        found = dict(self._below(path))
        if not self._saw_any and (fixed := re.match(r"([^*?\[]+)/[^/]*[*?\[]", path)):
            pattern = re.compile(f"{glob_translate(path)}|{glob_translate(path + '/**')}")
            found = {name: facts for name, facts in self._below(fixed[1]) if pattern.match(name)}
            self._saw_any &= bool(found or self._cutoff)
        return found if self._saw_any or "/" not in path else None

    def _below(self, root: str) -> Iterator[tuple[str, Facts]]:
        for name, facts in self._s3(root) if self._is_s3 else self._folders(root, root):
            self._saw_any = True
            below = name.removeprefix(root)
            is_hidden = "/." in below or below.endswith(("/", "/dilog.toml"))
            if not is_hidden and not self._cutoff.excludes(below):
                yield name, facts

    def _folders(self, folder: str, root: str) -> Iterator[tuple[str, Facts]]:
        """One level at a time while there are old folders to leave out."""
        if not self._cutoff or is_one_day(folder.removeprefix(root) + "/"):
            found = self._call(self._system.find, folder, detail=True)
            if not found and "/" not in folder:
                self._call(self._system.ls, folder)  # tells an empty bucket from a wrong one
            yield from found.items()
            return
        try:
            entries = self._call(self._system.ls, folder, detail=True)
        except FileNotFoundError:
            if "/" not in folder:
                raise
            return
        for facts in entries:
            self._saw_any, name = True, facts["name"].rstrip("/")
            if facts["type"] != "directory":
                yield name, facts
            elif name != folder and not self._cutoff.excludes(name.removeprefix(root) + "/"):
                yield from self._folders(name, root)

    def _s3(self, root: str) -> Iterator[tuple[str, Facts]]:
        """Keys come in order, so a page that ends among old ones is followed by a jump."""
        bucket, _, key = root.partition("/")
        request = {"Bucket": bucket, "Prefix": f"{key}/" if key else ""}
        page = self._call(self._system.call_s3, "list_objects_v2", **request)
        if key and not page.get("Contents"):
            page = self._call(
                self._system.call_s3, "list_objects_v2", Bucket=bucket, Prefix=key, MaxKeys=1
            )
            page = {"Contents": [item for item in page.get("Contents", []) if item["Key"] == key]}
        while True:
            for item in page.get("Contents", []):
                yield f"{bucket}/{item['Key']}", item | {"size": item["Size"]}
            if not page.get("IsTruncated"):
                return
            last = page["Contents"][-1]["Key"] if page.get("Contents") else request["Prefix"]
            jump = self._cutoff.skip_to("/" + last.removeprefix(request["Prefix"]))
            onward = (
                {"StartAfter": request["Prefix"] + jump[1:]}
                if jump
                else {"ContinuationToken": page["NextContinuationToken"]}
            )
            page = self._call(self._system.call_s3, "list_objects_v2", **request, **onward)

    def _call(self, method: Any, *arguments: Any, **keywords: Any) -> Any:
        return retried(partial(method, *arguments, **keywords), [], _LISTING_ATTEMPTS)


def _without_own_retries(system: Any) -> None:
    """s3fs would retry unseen. The setting does not survive a trip to another process."""
    if hasattr(system, "retries"):
        system.retries = 1


def _fetched(system: Any, name: str) -> IO[bytes]:
    _without_own_retries(system)
    return io.BytesIO(system.cat_file(name))
