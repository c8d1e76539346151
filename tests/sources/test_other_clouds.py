"""Azure against Azurite, and Google against an emulator."""

import base64
import os
import shutil
import subprocess
import sys
from datetime import timedelta

import pytest

import dilog
from tests.records import adf_pipeline, at, json_lines
from tests.support import assert_same_history, cli, free_port, missing, wait_for_port

KEY = base64.b64encode(b"not a real key").decode()


@pytest.fixture(scope="module")
def azurite(tmp_path_factory):
    program = shutil.which("azurite-blob") or missing("Azurite (npm install azurite)")
    port = free_port()
    flags = [
        "--blobHost",
        "127.0.0.1",
        "--blobPort",
        str(port),
        "--silent",
        "--inMemoryPersistence",
    ]
    with subprocess.Popen(
        [program, *flags, "--disableTelemetry", "--skipApiVersionCheck"],
        env=os.environ | {"AZURITE_ACCOUNTS": f"test:{KEY}"},
        cwd=tmp_path_factory.mktemp("azurite"),
        stdout=subprocess.DEVNULL,
    ) as server:
        try:
            wait_for_port(port)
            yield f"DefaultEndpointsProtocol=http;AccountName=test;AccountKey={KEY};BlobEndpoint=http://127.0.0.1:{port}/test;"
        finally:
            server.kill()


def test_azure_blobs_load_grow_and_are_pruned_by_date(azurite, monkeypatch):
    from azure.storage.blob import ContainerClient

    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", azurite)
    container = ContainerClient.from_connection_string(azurite, "insights-logs-pipelineruns")
    container.create_container()
    url, lines = "az://insights-logs-pipelineruns", []
    for day in (-400, -40, 0):
        time = at(0) + timedelta(days=day)
        blob = container.get_blob_client(
            f"resourceId=/FACTORIES/F/y={time:%Y/m=%m/d=%d/h=%H}/m=00/PT1H.json"
        )
        blob.create_append_blob()
        lines.append(json_lines([adf_pipeline(day, day * 86400 + 60)]))
        blob.append_block(lines[-1])
    assert dilog.scan(url, since=at(0)).files().height == 1
    store = dilog.Store()
    assert store.load(url).files["new"] == 3
    lines.append(json_lines([adf_pipeline("appended", 90)]))
    blob.append_block(lines[-1])
    assert +store.load().files == {"changed": 1}
    assert_same_history(store.history(), dilog.scan(dilog.Upload("all", b"".join(lines))))
    assert dilog.scan(f"{url}/{blob.blob_name}").runs().height == 2
    assert KEY not in (store.path / "manifest.json").read_text()


@pytest.mark.parametrize(
    ("url", "key", "words"),
    [("az://nowhere", KEY, "no such bucket"), ("az://nowhere/x", "d3Jvbmc=", "AZURE_STORAGE")],
)
def test_a_wrong_container_or_key_gives_one_line(azurite, monkeypatch, url, key, words):
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", azurite.replace(KEY, key))
    result = cli("runs", url)
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert words in result.stderr


@pytest.mark.parametrize(
    ("url", "module", "extra"),
    [("az://c", "adlfs", "azure"), ("gs://b", "gcsfs", "gcs"), ("oci://b@n", "ocifs", "oci")],
)
def test_a_missing_extra_gives_its_install_command(monkeypatch, url, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    result = cli("runs", url)
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert f'pip install -e ".[{extra}]"' in result.stderr


def test_google_objects_load_change_and_are_pruned_by_date():
    import gcsfs
    from gcp_storage_emulator.server import create_server

    port = free_port()
    server = create_server("127.0.0.1", port, in_memory=True, default_bucket="logs")
    server.start()
    try:
        options = {"token": "anon", "endpoint_url": f"http://127.0.0.1:{port}"}
        settings = dilog.Settings({"sources": [{"path": "gs://logs/adf", "dated_folders": True}]})
        bucket, store = gcsfs.GCSFileSystem(**options), dilog.Store(settings=settings)
        for day in ("2025-01-01", "2026-03-02"):
            bucket.pipe_file(f"logs/adf/{day}/a.json", json_lines([adf_pipeline(day, 60)]))
        recent = dilog.scan(
            "gs://logs/adf", since=at(0), settings=settings, storage_options=options
        )
        assert recent.files()["file"].to_list() == ["gs://logs/adf/2026-03-02/a.json"]
        assert store.load("gs://logs/adf", storage_options=options).files["new"] == 2
        bucket.pipe_file("logs/adf/2026-03-02/a.json", json_lines([adf_pipeline("other", 60)] * 2))
        assert +store.load(storage_options=options).files == {"changed": 1}
        assert store.history().runs().height == 3
    finally:
        server.stop()
