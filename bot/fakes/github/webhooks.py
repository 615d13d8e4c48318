"""Signs deliveries and sends them from background threads. Can also duplicate, shuffle and drop them."""

import queue
import random
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import urllib3

from bot.fakes.github.deliveries import Delivery
from bot.fakes.github.locking import STATE_LOCK
from bot.fakes.github.protocol import Json, generate_id, get_current_time

RUN_EVENTS = {"workflow_job", "workflow_run"}
MANDATORY_EVENTS = {"installation", "installation_repositories"}
DEFAULT_EVENTS = {"check_run", "issue_comment", "issues", "merge_group", "pull_request", "push", "repository", "status"}
DEFAULT_EVENTS |= RUN_EVENTS
DELIVERY_TIMEOUT_SECONDS = 10

type Transport = Callable[[bytes, dict[str, str]], int]  # Posts a body with its headers, and returns the status code.


class WebhookSender:
    def __init__(self, secret: str) -> None:
        self.secret = secret
        self.url: str | None = None
        self.events = set(DEFAULT_EVENTS)
        self.deliveries: dict[int, Delivery] = {}
        self._held_deliveries: list[Delivery] | None = None
        self._send_queue: queue.Queue[Delivery | None] = queue.Queue()
        self._sent_count = 0
        self._sender_count = 0
        self._is_only_completions = False
        self._flush_transport: Transport | None = None
        self.set_sender_count(1)

    def set_sender_count(self, sender_count: int) -> None:
        """Set the number of sending threads. Only a single one keeps deliveries in order."""
        for _ in range(sender_count - self._sender_count):
            threading.Thread(target=self._send_queued_deliveries, daemon=True).start()
        if sender_count < self._sender_count:
            for _ in range(self._sender_count - sender_count):
                self._send_queue.put(None)
            self._send_queue.join()
        self._sender_count = sender_count

    def emit_event(self, event: str, payload: Json) -> None:
        if self._is_only_completions and (event not in RUN_EVENTS or payload["action"] != "completed"):
            return
        if event in self.events or event in MANDATORY_EVENTS:
            self._dispatch_delivery(Delivery(event, payload))

    def resend_delivery(self, delivery: Delivery) -> None:
        self._dispatch_delivery(
            replace(delivery, id=generate_id(), delivered_at=get_current_time(), redelivery=True, status_code=0)
        )

    def flush_deliveries(self) -> int:
        """Wait until the send queue is empty, and return the number of deliveries sent since the last flush."""
        while self._flush_transport and not self._send_queue.empty():
            self._send_next_delivery(self._flush_transport)
        self._send_queue.join()
        with STATE_LOCK:
            sent_count, self._sent_count = self._sent_count, 0
        return sent_count

    @contextmanager
    def send_on_flush(self, transport: Transport) -> Iterator[None]:
        """Replace the sending threads in the block: `flush_deliveries` sends through `transport`, in its own thread."""
        sender_count = self._sender_count
        self.set_sender_count(0)
        self._flush_transport = transport
        try:
            yield
        finally:
            self._flush_transport = None
            self.set_sender_count(sender_count)

    @contextmanager
    def emit_only_completions(self) -> Iterator[None]:
        """Emit only the `completed` events of runs and jobs in the block, which is atomic. No other is logged."""
        with STATE_LOCK:
            self._is_only_completions = True
            try:
                yield
            finally:
                self._is_only_completions = False

    @contextmanager
    def hold_deliveries(self, *, duplicate: bool = False, shuffle_seed: int | None = None) -> Iterator[list[Delivery]]:
        """Buffer deliveries in the yielded list until the block ends. Those removed from the list are dropped."""
        held_deliveries: list[Delivery] = []
        self._held_deliveries = held_deliveries
        try:
            yield held_deliveries
        finally:
            self._release_deliveries(held_deliveries, duplicate, shuffle_seed)

    @contextmanager
    def drop_deliveries(self, *events: str) -> Iterator[None]:
        """Drop the block's deliveries of `events`, or all of them. The delivery log lists them as failed."""
        with self.hold_deliveries() as held_deliveries:
            yield
            with STATE_LOCK:
                held_deliveries[:] = [
                    delivery for delivery in held_deliveries if events and delivery.event not in events
                ]

    def stop_senders(self) -> None:
        self.url = None
        self.set_sender_count(0)

    def _release_deliveries(self, held_deliveries: list[Delivery], duplicate: bool, shuffle_seed: int | None) -> None:
        with STATE_LOCK:
            self._held_deliveries = None
            deliveries = [delivery for delivery in held_deliveries for _ in range(2 if duplicate else 1)]
            if shuffle_seed is not None:
                random.Random(shuffle_seed).shuffle(deliveries)
            for delivery in deliveries:
                self._enqueue_delivery(delivery)

    def _dispatch_delivery(self, delivery: Delivery) -> None:
        with STATE_LOCK:
            self.deliveries[delivery.id] = delivery
            if self._held_deliveries is None:
                self._enqueue_delivery(delivery)
            else:
                self._held_deliveries.append(delivery)

    def _enqueue_delivery(self, delivery: Delivery) -> None:
        if self.url:
            delivery.status_code = None
            self._send_queue.put(delivery)

    def _send_queued_deliveries(self) -> None:
        with urllib3.PoolManager(retries=False, timeout=DELIVERY_TIMEOUT_SECONDS) as pool:
            while self._send_next_delivery(partial(self._post_over_socket, pool)):
                pass

    def _send_next_delivery(self, transport: Transport) -> bool:
        """Wait for an item of the send queue and send it. Return False if it is the request to stop a thread."""
        if delivery := self._send_queue.get():
            delivery.status_code = transport(*delivery.build_signed_request(self.secret))
            with STATE_LOCK:
                self._sent_count += 1
        self._send_queue.task_done()
        return delivery is not None

    def _post_over_socket(self, pool: urllib3.PoolManager, body: bytes, headers: dict[str, str]) -> int:
        try:
            return pool.request("POST", self.url, body=body, headers=headers).status if self.url else 0
        except urllib3.exceptions.HTTPError:
            return 0
