"""A RabbitMQ node of the test's own: its own folders, ports and epmd, all on loopback."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pika

from tests.support import free_port, wait_for_port

# Debian's rabbitmq-server in PATH is a wrapper that runs the system's node.
SERVER = Path("/usr/lib/rabbitmq/bin/rabbitmq-server")


def is_installed():
    return SERVER.exists() and shutil.which("epmd")


class Broker:
    def __init__(self, folder):
        self.folder, self.port, epmd_port = folder, free_port(), free_port()
        self.url = f"amqp://guest:guest@127.0.0.1:{self.port}"
        (folder / "rabbitmq.conf").write_text(
            f"listeners.tcp.1 = 127.0.0.1:{self.port}\n"
            "distribution.listener.interface = 127.0.0.1\n"
        )
        (folder / "plugins").write_text("[].\n")
        (folder / "env.conf").touch()
        self._environment = {
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "HOME": str(folder),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": str(epmd_port),
            "ERL_AFLAGS": "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
            "RUNNING_UNDER_SYSTEMD": "true",  # the script then becomes the node, with its pid
            "RABBITMQ_NODENAME": "dilog-test@localhost",
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_SCHEDULER_BIND_TYPE": "u",
            "RABBITMQ_CONF_ENV_FILE": str(folder / "env.conf"),
            "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
            "RABBITMQ_ADVANCED_CONFIG_FILE": str(folder / "advanced.config"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(folder / "data"),
            "RABBITMQ_LOG_BASE": str(folder / "logs"),
        }
        self._node = None
        self._epmd = subprocess.Popen(["epmd"], env=self._environment)
        self._epmd_port = epmd_port

    def __enter__(self):
        try:
            wait_for_port(self._epmd_port)
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in filter(None, (self._node, self._epmd)):
            process.kill()
            process.wait()

    def start(self):
        with (self.folder / "output").open("ab") as output:
            self._node = subprocess.Popen(
                [SERVER], cwd=self.folder, env=self._environment, stdout=output, stderr=output
            )
        wait_for_port(self.port, 180)

    def stop(self):
        self._node.terminate()
        self._node.wait(120)

    def connect(self):
        return pika.Connection(pika.URLParameters(self.url))

    def publish(self, messages, queues):
        """Send (queue, body) pairs. The broker has them on disk when this returns."""
        persistent = pika.BasicProperties(delivery_mode=2)
        with self.connect() as connection:
            channel = connection.channel()
            for queue in queues:
                channel.queue_declare(queue, durable=True)
            confirms = []
            channel.confirm_delivery(lambda frame: confirms.append(frame.method))
            for queue, body in messages:
                channel.basic_publish("", queue, body, persistent)
            wait_until(lambda: any(each.delivery_tag == len(messages) for each in confirms))
            assert all(isinstance(each, pika.spec.Basic.Ack) for each in confirms)

    def waiting(self, *queues):
        """How many messages no consumer holds."""
        with self.connect() as connection:
            channel = connection.channel()
            return sum(channel.queue_declare(q, passive=True).method.message_count for q in queues)


def wait_until(test, seconds=120):
    deadline = time.monotonic() + seconds
    while not test():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
