import html
import json
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dilog
from dilog.cli.terminal import warn
from dilog.model.schema import LINES, OBSERVATIONS, TEXT_MAP
from dilog.model.secrets import all_without_secrets, masked, masked_text, without_secrets
from tests.support import cli


def cases(*names):
    folder = Path(__file__).parents[1] / "cases"
    texts = ((folder / f"{name}.txt").read_text(encoding="utf-8") for name in names)
    return pl.Series([line for text in texts for line in text.splitlines()])


SECRETS = cases("secrets", "more_secrets")  # each has S3K in it
EXPLICIT = ["password=S3K", "x?sig=S3K", "a://u:S3K@h", "ghp_S3KabcdefghijklmnopqrstuvwxyzABCDEFG"]


def leaks(texts):
    return [text for text in texts if "S3K" in text]


@pytest.mark.parametrize("around", ["{}", "Step 2 failed: {} (exit 1)", "Traceback:\n  {}\nError"])
def test_every_known_form_is_masked_once_and_for_all(around):
    once = masked(pl.Series([around.format(text) for text in SECRETS]))
    assert leaks(once) == []
    assert masked(once).to_list() == once.to_list()


@pytest.mark.parametrize("escaped", [repr, json.dumps, html.escape])
def test_secrets_are_masked_in_escaped_text(escaped):
    texts = [escaped(text) for text in cases("secrets") if "&S3K" not in text]
    assert leaks(masked(pl.Series(texts))) == []


@pytest.mark.parametrize(
    "text",
    [
        "fs.azure.account.oauth2.client.secret.lake.dfs.core.windows.net ***",
        "spark.hadoop.javax.jdo.option.ConnectionPassword ***",
        "Login failed for user etl with password ***",
        "sqlplus -s etl/***@ORCL @load.sql",
        "expdp system/*** directory=DP",
    ],
)
@pytest.mark.parametrize("password", ["zebrafish", "Zeb@fish#24"])
def test_a_password_of_letters_or_with_an_at_sign_is_masked_whole(text, password):
    assert masked_text(text.replace("***", password)) == text


def test_a_remark_on_the_terminal_is_masked(capsys):
    warn("Could not reach postgresql://etl:S3K@db/dw")
    assert capsys.readouterr().err == "Could not reach postgresql://etl:***@db/dw\n"


def test_ordinary_errors_keep_every_word():
    errors = cases("ordinary_errors")
    assert masked(errors).to_list() == errors.to_list()


@pytest.mark.parametrize("schema", [OBSERVATIONS, LINES, {"a_new_column": pl.String}])
def test_every_column_of_text_is_masked(schema):
    frame = pl.DataFrame({name: EXPLICIT for name, dtype in schema.items() if dtype == pl.String})
    once = without_secrets(frame)
    assert leaks(once.write_csv().splitlines()) == []
    assert without_secrets(once).equals(once)


def test_nested_text_is_masked_and_the_rest_is_kept():
    rows = [{"files": [{"reason": "pwd=S3K", "line": 1}, None], "api_key": "S3K"}, {}]
    assert without_secrets(pl.DataFrame(rows)).to_dicts() == [
        {"files": [{"reason": "pwd=***", "line": 1}, None], "api_key": "***"},
        {"files": None, "api_key": None},
    ]


@pytest.mark.parametrize("harmless", [["ok"], ["a", "b", None], [str(n) for n in range(3000)]])
def test_one_secret_is_found_in_a_long_column_and_frames_keep_their_own_rules(
    monkeypatch, harmless
):
    monkeypatch.setattr("dilog.model.threads.WORTH_THREADS", 0)
    monkeypatch.setattr("dilog.model.secrets.frames.WORTH_THREADS", 700)
    texts = (harmless * 3000)[:3000]
    command = "mysql -pS3K"
    notes, names, none = all_without_secrets(
        [
            pl.DataFrame({"note": [*texts, command, *texts]}),
            pl.DataFrame({"name": [command]}),
            pl.Series("parameters", [{}], TEXT_MAP).to_frame(),
        ]
    )
    assert notes["note"].to_list() == [*texts, "mysql -p***", *texts]
    assert (names.item(), none["parameters"].to_list()) == (command, [{}])


def test_an_expression_is_masked_lazily():
    frame = pl.LazyFrame({"a": ["pwd=x", None]}).select(masked(pl.col("a")))
    assert frame.collect()["a"].to_list() == ["pwd=***", None]


def test_a_parameters_name_decides():
    secret = ["sasKey", "servicePrincipalKey", "api_key_salesforce", "DBPASS", "x-auth-token"]
    plain = ["secretName", "is_secret", "partition_key", "SYS.TASK_RUN_KEY", "tokens_used"]
    given = pl.Series("parameters", [dict.fromkeys(secret + plain, "x")], TEXT_MAP)
    kept = without_secrets(given.to_frame())["parameters"].to_list()[0]
    assert kept == dict.fromkeys(secret, "***") | dict.fromkeys(plain, "x")


def test_a_name_that_only_sounds_like_a_secret_is_kept():
    names = pl.DataFrame({"name": ["Get secret: abc1", "scott/tiger@db", "rotate --token daily"]})
    assert without_secrets(names).equals(names)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.text("ab1/;& ='\"", max_size=5), unique=True, max_size=8))
def test_masking_never_merges_ids(endings):
    ids = pl.DataFrame({"run_id": [f"token={ending}" for ending in endings]}, {"run_id": pl.String})
    once = without_secrets(ids)
    assert once["run_id"].n_unique() == len(endings)
    assert without_secrets(once).equals(once)


def test_no_front_shows_or_stores_a_secret_of_any_column_or_file_name(tmp_path):
    logs, store = tmp_path / "logs", tmp_path / "store"
    logs.mkdir()
    rows = {
        "job": ["load password=S3Ka", "load password=S3Kb"],
        "status": ["failed", "succeeded"],
        "started_at": ["2026-03-01 02:00:00"] * 2,
        **dict.fromkeys(("note", "trigger", "run_name", "error_code"), ["password=S3K"] * 2),
        "error_message": ["mysql -pS3K", None],
        "DBPASS": ["S3K"] * 2,
    }
    pl.DataFrame(rows).write_csv(logs / "runs token=S3K.csv")
    (logs / "broken token=S3K.json").write_text('{"password": "S3K", ')
    shown = [cli("load", logs, "--store", store)]
    for command in ("runs", "problems", "check"):
        shown += [cli(command, "--store", store), cli(command, logs)]
    assert leaks(result.output for result in shown) == []
    assert leaks(pl.read_parquet(part).write_json() for part in store.rglob("*.parquet")) == []
    assert sorted(dilog.Store(store).history().runs()["status"]) == ["failed", "succeeded"]
    assert "Unchanged: 2 files" in cli("load", logs, "--store", store).output


def test_a_path_or_upload_is_stored_without_its_secret_and_can_be_refreshed(tmp_path):
    rows = "job,status,started_at\n{},failed,2026-03-01 02:00:00\n"
    path, store = tmp_path / "pwd=S3K.csv", dilog.Store(tmp_path / "store")
    path.write_text(rows.format("a"))
    store.load(path, dilog.Upload("up pwd=S3K.csv", rows.format("b").encode()))
    stored = [pl.read_parquet(part).write_json() for part in store.path.rglob("*.parquet")]
    assert leaks([*stored, (store.path / "manifest.json").read_text()]) == []
    path.write_text(rows.format("a") + "c,failed,2026-03-02 02:00:00\n")
    store.load()
    assert sorted(store.history().runs()["job"]) == ["a", "b", "c"]


def test_the_files_of_a_database_source_keep_its_name():
    source = "postgresql://h/d?query=SELECT * FROM a, b WHERE a.token = b.token&password=***"
    files = pl.DataFrame({"file": [f"{source}#1", f"{source}#2"]})
    assert without_secrets(files).equals(files)


@pytest.mark.parametrize(
    "arguments",
    [
        ["pwd=S3K"],
        ["runs", "pwd=S3K"],
        ["runs", "--limit=pwd=S3K"],
    ],
)
def test_an_error_does_not_repeat_a_secret(arguments):
    result = cli(*arguments)
    assert result.exit_code == 2
    assert "pwd=***" in result.output
    assert "S3K" not in result.output


@pytest.mark.parametrize(
    "text",
    [
        "Server=db;User ID=etl;Password=hunter2;Encrypt=true",
        "Driver={ODBC};PWD={hun;ter2};",
        "password = 'hunter2 and more'",
        '{"client_secret": "hunter2", "user": "etl"}',
        r'{"body":"{\"accessToken\":\"hunter2\"}"}',
        "{'api_key': 'hunter2'}",
        "postgresql://etl:hunter2@db/logs",
        "postgresql://etl:p@ss:hunter2@db/logs",
        "jdbc:oracle:thin:etl/hunter2@db:1521/x",
        "https://a.blob.core.windows.net/c?sv=2024&sig=hunter2%3D&se=1",
        "https://b.s3.amazonaws.com/k?X-Amz-Signature=hunter2&X-Amz-Expires=5",
        "https://os.example/p/hunter2hunter2hunter2-_x/n/ns/b/logs/o/",
        "https://f.azurewebsites.net/api/run?code=hunter2",
        "AccountName=a;AccountKey=hunter2==;",
        "Authorization: Bearer hunter2hunter2",
        "Authorization: Basic hunter2hunter2",
        "EXECUTE on TaskRun a/b - Parameter Name= DB_PASSWORD_PROD ; Value= my hunter2",
        "EXECUTE on TaskRun a - Parameter Name= dbPass ; Value= my hunter2",
        "Server=x;Password=Xy&9 hunter2;Encrypt=true",
        r'{"password":"ab\"hunter2"}',
        '{"type":"SecureString","value":"hunter2"}',
        '{"value": "hunter2", "type": "SecureString"}',
        '{"name":"password","value":"hunter2"}',
        "<password>hunter2</password>",
        "sqlplus -s scott/hunter2@db",
        "postgresql://etl:a/hunter2@db/logs",
        "Authorization: Token hunter2hunter2",
        "EXECUTE on TaskRun a - Parameter Name= P_API_KEY ; Value= hunter2",
        "create user etl identified by hunter2",
        "run.sh --password hunter2 --fast",
        "password: hunter2",
        "-----BEGIN RSA PRIVATE KEY-----\nhunter2\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_a_secret_is_masked_and_masking_again_changes_nothing(text):
    masked = masked_text(text)
    assert "ter2" not in masked
    assert "***" in masked
    assert masked_text(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "ORA-01017: invalid username/password; logon denied",
        "Unexpected token: FROM",
        "Task Key: 0fcf0e57-b960-8c13-a26b-f2df5c9212ad Task Name: load",
        "Parameter Name= SYS.TASK_RUN_KEY ; Value= 0fcf0e57-b960-8c13-a26b-f2df5c9212ad",
        "ErrorCode=SqlFailed,'Type=x', mail etl@example.com",
        "abfss://logs@account.dfs.core.windows.net/a",
        "bypass=true tokens_used=5 secretary=Ann",
        "https://host:8443/mail/etl@example.com",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert masked_text(text) == text


def test_only_the_secret_goes():
    assert (
        masked_text("Server=db;Password=x1;Encrypt=true") == "Server=db;Password=***;Encrypt=true"
    )


def test_the_rest_of_an_error_survives():
    assert masked_text("Failed at token = FROM in line 3: ORA-00936").endswith("line 3: ORA-00936")


def test_a_map_loses_values_under_secret_names_and_secrets_inside_values():
    maps = [{"dbPassword": "x", "url": "a://u:p@h", "table": "t", "token": None}, None, {}]
    assert without_secrets(pl.Series("a", maps, TEXT_MAP).to_frame())["a"].to_list() == [
        {"dbPassword": "***", "url": "a://u:***@h", "table": "t", "token": None},
        None,
        {},
    ]
