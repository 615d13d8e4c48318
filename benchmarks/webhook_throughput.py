"""Webhook throughput against a minimal Flask view on the same stack: `python benchmarks/webhook_throughput.py`."""

import hmac
import logging
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from http.client import HTTPConnection
from statistics import median, quantiles

import waitress
from celery import Celery
from deployments import run_measurements
from flask import Flask, request
from sqlalchemy import Column, MetaData, Table, Text, func, insert, select

from bot import clock
from bot.db.engine import create_database_engine
from bot.db.models.tasks import Task
from bot.fakes.github.deliveries import Delivery
from bot.fakes.service_process import get_free_port, is_port_listening, wait_until
from bot.tasks.queue import pause_installation
from tests.support.deployment import Deployment
from workers.processes import WEB_THREAD_COUNT

DELIVERY_COUNT, SENDER_COUNT, ROUND_COUNT = 2000, 8, 3
PADDING = {
    f"link_{index}_url": f"https://api.github.example/repos/acme/shop/things/{index}{{/id}}" for index in range(120)
}


def measure_throughput(deployment: Deployment) -> Iterator[str]:
    """Measure with the installation paused, so that no worker competes for the cores."""
    repository = deployment.github.create_repository("acme/shop")
    repository.head.run_workflow()
    deployment.wait_until_idle()
    deployment.run_query(
        lambda session: pause_installation(session, repository.installation.id, clock.now() + timedelta(days=1))
    )
    sample = next(
        delivery
        for delivery in deployment.github.deliveries
        if (delivery.event, delivery.action) == ("workflow_job", "completed")
    )
    payload = sample.payload | {"padding": PADDING}  # A real payload has about 12 KB.
    ports = {"flakebot": int(deployment.variables["PORT"]), "bare Flask": get_free_port()}
    with subprocess.Popen(
        [sys.executable, __file__, str(ports["bare Flask"])], env=deployment.variables
    ) as baseline_process:
        secret = deployment.github.webhook_secret
        try:
            wait_until(lambda: is_port_listening(ports["bare Flask"]))
            rounds = [
                {name: _send_deliveries(port, sample.event, payload, secret) for name, port in ports.items()}
                for _ in range(ROUND_COUNT)
            ]
        finally:
            baseline_process.kill()
    assert (
        deployment.run_query(lambda session: session.scalar(select(func.count(Task.payload))))
        == DELIVERY_COUNT * ROUND_COUNT
    )
    for name in ports:
        rate, p99 = map(median, zip(*(result[name] for result in rounds), strict=True))
        yield f"deliveries stored by {name}: {rate:.0f} a second, p99 {p99 * 1000:.0f} ms"


def _send_deliveries(port: int, event: str, payload: dict[str, object], secret: str) -> tuple[float, float]:
    signed_requests = [Delivery(event, payload).build_signed_request(secret) for _ in range(DELIVERY_COUNT)]

    def send_partition(sender_index: int) -> list[float]:
        connection, durations = HTTPConnection("127.0.0.1", port), []
        for body, headers in signed_requests[sender_index::SENDER_COUNT]:
            start = time.perf_counter()
            connection.request("POST", "/webhook", body, headers)
            with connection.getresponse() as response:
                assert response.read() and response.status == 202
            durations.append(time.perf_counter() - start)
        return durations

    start = time.perf_counter()
    with ThreadPoolExecutor(SENDER_COUNT) as executor:
        durations = [
            duration for partition in executor.map(send_partition, range(SENDER_COUNT)) for duration in partition
        ]
    return DELIVERY_COUNT / (time.perf_counter() - start), quantiles(durations, n=100)[-1]


def serve_baseline(port: int) -> None:
    app, engine = Flask("bare"), create_database_engine(os.environ["DATABASE_URL"])
    celery = Celery(broker=os.environ.get("REDIS_URL", "memory://"))
    secret = os.environ["GITHUB_WEBHOOK_SECRET"].encode()
    table = Table("bare", MetaData(), Column("id", Text, primary_key=True), Column("body", Text))
    table.create(engine)

    @app.post("/webhook")
    def receive_webhook() -> tuple[str, int]:
        expected = "sha256=" + hmac.new(secret, request.get_data(), "sha256").hexdigest()
        if not hmac.compare_digest(expected, request.headers["X-Hub-Signature-256"]):
            return "refused", 401
        with engine.begin() as connection:
            connection.execute(
                insert(table), {"id": request.headers["X-GitHub-Delivery"], "body": request.data.decode()}
            )
        celery.send_task("handle", [request.headers["X-GitHub-Delivery"]])
        return "stored", 202

    logging.disable()
    waitress.serve(app, host="127.0.0.1", port=port, threads=WEB_THREAD_COUNT)


if __name__ == "__main__":
    if sys.argv[1:]:  # The baseline's process, which is given its port.
        serve_baseline(int(sys.argv[1]))
    else:
        run_measurements([measure_throughput])
