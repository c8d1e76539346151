"""moto's S3 on loopback, which can record, delay and fail requests."""

import logging
import random
import threading
import time

import boto3
from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug.serving import make_server


class S3Server:
    def __init__(self):
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self.requests, self.fail_share, self.denied, self.delay_s = [], 0.0, set(), 0.0
        self._chance, self._app = random.Random(1), create_backend_app("s3")
        self._server = make_server("127.0.0.1", 0, self._answer, threaded=True)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        self.url = f"http://127.0.0.1:{self._server.port}"
        self.client = boto3.client(
            "s3",
            "us-east-1",
            endpoint_url=self.url,
            aws_access_key_id="test",
            aws_secret_access_key="test",
        )

    def stop(self):
        self._server.shutdown()

    def _answer(self, request, respond):
        self.requests.append(
            (request["REQUEST_METHOD"], request["PATH_INFO"], request["QUERY_STRING"])
        )
        time.sleep(self.delay_s)
        if request["PATH_INFO"] in self.denied:
            status, code = "403 Forbidden", "AccessDenied"
        elif self._chance.random() < self.fail_share:
            status, code = self._chance.choice(
                [("500 Error", "InternalError"), ("503 Busy", "SlowDown")]
            )
        else:
            return self._app(request, respond)
        respond(status, [("Content-Type", "application/xml")])
        return [f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode()]
