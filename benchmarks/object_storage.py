"""5,000 small objects from an S3 server on loopback that answers 30 ms late.

moto needs more processor time for a request than dilog does, so this is a bare server.
"""

import asyncio
import multiprocessing
import os
import time
from xml.sax.saxutils import escape

import s3fs
from aiohttp import web

from benchmarks.harness import DILOG, print_table, scratch, time_process
from benchmarks.inputs import oci_logs
from tests.support import free_port, wait_for_port

OBJECTS, SAMPLE, DELAY_S = 5_000, 500, 0.03


def serve(objects: dict[str, bytes], port: int) -> None:
    keys = sorted(objects)

    async def listing(request):
        await asyncio.sleep(DELAY_S)
        start = int(request.query.get("continuation-token", 0))
        items = "".join(
            f"<Contents><Key>{escape(key)}</Key>"
            f'<Size>{len(objects[key])}</Size><ETag>"1"</ETag></Contents>'
            for key in keys[start : start + 1000]
        )
        token = f"<NextContinuationToken>{start + 1000}</NextContinuationToken>"
        more = f"<IsTruncated>true</IsTruncated>{token}"
        return web.Response(
            text=f"<ListBucketResult>{items}{more * (start + 1000 < len(keys))}</ListBucketResult>"
        )

    async def content(request):
        await asyncio.sleep(DELAY_S)
        return web.Response(body=objects[request.match_info["key"]])

    app = web.Application()
    app.add_routes([web.get("/logs", listing), web.get("/logs/{key:.+}", content)])
    web.run_app(app, host="127.0.0.1", port=port, print=None, access_log=None)


def main() -> None:
    files = sorted(oci_logs(100_000, OBJECTS).rglob("*.log.gz"))
    objects, port = {f"c/{n:05}.log.gz": f.read_bytes() for n, f in enumerate(files)}, free_port()
    os.environ.update(
        AWS_ENDPOINT_URL=f"http://127.0.0.1:{port}",
        AWS_ACCESS_KEY_ID="test",
        AWS_SECRET_ACCESS_KEY="test",
        AWS_EC2_METADATA_DISABLED="true",
    )
    server = multiprocessing.get_context("spawn").Process(
        target=serve, args=(objects, port), daemon=True
    )
    server.start()
    wait_for_port(port)
    bucket, started = s3fs.S3FileSystem(max_concurrency=1), time.perf_counter()
    for key in list(objects)[:SAMPLE]:
        bucket.cat_file(f"logs/{key}")
    serial = (time.perf_counter() - started) * len(objects) / SAMPLE
    ours = time_process(
        [*DILOG, "load", "s3://logs", "--store", scratch("s3")], before=lambda: scratch("s3")
    )
    server.terminate()
    print_table(
        ["`dilog load`", f"Only fetching, one by one (from {SAMPLE})", "Times as fast"],
        [[ours, f"{serial:.0f} s", f"{serial / ours.seconds:.1f}"]],
    )


if __name__ == "__main__":
    main()
