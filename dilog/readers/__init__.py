"""One module per format. Each recognises its records and turns them into observations."""

from dilog.readers import adf_diagnostics, oci_logs
from dilog.readers.format import Format

FORMATS: tuple[Format, ...] = (
    oci_logs.FORMAT,
    adf_diagnostics.FORMAT,
)


def format_of(record: object) -> Format | None:
    """The format that a parsed JSON value is a record of."""
    if not isinstance(record, dict):
        return None
    return next((known for known in FORMATS if known.recognises(record)), None)
