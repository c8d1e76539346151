"""The command that consumes RabbitMQ queues."""

import signal
import sys
from contextlib import closing
from threading import Event
from typing import TYPE_CHECKING, Any

import click

from dilog.cli.query import STORE
from dilog.cli.store import open_store
from dilog.cli.terminal import INPUT_LOST, say, warn
from dilog.model.moments import seconds
from dilog.model.words import counted

if TYPE_CHECKING:
    from dilog.archive import Store
    from dilog.sources.queue import Delivery

_FAULTS_SHOWN = 5


@click.command(params=[*STORE])
@click.argument("url", envvar="DILOG_RABBITMQ_URL", default="amqp://localhost")
@click.option(
    "--queue",
    "queues",
    multiple=True,
    default=("execution", "execution-log"),
    show_default=True,
    metavar="NAME",
    help="A queue to consume. Repeat it for several.",
)
@click.option(
    "--batch",
    type=click.IntRange(1, 30_000),
    default=20_000,
    show_default=True,
    help="The most messages in one commit.",
)
@click.option(
    "--every",
    default="5s",
    show_default=True,
    metavar="LENGTH",
    help="How often to commit while messages keep coming.",
)
@click.option("--until-empty", is_flag=True, help="Stop when the queues are empty.")
def consume(
    url: str, queues: tuple[str, ...], batch: int, every: str, until_empty: bool, **arguments: Any
) -> None:
    """Store the executions and log lines that arrive in RabbitMQ.

    URL is like amqp://user:password@host:5672/vhost. Without it, DILOG_RABBITMQ_URL is used, else
    amqp://localhost. A message is acknowledged only after the store has committed it.
    """
    from dilog.sources import queue

    wanted = queue.Subscription(url, [*dict.fromkeys(queues)], batch, seconds(every), until_empty)
    keeper, stop = _Keeper(open_store(arguments)), Event()

    def finish(number: int, _: object) -> None:
        stop.set()
        signal.signal(number, signal.SIG_DFL)  # a second one does not wait for the commit

    before = {number: signal.signal(number, finish) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with closing(queue.batches(wanted, warn, stop)) as batches:
            for deliveries in batches:
                keeper.keep(deliveries)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    kept = f" {keeper.unread:,} could not be read." if keeper.unread else ""
    say(f"Consumed {counted(keeper.messages, 'message')}.{kept}")
    sys.exit(INPUT_LOST if keeper.unread and until_empty else 0)


class _Keeper:
    """Puts each message in the store, or beside it if it cannot be read."""

    def __init__(self, store: "Store") -> None:
        from dilog.service.intake import prepare
        from dilog.store.unreadable import Unreadable

        prepare(store)
        self.messages = self.unread = 0
        self._store, self._unreadable = store, Unreadable(store.path)

    def keep(self, batch: list["Delivery"]) -> None:
        from dilog.model.secrets import masked_text
        from dilog.service.intake import Message, store_messages

        messages = [Message.of(delivery.body) for delivery in batch]
        store_messages(self._store, "rabbitmq", messages)
        unread = [
            (delivery.queue, message.faults[0], delivery.body)
            for delivery, message in zip(batch, messages, strict=True)
            if message.faults
        ]
        self._unreadable.keep(unread)
        self.messages, self.unread = self.messages + len(batch), self.unread + len(unread)
        for queue, reason, _ in unread[:_FAULTS_SHOWN]:
            warn(f"error: queue {queue}: {masked_text(reason)}")
        if unread:
            warn(f"Kept {counted(len(unread), 'unreadable message')} in {self._unreadable.path}")


COMMANDS = [consume]
