"""The sources that a store remembers, and how each was last given."""

from typing import Any

from dilog.store.manifest import Manifest


def remember(manifest: Manifest, location: str, how: dict[str, Any], load: int) -> None:
    """Note how a load was given a source, if that is news."""
    source = manifest.sources.setdefault(location, {"given": []})
    if not source["given"] or source["given"][-1]["how"] != how:
        source["given"].append({"load": load, "how": how})
        source.pop("progress", None)


def given_by(manifest: Manifest, load: int) -> bool:
    """Whether a load brought a source, or new options for one."""
    return any(source["given"][-1]["load"] == load for source in manifest.sources.values())


def how_given(manifest: Manifest, location: str) -> dict[str, Any] | None:
    """The `options` and `since` that a source was last given with."""
    source = manifest.sources.get(location)
    return dict(source["given"][-1]["how"]) if source else None


def first_given(manifest: Manifest, but: int | None = None) -> dict[str, int]:
    """For each source, the first load that named it, other than `but`."""
    loads = {
        name: [g["load"] for g in s["given"] if g["load"] != but]
        for name, s in manifest.sources.items()
    }
    return {name: min(numbers) for name, numbers in loads.items() if numbers}


def forget_load(manifest: Manifest, load: int) -> None:
    """Take back what a load said of the sources that another load has named too."""
    for source in manifest.sources.values():
        others = [given for given in source["given"] if given["load"] != load]
        if others:
            if others[-1] != source["given"][-1]:
                source.pop("progress", None)
            source["given"] = others
