"""Sample jobs of OCI Data Integration, logged through Connector Hub."""

from dataclasses import replace

from dilog.demo.estate import OUTAGE_DAYS_AGO, Job, Schedule, Step, Story, Workspace
from dilog.demo.oci_objects import ocid, write

__all__ = ["JOBS", "SETTINGS", "SYSTEM", "write"]

SYSTEM = "oci-di"
PROD = Workspace(ocid("disworkspace", "prod"), "sample-prod", "prod")
DEV = Workspace(ocid("disworkspace", "dev"), "sample-dev", "dev")
SETTINGS = """\
[[expect]]
job = "load-*"
owner = "warehouse"

[[expect]]
job = "load-usage"
deadline = "03:00"
target = "95%"
"""

NO_LISTENER = (
    "java.sql.SQLRecoverableException: ORA-12541: Cannot connect. No listener at host "
    "dw.example.com port 1522. (CONNECTION_ID=$id)"
)
NO_COLUMN = (
    'java.sql.SQLSyntaxErrorException: ORA-00904: "BIN_LOCATION": invalid identifier\n'
    "\tat oracle.jdbc.driver.T4CTTIoer11.processError(T4CTTIoer11.java:629)\n"
    "\tat oracle.jdbc.driver.T4C8Oall.processError(T4C8Oall.java:1150)"
)
NO_SPACE = (
    "java.sql.BatchUpdateException: ORA-01653: unable to extend table DW.FACT_SALES by $n in "
    "tablespace DW_DATA"
)
NO_OBJECT = (
    'Object Storage answered 404: {"code": "ObjectNotFound", "message": "The object '
    '\'clicks/part-$n.parquet\' was not found", "opc-request-id": "$id"}'
)
DEADLOCK = "java.sql.SQLException: ORA-00060: deadlock detected while waiting for resource"

_SALES = Step(
    "load-sales",
    "pipeline",
    overhead_s=12,
    steps=(
        Step("extract-orders", overhead_s=50, work_s=45, rows=240_000),
        Step("extract-returns", overhead_s=48, work_s=12, rows=18_000),
        Step("load-fact-sales", "data flow", 55, 110, 255_000, parameters={"BATCH_SIZE": "10000"}),
        Step("gather-statistics", "SQL", overhead_s=35),
    ),
)
_USAGE_ROWS = {
    "compute": 131_210,
    "storage": 88_904,
    "network": 72_377,
    "database": 51_063,
    "functions": 33_518,
    "streaming": 21_940,
    "analytics": 12_655,
    "support": 6_781,
}
_USAGE = Step(
    "load-usage",
    "pipeline",
    overhead_s=20,
    lanes=8,
    steps=tuple(
        Step(f"load-usage-{service}", "data flow", 85, rows / 1150, rows, is_steady=True)
        for service, rows in _USAGE_ROWS.items()
    ),
)
_INVENTORY = Step(
    "load-inventory",
    "pipeline",
    overhead_s=12,
    steps=(
        Step("extract-stock", "data loader", overhead_s=52, work_s=30, rows=96_000),
        Step("merge-stock-levels", overhead_s=58, work_s=50, rows=96_000),
    ),
)
_CLICKS = Step("load-clickstream", overhead_s=55, work_s=190, rows=1_900_000, row_bytes=210)
_SMALL_BATCHES = {"work_s": 290, "parameters": {"BATCH_SIZE": "500"}}

JOBS = (
    Job(
        PROD,
        _SALES,
        Schedule((2,), 5),
        (
            Story("slower", 33, "load-fact-sales", changes=_SMALL_BATCHES),
            Story("outage", OUTAGE_DAYS_AGO, "load-fact-sales", error=NO_LISTENER),
            *(Story("mishap", ago, "load-fact-sales", error=NO_SPACE) for ago in (47, 48, 71)),
        ),
    ),
    Job(
        PROD,
        _USAGE,
        Schedule((2,), 20),
        (Story("mishap", 26, "load-usage-storage", error=DEADLOCK),),
    ),
    Job(
        PROD,
        _CLICKS,
        Schedule((2,), 15),
        (
            Story("more_data", 60),
            Story("outage", OUTAGE_DAYS_AGO, error=NO_LISTENER),
            *(Story("mishap", ago, error=NO_OBJECT) for ago in (18, 39, 64, 80)),
        ),
    ),
    Job(
        PROD,
        _INVENTORY,
        Schedule((4,), 10),
        (Story("still_failing", 1, "merge-stock-levels", error=NO_COLUMN),),
    ),
    Job(
        PROD,
        Step("load-exchange-rates", "data loader", 48, 3, 170, is_steady=True),
        Schedule((4,), 15),
        (Story("missed", 1),),
    ),
    Job(PROD, Step("close-ledger", "SQL", 140), Schedule((4,), 20, weekdays_only=True)),
    Job(
        PROD,
        Step("sync-price-list", "data loader", 45, 20, 5_200, is_steady=True),
        Schedule(tuple(range(24)), 50, age_days=5),
    ),
    Job(
        DEV,
        replace(_SALES, overhead_s=9),
        Schedule((10,), 10, weekdays_only=True),
        volume=0.05,
    ),
    Job(DEV, _CLICKS, Schedule((10,), 35, weekdays_only=True), volume=0.05),
)
