"""What a dbt command has just written. An earlier command's files may still lie beside it."""

import json
import os
import re
import uuid
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

_PROGRAMS, _PROJECT = ("dbt", "dbtf"), "dbt_project.yml"
_ARTIFACTS = ("run_results.json", "sources.json", "manifest.json")
_SECTIONS = ("nodes", "sources", "exposures", "unit_tests", "metrics", "semantic_models", "groups")
_READ = (
    *("name", "label", "type", "url", "relation_name", "group", "tags", "owner", "materialized"),
    "attached_node",
    *("meta", "source_meta", "config", "depends_on", "nodes"),
    *("database", "schema", "alias", "identifier"),
)
_BEGINS = re.compile(
    r"(?m)^\S{0,4}={20,30} [\d: TZ.-]+ \| ([0-9a-f-]{36}) =+\r?$"
    r'|^\{.*"invocation_id": ?"([0-9a-f-]{36})".*"MainReportVersion"'
)
_COMMAND = re.compile(r"""invocation_command['"]: ?(['"])((?:[^\\]|\\.)*?)\1""")
_FIRST_LINES, _LAST_LINES = 6, 3_000


def find(command: Sequence[str], started_at: datetime) -> tuple[str, list[Any]] | None:
    """The id of the invocation and its records, if the command is dbt's and has a project."""
    at = next((n for n, word in enumerate(command) if Path(word).stem in _PROGRAMS), None)
    words = command[at + 1 :] if at is not None else ()
    start = Path(_option(words, "project-dir") or ".").absolute()
    folder = next((path for path in (start, *start.parents) if (path / _PROJECT).is_file()), None)
    if not words or folder is None:
        return None
    project = (folder / _PROJECT).read_text(encoding="utf-8", errors="replace")

    def setting(name: str) -> str | None:
        found = re.search(rf"""(?m)^{name}: *["']?([^"'#\s]+)""", project)
        return found[1] if found else None

    def fresh(kind: str, default: str, name: str) -> str:
        path = folder / (_option(words, kind) or setting(kind) or default) / name
        with suppress(OSError):
            if path.stat().st_mtime >= started_at.timestamp() - 2:  # some clocks are that coarse
                return path.read_text(encoding="utf-8", errors="replace")
        return ""

    written = [_parsed(fresh("target-path", "target", name), started_at) for name in _ARTIFACTS]
    run_id, log = _own_part(fresh("log-path", "logs", "dbt.log"), words, written)
    run_id = run_id or next(filter(None, map(_id_of, written)), None) or str(uuid.uuid4())
    record = {
        "dbt_command": " ".join(["dbt", *words]),
        "project": setting("name"),
        "written_at": datetime.now(UTC).isoformat(),
        "log": log or f"{'=' * 20} {started_at:%F %T.%f} | {run_id} {'=' * 20}",
    }
    return run_id, [record, *(_slim(each) for each in written if _id_of(each) == run_id)]


def _option(words: Sequence[str], name: str) -> str | None:
    parts = [part for word in words for part in word.split("=", 1)]
    given = [value for flag, value in pairwise(parts) if flag == f"--{name}"]
    variable = name.upper().replace("-", "_")
    return given[-1] if given else os.getenv(f"DBT_ENGINE_{variable}", os.getenv(f"DBT_{variable}"))


def _parsed(text: str, since: datetime) -> dict[str, Any]:
    """An artifact that was made since then; else nothing."""
    with suppress(ValueError, KeyError, TypeError):
        artifact: dict[str, Any] = json.loads(text)
        if datetime.fromisoformat(artifact["metadata"]["generated_at"]) >= since:
            return artifact
    return {}


def _id_of(artifact: dict[str, Any]) -> str | None:
    return artifact["metadata"].get("invocation_id") if artifact else None


def _own_part(log: str, words: Sequence[str], written: list[Any]) -> tuple[str | None, str]:
    """The id and the lines of the last invocation that had these arguments, or has artifacts."""
    end = len(log)
    for begins in reversed([*_BEGINS.finditer(log)]):
        run_id, part, end = begins[1] or begins[2], log[begins.start() : end], begins.start()
        told = _COMMAND.search(part)
        is_alike = told and _letters(told[2].partition(" ")[2]) == _letters(" ".join(words))
        if is_alike or run_id in map(_id_of, written) or not (told or any(written)):
            lines = part.splitlines()
            return run_id, "\n".join(lines[:_FIRST_LINES] + lines[_FIRST_LINES:][-_LAST_LINES:])
    return None, ""


def _letters(line: str) -> list[str]:
    """Words without what a log may quote or escape."""
    return re.findall(r"\w+", line)


def _slim(artifact: dict[str, Any]) -> dict[str, Any]:
    """Without SQL, macros and documentation, which are most of it."""

    def kept(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        return {
            key: node[key] if key == "owner" else kept(node[key]) for key in _READ if key in node
        }

    if "results" in artifact:
        results = [result | {"compiled_code": None} for result in artifact["results"]]
        return artifact | {"results": results}
    sections = {name: artifact.get(name) or {} for name in _SECTIONS}
    slim = {
        name: {key: kept(node) for key, node in nodes.items()} for name, nodes in sections.items()
    }
    return {"metadata": artifact["metadata"], **slim}
