"""One module per format. Each recognises its records and turns them into observations."""

from dilog.readers import (
    adf_diagnostics,
    adf_rest,
    dbt,
    fabric_jobs,
    monitoring_engine,
    oci_logs,
    oci_task_events,
    oci_task_runs,
    openlineage,
    schedules,
)
from dilog.readers.format import Format

FORMATS: tuple[Format, ...] = (
    oci_logs.FORMAT,
    adf_diagnostics.FORMAT,
    adf_rest.FORMAT,
    oci_task_events.FORMAT,
    openlineage.FORMAT,
    dbt.FORMAT,
    monitoring_engine.FORMAT,
    oci_task_runs.FORMAT,
    fabric_jobs.FORMAT,
    schedules.FORMAT,
)


def format_of(record: object) -> Format | None:
    """The format that a parsed JSON value is a record of."""
    if isinstance(record, dict):
        for known in FORMATS:
            if known.recognises(record):
                return known
    return None
