"""Results as files, for the CLI and the dashboard's downloads alike."""

import io
import json

import polars as pl

_ISO = "%Y-%m-%dT%H:%M:%S%.6f%:z"
# A spreadsheet runs a cell that starts like this as a formula. A negative number is harmless.
_FORMULA, _NUMBER = r"^(?:\s*[=+@-]|[\t\r])", r"^-\d+(?:\.\d+)?$"


def exported(frame: pl.DataFrame, kind: str) -> bytes:
    """The whole frame as `csv`, `json` (one array of objects, ISO times) or `parquet`."""
    buffer = io.BytesIO()
    maps = (pl.col(name) for name, dtype in frame.schema.items() if dtype == pl.Map)
    frame = frame.with_columns(
        pl.when(each.map.entries().list.len() > 0).then(each) for each in maps
    )
    if kind == "parquet":
        frame.write_parquet(buffer)
    elif kind == "json":
        frame.with_columns(pl.col(pl.Datetime).dt.to_string(_ISO)).write_json(buffer)
        buffer.write(b"\n")
    else:
        _for_spreadsheets(frame).write_csv(buffer, datetime_format=_ISO)
    return buffer.getvalue()


def _for_spreadsheets(frame: pl.DataFrame) -> pl.DataFrame:
    def as_json(name: str) -> pl.Expr:
        wrapped = pl.struct(name).struct.json_encode()
        bare = wrapped.str.strip_prefix(f"{{{json.dumps(name)}:").str.strip_suffix("}")
        return pl.when(pl.col(name).is_not_null()).then(bare).alias(name)

    text = pl.col(pl.String)
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    flat = frame.with_columns(
        as_json(name) for name, dtype in frame.schema.items() if dtype.is_nested()
    )
    return flat.with_columns(pl.when(is_formula).then(text.str.replace("^", "'")).otherwise(text))
