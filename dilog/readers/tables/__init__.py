"""Formats that are tables. docs/input.md states how any of them is framed and spelled."""

from dilog.readers.tables import (
    adf_audit,
    adf_log_analytics,
    adf_monitor,
    odi_load_plans,
    odi_sessions,
    run_table,
)
from dilog.readers.tables.table import TableFormat

# A table is of the first format that recognises it, so the general one comes last.
TABLE_FORMATS: tuple[TableFormat, ...] = (
    adf_audit.LOG,
    adf_audit.PARAMETERS,
    adf_log_analytics.FORMAT,
    adf_monitor.FABRIC,
    adf_monitor.POWERSHELL,
    adf_monitor.STUDIO,
    odi_load_plans.FORMAT,
    odi_sessions.FORMAT,
    run_table.FORMAT,
)
