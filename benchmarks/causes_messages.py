"""Error messages with a known cause, generated in the style of each tool. Model-labelled.

A kind is one fault. Its messages differ in names, numbers and in the layers wrapped round them.
"""

# ruff: noqa: SIM905
import random
import re
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

NOUNS = """
    orders customers invoices payments products shipments accounts ledger inventory returns
    employees suppliers stores campaigns budget forecast claims policies tickets contracts
""".split()
FIELDS = "amount price email status quantity country currency phone region discount title".split()
HOSTS = "atlas hermes zeus oradb sqlprod warehouse gateway sftp crm erp".split()
PEOPLE = "alice bob carol dmitri erin farid grace hiro etl loader reporting".split()
CLASSES = "Executor TaskRunner Session Statement Connector Writer Reader Pool Driver".split()


@dataclass(frozen=True)
class Kind:
    """`text` has `<slots>`; `style` names the layers that a tool may wrap round it."""

    style: str
    code: str | None
    text: str


def _slots(r: random.Random) -> dict[str, Callable[[], object]]:
    pick, number = r.choice, r.randint

    def table() -> str:
        noun = pick(NOUNS)
        return pick(
            [noun, f"stg_{noun}", f"dim_{noun}", f"{noun}_{number(1, 30)}", f"Fact{noun.title()}"]
        )

    def column() -> str:
        field = pick(FIELDS)
        return pick([field, f"{pick(NOUNS)}_{field}", field.title(), f"{field}{number(1, 4)}"])

    def host() -> str:
        name = pick(HOSTS)
        return pick(
            [name, f"{name}{number(1, 20):02}", f"{name}-{pick(['eu', 'us'])}.corp.example.com"]
        )

    def day() -> str:
        return f"2026-{number(1, 12):02}-{number(1, 28):02}"

    def clock() -> str:
        return f"{number(0, 23):02}:{number(0, 59):02}:{number(0, 59):02}"

    def file() -> str:
        return pick([table(), f"{table()}_{day()}"]) + pick(
            [".csv", ".parquet", ".json", ".csv.gz"]
        )

    def weekday() -> str:
        month = pick(["Jan", "Mar", "Jun", "Nov"])
        return f"{pick(['Mon', 'Tue', 'Fri', 'Sun'])} {month} {number(1, 28):02} {clock()} UTC 2026"

    def stack() -> str:
        return "".join(
            f"\n\tat {pick(['oracle.odi', 'org.apache.spark', 'com.acme'])}.{name}"
            f".run({name}.java:{number(9, 900)})"
            for name in r.choices(CLASSES, k=number(1, 8))
        )

    return {
        "table": table,
        "TABLE": lambda: table().upper(),
        "schema": lambda: pick(["dbo", "stage", "sales", "raw", "finance"]),
        "SCHEMA": lambda: pick(["DW", "STAGE", "SALES", "ODS"]),
        "column": column,
        "COLUMN": lambda: column().upper(),
        "host": host,
        "ip": lambda: f"10.{number(0, 255)}.{number(0, 255)}.{number(1, 254)}",
        "port": lambda: pick([22, 443, 1433, 1521, 5432, number(1024, 65000)]),
        "user": lambda: pick([pick(PEOPLE), f"svc_{pick(NOUNS)}", f"{pick(PEOPLE)}@example.com"]),
        "n": lambda: number(1, 10 ** number(1, 6)),
        "small": lambda: number(2, 60),
        "float": lambda: round(r.uniform(1, 900), number(1, 3)),
        "size": lambda: f"{round(r.uniform(1, 900), 1)} {pick(['KB', 'MB', 'GB', 'MiB', 'GiB'])}",
        "span": lambda: f"{number(2, 900)} {pick(['seconds', 'minutes', 'milliseconds'])}",
        "uuid": lambda: uuid.UUID(int=r.getrandbits(128)),
        "hex": lambda: f"{r.getrandbits(64):016x}",
        "token": lambda: "".join(r.choices("ABCDEFGHJKLMNPQRSTUVWXYZ0123456789", k=16)),
        "day": day,
        "time": lambda: pick([f"{day()}T{clock()}.{number(0, 999):03}Z", f"{day()} {clock()}"]),
        "weekday": weekday,
        "file": file,
        "path": lambda: (
            pick([f"/data/{pick(NOUNS)}/", f"landing/{day()}/", f"D:\\feeds\\{pick(NOUNS)}\\"])
            + file()
        ),
        "url": lambda: (
            f"https://{pick(HOSTS)}.example.com/v{number(1, 3)}/{pick(NOUNS)}"
            + pick(["", f"?page={number(1, 90)}"])
        ),
        "bucket": lambda: pick([pick(NOUNS), f"acme-{pick(NOUNS)}-{pick(['dev', 'prod'])}"]),
        "value": lambda: pick(
            [
                "N/A",
                "twelve",
                "O'Brien",
                "+44 20 7946 0958",
                "",
                "New York, NY",
                str(number(1, 9999)),
                day(),
            ]
        ),
        "step": lambda: pick(["Copy {}", "Load_{}", "ForEach {} table", "Stage {} to lake"]).format(
            pick(NOUNS)
        ),
        "job": lambda: pick(["LOAD_{}", "PKG_{}_DAILY", "{}"]).format(pick(NOUNS).upper()),
        "columns": lambda: ", ".join(column() for _ in range(number(1, 5))),
        "sql": lambda: pick(
            [
                "select {1} from {0}",
                "insert into {0} ({1}) select * from staging",
                "update {0} set {1} = null where 1 = 1",
            ]
        ).format(table(), column()),
        "stack": stack,
    }


def _wrapped(style: str, text: str, r: random.Random) -> str:
    def maybe(layer: str, chance: float = 0.4) -> str:
        return layer if r.random() < chance else ""

    target = "Operation on target <step> failed: "
    adf = maybe(target) + maybe(
        "Activity failed because an inner activity failed; Inner activity name: <step>, Error: "
        + maybe(target),
        0.2,
    )
    if style == "copy":
        code, message = text.split("|", 1)
        side = maybe(f"Failure happened on '{r.choice(['Source', 'Sink'])}' side. ", 0.6)
        return (
            f"{adf}{side}ErrorCode={code},'Type=Microsoft.DataTransfer.Common.Shared."
            f"HybridDeliveryException,Message={message},"
            "Source=Microsoft.DataTransfer.ClientLibrary,'"
        )
    odi = (
        maybe("ODI-1217: Session <job> (<n>) fails with return code <n>.\n")
        + maybe("ODI-1226: Step <step> fails after <small> attempt(s).\n")
        + "ODI-1228: Task <step> (Procedure) fails on the target connection <SCHEMA>.\nCaused By: "
    )
    spark = maybe(
        "Job aborted due to stage failure: Task <small> in stage <small>.0 failed 4 times, most "
        "recent failure: Lost task <small>.3 in stage <small>.0 (TID <n>) "
        "(<ip> executor <small>): ",
        0.7,
    )
    line = "<table> (models/<schema>/<table>.sql)\n  "
    python = (
        "Traceback (most recent call last):"
        + r.randint(1, 4) * '\n  File "/opt/<table>.py", line <n>, in <table>\n    run(<column>)'
    )
    return {
        "plain": text,
        "adf": adf + text,
        "odi": odi + text + maybe("<stack>", 0.8),
        "oci": "com.oracle.dicom.DicomException: DICOM_CONNECTIVITY_0088 - "
        "Unable to run the statement. Cause: "
        + text
        + r.randint(0, 3) * '\nORA-06512: at "<SCHEMA>.<job>", line <n>'
        + maybe("\nSQL: <sql>"),
        "spark": spark + text + maybe("<stack>", 0.8),
        "dbt": f"Database Error in {r.choice(['model', 'model', 'snapshot'])} {line}{text}"
        + maybe("\n  compiled code at target/run/shop/models/<table>.sql", 0.7),
        "jinja": f"Compilation Error in model {line}{text}",
        "python": maybe(python + "\n", 0.7) + text,
    }[style]


def generate(kinds: list[Kind], each: int = 60, seed: int = 0) -> pl.DataFrame:
    """`label`, `error_code` and `error_message`, shuffled; about `each` messages of a kind."""
    r = random.Random(seed)
    slots = _slots(r)
    rows = [
        (
            label,
            kind.code,
            re.sub(
                r"<(\w+)>",
                lambda m: str(slots[m[1]]()) if m[1] in slots else m[0],
                _wrapped(kind.style, kind.text, r),
            ),
        )
        for label, kind in enumerate(kinds)
        for _ in range(r.randint(max(each // 6, 1), each * 11 // 6))
    ]
    r.shuffle(rows)
    schema = {"label": pl.Int64, "error_code": pl.String, "error_message": pl.String}
    return pl.DataFrame(rows, schema, orient="row")


def kinds_of(name: str) -> list[Kind]:
    """The kinds in benchmarks/causes_<name>.txt: style, code and text, separated by ` :: `."""
    lines = Path(__file__).with_name(f"causes_{name}.txt").read_text(encoding="utf-8").splitlines()
    rows = (line.split(" :: ") for line in lines if line and not line.startswith("#"))
    return [
        Kind(style, code.strip("-") or None, text.replace("\\n", "\n"))
        for style, code, text in rows
    ]
