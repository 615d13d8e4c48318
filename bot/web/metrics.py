"""The Prometheus endpoint. It reads the database, so each web process reports for all, and it names no repository."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate, groupby

from flask import Blueprint, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from bot import clock
from bot.analytics.service_metrics import ServiceMetrics, load_service_metrics
from bot.services.runtime import Runtime
from bot.tasks.metrics import LATENCY_BUCKETS


def create_metrics_blueprint(runtime: Runtime) -> Blueprint:
    blueprint = Blueprint("metrics", __name__)

    @blueprint.get("/metrics")
    def get_metrics() -> Response:
        now = clock.now()
        with runtime.session_factory() as session:
            collector = _ServiceCollector(load_service_metrics(session, now), now)
            return Response(generate_latest(collector), content_type=CONTENT_TYPE_PLAIN_0_0_4)

    return blueprint


@dataclass
class _ServiceCollector(Collector):
    metrics: ServiceMetrics
    now: datetime

    def collect(self) -> Iterator[Metric]:
        yield from self._collect_queue_depths()
        yield GaugeMetricFamily("flakebot_inbox_parked", "Tasks with no attempts left.", self.metrics.dead_letter_count)
        yield GaugeMetricFamily(
            "flakebot_installations_paused",
            "Installations that are rate limited or suspended.",
            self.metrics.paused_installation_count,
        )
        yield GaugeMetricFamily(
            "flakebot_deliveries_missing",
            "Deliveries that failed and have not arrived since.",
            self.metrics.missing_delivery_count,
        )
        yield self._build_latency_histogram()
        yield from self._collect_rate_limits()

    def _collect_queue_depths(self) -> Iterator[Metric]:
        waiting = GaugeMetricFamily("flakebot_inbox_waiting", "Tasks that wait for a worker.", labels=["priority"])
        age = GaugeMetricFamily("flakebot_inbox_age_seconds", "How long the oldest has waited.", labels=["priority"])
        for depth in self.metrics.queue_depths:
            waiting.add_metric([depth.label], depth.task_count)
            age.add_metric([depth.label], (self.now - (depth.oldest_due_at or self.now)).total_seconds())
        yield from (waiting, age)

    def _build_latency_histogram(self) -> Metric:
        description = "From a delivery's arrival to the completion of a task that it caused."
        histogram = HistogramMetricFamily("flakebot_latency_seconds", description, labels=["chore"])
        for task_type, rows in groupby(self.metrics.latency_buckets, lambda bucket: bucket.task_type):
            buckets = {bucket.upper_bound: bucket for bucket in rows}
            counts = accumulate(buckets[bound].task_count if bound in buckets else 0 for bound in LATENCY_BUCKETS)
            total_seconds = sum(bucket.total_milliseconds for bucket in buckets.values()) / 1000
            histogram.add_metric([task_type], list(zip(LATENCY_BUCKETS, counts, strict=True)), total_seconds)
        return histogram

    def _collect_rate_limits(self) -> Iterator[Metric]:
        labels = ["installation"]
        limit = GaugeMetricFamily("flakebot_github_requests_limit", "Requests allowed in an hour.", labels=labels)
        remaining = GaugeMetricFamily("flakebot_github_requests_remaining", "Requests left this hour.", labels=labels)
        for record in self.metrics.rate_limits:
            label_values = [str(record.installation_id)]
            limit.add_metric(label_values, record.limit)
            remaining.add_metric(label_values, record.remaining if record.resets_at > self.now else record.limit)
        yield from (limit, remaining)
