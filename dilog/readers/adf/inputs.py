"""The datasets that an activity's input names. Nothing else of it is kept."""

import polars as pl

from dilog.model.datasets import SQL_NAME, as_datasets, queried
from dilog.model.items import bare
from dilog.model.schema import LINEAGE, TEXT_MAP
from dilog.readers.values import filled, texts

_QUERIES = ("sqlReaderQuery", "oracleReaderQuery", "query")
_PATH = ("container", "fileSystem", "bucketName", "folderPath", "fileName")
_PLACE = pl.Struct(
    {**texts("database", "schema", "table", "tableName"), "location": pl.Struct(texts(*_PATH))}
)
# Fabric has the dataset itself where Data Factory has a reference to it.
_SETTINGS = {"datasetSettings": pl.Struct({"typeProperties": _PLACE})}
_REFERENCE = pl.Struct({**texts("referenceName"), "parameters": TEXT_MAP})
INPUT = pl.Struct(
    {
        "source": pl.Struct({**texts(*_QUERIES), **_SETTINGS}),
        "sink": pl.Struct({**texts("preCopyScript"), **_SETTINGS}),
        "inputs": pl.List(_REFERENCE),
        "outputs": pl.List(_REFERENCE),
    }
)
_EMPTIED = (
    rf"(?i)\b(?:truncate\s+table|delete\s+from|drop\s+table(?:\s+if\s+exists)?)\s+({SQL_NAME})"
)

_each = pl.element()


def datasets(activity_input: pl.Expr, source: pl.Expr, target: pl.Expr) -> pl.Expr:
    """What a copy read and wrote, where its user properties give no `source` or `target`."""
    told = pl.struct(given=activity_input, has_source=source.is_not_null(), target=target)
    return told.map_batches(_named, LINEAGE["datasets"], is_elementwise=True)


def _named(activities: pl.Series) -> pl.Series:
    rows = activities.struct.unnest().unnest("given")
    source, sink = pl.col("source").struct, pl.col("sink").struct
    fields = pl.col("inputs", "outputs"), source.unnest().name.suffix("_read"), sink.unnest()
    if not any(column.count() for column in rows.select(*fields)):  # most inputs name nothing
        return pl.Series(dtype=LINEAGE["datasets"]).clear(rows.height)
    clues = rows.select(
        query=pl.coalesce(source[name] for name in _QUERIES),
        script=sink["preCopyScript"],
        read=_placed(source["datasetSettings"]),
        written=_placed(sink["datasetSettings"]),
        **{side: _referred(side) for side in ("inputs", "outputs")},
    )

    def first_of(*lists: pl.Expr) -> pl.Expr:
        return pl.coalesce(
            pl.when(each.list.drop_nulls().list.len() > 0).then(each) for each in lists
        )

    reads = first_of(queried(pl.col("query")), pl.concat_list("read"), pl.col("inputs"))
    emptied = pl.concat_list(pl.col("script").str.extract(_EMPTIED))
    writes = first_of(pl.concat_list("written"), emptied, pl.col("outputs"))
    found = as_datasets(
        pl.when(~rows["has_source"]).then(reads), pl.when(rows["target"].is_null()).then(writes)
    )
    return clues.select(found).to_series()


def _placed(settings: pl.Expr) -> pl.Expr:
    place = settings.struct["typeProperties"].struct
    table = filled(pl.coalesce(place["table"], place["tableName"]))
    return pl.coalesce(
        pl.when(table.is_not_null()).then(_joined(".", place["database"], place["schema"], table)),
        _joined("/", *(place["location"].struct[part] for part in _PATH)),
    )


def _referred(side: str) -> pl.Expr:
    """A dataset with parameters stands for many tables, so only they can say which."""
    entries = _each.struct["parameters"].map.entries()

    def parameter(pattern: str) -> pl.Expr:
        is_it = bare(_each.struct["key"]).str.contains(f"(?:{pattern})(?:name|path)?$")
        return entries.list.eval(_each.struct["value"].filter(is_it)).list.first()

    table = parameter("table")
    name = pl.coalesce(
        pl.when(table.is_not_null()).then(_joined(".", parameter("schema"), table)),
        _joined("/", *map(parameter, ("container|filesystem", "folder|directory", "file"))),
        pl.when(entries.list.len().fill_null(0) == 0).then(_each.struct["referenceName"]),
    )
    return pl.col(side).list.eval(name)


def _joined(separator: str, *parts: pl.Expr) -> pl.Expr:
    return filled(pl.concat_str(map(filled, parts), separator=separator, ignore_nulls=True))
