"""Sample pipelines of Azure Data Factory, logged to a storage account."""

from dilog.demo.adf_blobs import write
from dilog.demo.estate import OUTAGE_DAYS_AGO, Job, Schedule, Step, Story, StoryKind, Workspace

__all__ = ["JOBS", "SETTINGS", "SYSTEM", "write"]

SYSTEM = "adf"
PROD = Workspace("adf-sample-prod", "adf-sample-prod", "prod")
DEV = Workspace("adf-sample-dev", "adf-sample-dev", "dev")
SETTINGS = """\
[[expect]]
job = "pl_*"
owner = "data-platform"

[[expect]]
job = "pl_master_nightly"
deadline = "06:00"
target = "99%"
"""

_AZURE_RUNTIME = "AutoResolveIntegrationRuntime (UK South)"
_TABLES = {
    "customers": 310_000,
    "addresses": 420_000,
    "contacts": 188_000,
    "products": 54_000,
    "categories": 900,
    "price_lists": 76_000,
    "promotions": 4_100,
    "stores": 640,
    "employees": 12_500,
    "suppliers": 3_200,
    "purchase_orders": 97_000,
    "shipments": 143_000,
    "carriers": 85,
    "invoices": 265_000,
    "payments": 251_000,
    "refunds": 9_800,
    "tax_rates": 410,
    "warehouses": 36,
}


def _copy(name: str, source: str, target: str, rows: int, work_s: float) -> Step:
    return Step(
        name,
        "copy",
        overhead_s=14,
        work_s=work_s,
        rows=rows,
        row_bytes=140,
        is_steady=rows < 5000,
        source=source,
        target=target,
        runtime=_AZURE_RUNTIME,
        parallelism=8 if rows > 1_000_000 else 1,
    )


def _flow(name: str, source: str, target: str, rows: int, work_s: float) -> Step:
    return Step(name, "data flow", 170, work_s, rows, source=source, target=target)


def _pipeline(name: str, *steps: Step) -> Step:
    return Step(name, "pipeline", steps=steps)


def _call(name: str, pipeline: Step) -> Step:
    return Step(name, "call", overhead_s=1, steps=(pipeline,))


def _copy_fails(
    kind: StoryKind, days_ago: int, step: str, fault: tuple[str, str, str], item: str | None = None
) -> Story:
    side, code, text = fault
    error = (
        f"Failure happened on '{side}' side. ErrorCode={code},'Type=Microsoft.DataTransfer.Common."
        f"Shared.HybridDeliveryException,Message={text},"
        "Source=Microsoft.DataTransfer.ClientLibrary,'"
    )
    return Story(kind, days_ago, step, item, error, "2200")


_NO_LISTENER = (
    "Sink",
    "UserErrorFailedToConnectOdbcSource",
    "ERROR [08001] ORA-12541: Cannot connect. No listener at host dw.example.com port 1522. "
    "(CONNECTION_ID=$id)",
)
_THROTTLED = (
    "Source",
    "RestCallFailedWithClientError",
    "Rest call failed with client error, status code 429 TooManyRequests. "
    "Request URL: https://crm.example.com/v2/accounts?page=$n. Request id: $id",
)
_BAD_VALUE = (
    "Sink",
    "TypeConversionFailure",
    "Exception occurred when converting value 'n/a' for column name 'amount' from type 'String' "
    "to type 'Decimal' in row $n.",
)
_TOKEN_EXPIRED = (
    '{"error":{"code":"TokenExpired","message":"The access token has expired","requestId":"$id"}}'
)

_STAGING = _pipeline(
    "pl_stage_tables",
    Step("list_tables", "lookup", overhead_s=7),
    Step(
        "for_each_table",
        "loop",
        lanes=4,
        steps=tuple(
            _copy("copy_table", f"erp.{table}", f"stage.{table}", rows, rows / 5000)
            for table, rows in _TABLES.items()
        ),
    ),
)
_MASTER = _pipeline(
    "pl_master_nightly",
    _call(
        "run_dimensions",
        _pipeline(
            "pl_build_dimensions",
            _copy("copy_products", "stage.products", "dw.dim_product", 54_000, 25),
            _flow("merge_customers", "stage.customers", "dw.dim_customer", 310_000, 120),
        ),
    ),
    _call(
        "run_marts",
        _pipeline(
            "pl_build_marts", _flow("build_revenue", "stage.invoices", "mart.revenue", 265_000, 150)
        ),
    ),
    Step("if_marts_changed", "branch", steps=(Step("refresh_aggregates", "SQL", 65),)),
)
_ORDERS = _pipeline(
    "pl_load_orders",
    _copy("copy_order_headers", "shop.orders", "dw.orders", 380_000, 55),
    _copy("copy_order_lines", "shop.order_lines", "dw.order_lines", 2_600_000, 210),
    Step("update_watermark", "SQL", overhead_s=6),
)
_ACCOUNTS = _pipeline(
    "pl_crm_accounts",
    _copy("copy_accounts", "crm.accounts", "stage.accounts", 64_000, 150),
    _flow("match_accounts", "stage.accounts", "dw.dim_account", 64_000, 160),
)
_PRICES = _pipeline(
    "pl_supplier_prices",
    _copy("copy_prices", "sftp/prices.csv", "stage.supplier_prices", 48_000, 20),
    Step("apply_prices", "SQL", overhead_s=40),
)
_REPORTS = _pipeline(
    "pl_publish_reports",
    _copy("export_revenue", "mart.revenue", "reports/revenue.parquet", 265_000, 45),
    Step("refresh_dashboard", "web", overhead_s=9),
    Step("write_audit_row", "SQL", overhead_s=5),
)
_MOVED = {"work_s": 520, "runtime": "ir-selfhosted-01", "parallelism": 2}
_COPY_PRODUCTS = "run_dimensions/pl_build_dimensions/copy_products"

JOBS = (
    Job(
        PROD,
        _STAGING,
        Schedule((1,), 0),
        (
            Story("missing_item", 0, "copy_table", "stage.shipments"),
            _copy_fails("mishap", 29, "copy_table", _BAD_VALUE, "stage.payments"),
            _copy_fails("mishap", 55, "copy_table", _BAD_VALUE, "stage.refunds"),
        ),
    ),
    Job(
        PROD,
        _ACCOUNTS,
        Schedule((1,), 20),
        (_copy_fails("flaky", 60, "copy_accounts", _THROTTLED),),
    ),
    Job(
        PROD,
        _PRICES,
        Schedule((1,), 40),
        (Story("empty_load", 0, "copy_prices", "stage.supplier_prices"),),
    ),
    Job(
        PROD,
        _MASTER,
        Schedule((2,), 0),
        (_copy_fails("outage", OUTAGE_DAYS_AGO, _COPY_PRODUCTS, _NO_LISTENER, "dw.dim_product"),),
    ),
    Job(
        PROD,
        _ORDERS,
        Schedule((2,), 10),
        (
            Story("slower", 19, "copy_order_lines", "dw.order_lines", changes=_MOVED),
            _copy_fails("outage", OUTAGE_DAYS_AGO, "copy_order_headers", _NO_LISTENER, "dw.orders"),
        ),
    ),
    Job(
        PROD,
        _REPORTS,
        Schedule((2,), 45),
        (Story("hidden_failure", 0, "refresh_dashboard", None, _TOKEN_EXPIRED, "2108"),),
    ),
    Job(DEV, _ORDERS, Schedule((9,), 30, weekdays_only=True), volume=0.05),
)
