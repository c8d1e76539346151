"""RabbitMQ: messages in batches, each acknowledged only after it has been stored."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from threading import Event
from typing import Any, NamedTuple

from dilog.model.errors import DilogError, require

_MOST_BYTES = 64 << 20
_TICK_S, _QUIET_S = 0.05, 0.25
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.5, 10
_NOT_FOUND, _REFUSED, _LOCKED = 404, 403, 405


class Delivery(NamedTuple):
    """One message."""

    queue: str
    body: bytes
    tag: int


@dataclass(frozen=True)
class Subscription:
    """What to consume, and how."""

    url: str
    queues: Sequence[str]
    batch: int
    """The most messages in one batch."""

    every_s: float
    """The least time from one batch to the next, unless that is full."""

    until_empty: bool = False


def batches(
    wanted: Subscription, tell: Callable[[str], None], stop: Event
) -> Generator[list[Delivery], None, None]:
    """Batches until `stop` is set, reconnecting whenever the broker goes away.

    Asking for the next batch acknowledges the last one. Close the generator instead, and the broker
    keeps those messages. After a lost connection a message may come again.
    """
    pika = require("pika", "rabbitmq")
    parameters = _parameters(pika, wanted.url)
    broker = f"RabbitMQ at {parameters.host}:{parameters.port}"
    unconnected = pika.adapters.utils.connection_workflow.AMQPConnectorException
    pause, last_said, was_connected = _FIRST_PAUSE_S, "", False
    while not stop.is_set():
        try:
            with pika.Connection(parameters) as connection:
                session = _Session(pika, connection, wanted)
                tell(f"Consuming {', '.join(wanted.queues)} from {broker}.")
                pause, last_said, was_connected = _FIRST_PAUSE_S, "", True
                yield from session.batches(stop)
                return
        except (pika.exceptions.AMQPError, unconnected, OSError) as error:
            if refusal := _refusal(pika, error, was_connected=was_connected):
                raise DilogError(f"{broker} refused {refusal}") from error
            fault = f"Not connected to {broker}: {_reason(error)}."
            if wanted.until_empty and not was_connected:
                raise DilogError(fault) from error
            if fault != last_said:
                tell(f"{fault} Trying again.")
            last_said = fault
        stop.wait(pause)
        pause = min(2 * pause, _LONGEST_PAUSE_S)


def _parameters(pika: Any, url: str) -> Any:
    wrong = "That is not a broker's URL. Write it like amqp://user:password@host:5672/vhost."
    if not url.startswith(("amqp://", "amqps://")):
        raise DilogError(wrong)
    try:
        return pika.URLParameters(url)
    except (ValueError, TypeError, SyntaxError) as error:  # its text may quote the password
        raise DilogError(wrong) from error


def _refusal(pika: Any, error: Exception, *, was_connected: bool) -> str | None:
    """What trying again would not mend. A broker that is shutting down also breaks off a login."""
    kinds = pika.exceptions
    if isinstance(error, kinds.ChannelClosedByBroker) and error.reply_code in (_REFUSED, _LOCKED):
        return f"a queue: {error.reply_text}"
    if isinstance(error, kinds.ProbableAuthenticationError) and "(403)" in repr(error):
        return "the user name or password."
    if isinstance(error, kinds.ProbableAccessDeniedError) and not was_connected:
        return "access to the virtual host."
    return None


def _reason(error: BaseException) -> str:
    """The innermost of pika's nested errors."""
    nested = (
        getattr(error, "exception", None),
        *getattr(error, "exceptions", ())[-1:],
        *error.args,
    )
    inner = next(filter(None, nested), None)
    if isinstance(inner, BaseException):
        return _reason(inner)
    text = getattr(error, "strerror", None) or getattr(error, "reply_text", None) or str(error)
    return str(text or type(error).__name__)


class _Session:
    """One connection. What it has not acknowledged when it ends, the broker delivers again.

    pika receives and answers heartbeats in threads of its own, however long a commit takes.
    """

    def __init__(self, pika: Any, connection: Any, wanted: Subscription) -> None:
        self._errors, self._connection, self._wanted = pika.exceptions, connection, wanted
        self._waiting: deque[Delivery] = deque()
        self._cancelled: list[object] = []
        self._heard_at = self._first_at = time.monotonic()
        self._given_at = float("-inf")
        for queue in wanted.queues:
            self._declare(queue)
        self._channel = connection.channel()
        self._channel.add_on_cancel_callback(self._cancelled.append)
        # One batch fills while the one before it is stored.
        self._channel.basic_qos(prefetch_count=2 * wanted.batch)
        for queue in wanted.queues:
            self._channel.basic_consume(queue, partial(self._receive, queue))

    def batches(self, stop: Event) -> Iterator[list[Delivery]]:
        while not stop.is_set():
            if self._cancelled or not self._channel.is_open:
                lost = "a queue was deleted" if self._cancelled else "the connection was lost"
                raise self._errors.AMQPChannelError(lost)
            if self._is_due():
                yield (batch := self._take())
                # Tags rise in the order of delivery, so the last one stands for the whole batch.
                self._channel.basic_ack(batch[-1].tag, multiple=True)
                self._heard_at = time.monotonic()  # the broker may have held messages back
            elif self._wanted.until_empty and self._is_empty():
                return
            else:
                time.sleep(_TICK_S)

    def _declare(self, queue: str) -> None:
        """A queue that exists is taken as it is, whatever its type and arguments."""
        channel = self._connection.channel()
        try:
            channel.queue_declare(queue, passive=True)
        except self._errors.ChannelClosedByBroker as error:
            if error.reply_code != _NOT_FOUND:
                raise
            channel = self._connection.channel()
            channel.queue_declare(queue, durable=True)
        channel.close()

    def _receive(self, queue: str, _: Any, method: Any, __: Any, body: bytes) -> None:
        self._heard_at = time.monotonic()
        self._first_at = self._first_at if self._waiting else self._heard_at
        self._waiting.append(Delivery(queue, body, method.delivery_tag))

    def _is_due(self) -> bool:
        """After a quiet time a message is stored at once; a steady stream, every `every_s`."""
        now, wanted = time.monotonic(), self._wanted
        if not self._waiting or len(self._waiting) >= wanted.batch:
            return bool(self._waiting)
        if wanted.until_empty and now - self._heard_at > _QUIET_S:
            return True
        return now - self._given_at >= wanted.every_s and now - self._first_at >= _QUIET_S

    def _take(self) -> list[Delivery]:
        batch: list[Delivery] = []
        self._given_at, size = time.monotonic(), 0
        while self._waiting and len(batch) < self._wanted.batch and size < _MOST_BYTES:
            batch.append(self._waiting.popleft())
            size += len(batch[-1].body)
        if size >= _MOST_BYTES:  # the rest need not wait
            self._given_at = float("-inf")
        return batch

    def _is_empty(self) -> bool:
        if self._waiting or time.monotonic() - self._heard_at < _QUIET_S:
            return False
        declared = [self._channel.queue_declare(q, passive=True) for q in self._wanted.queues]
        time.sleep(_QUIET_S)  # for messages that had left the queue and not yet arrived
        return not self._waiting and not any(queue.method.message_count for queue in declared)
