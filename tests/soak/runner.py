"""Runs a soak test. The seed determines the workload and the failures, but not how the processes interleave."""

import time
from dataclasses import dataclass, replace
from datetime import timedelta
from random import Random

from sqlalchemy import select, update

from bot import clock
from bot.db.models.deliveries import MissedDelivery
from bot.db.models.issues import Issue
from bot.db.models.pull_requests import StickyComment
from bot.db.models.tasks import Task
from bot.fakes.github.state import REALISTIC_PROFILE
from bot.fakes.service_process import wait_until
from bot.services.comments import STATISTICS_EDIT_DELAY
from bot.services.maintenance import PeriodicTask
from bot.tasks.queue import enqueue_global_task
from bot.tasks.types import TaskType
from tests.soak.failure_injection import FailureInjector
from tests.soak.invariants import list_invariant_violations
from tests.soak.workload import Workload
from tests.support.deployment import Deployment

STEPS_PER_ROUND = 12
DROP_PROBABILITY = 0.03
# The soak compresses days into minutes, so it has GitHub's latency but not its rate limits.
SOAK_PROFILE = replace(REALISTIC_PROFILE, has_secondary_limits=False)


@dataclass
class SoakResult:
    delivery_count: int
    dropped_count: int
    max_recovery_seconds: float
    violations: list[str]


def run_soak(seed, round_count):
    with Deployment(servers=True) as deployment:
        random, webhooks = Random(seed), deployment.github.webhooks
        deployment.github.set_profile(SOAK_PROFILE)
        workload, injector = Workload(deployment.github, random), FailureInjector(deployment, Random(-seed))
        sent_count = dropped_count = 0
        deployment.wait_until_idle()
        workload.install_with_history()
        for round_index in range(round_count):
            injector.inject_api_errors()
            injector.exhaust_rate_limit(workload.repositories)
            with webhooks.hold_deliveries(duplicate=True, shuffle_seed=seed + round_index) as deliveries:
                workload.finish_reruns()
                for _ in range(STEPS_PER_ROUND):
                    workload.run_random_step()
                kept_deliveries = [delivery for delivery in deliveries if injector.random.random() > DROP_PROBABILITY]
                deliveries[:], dropped_count = kept_deliveries, dropped_count + len(deliveries) - len(kept_deliveries)
            time.sleep(injector.random.uniform(0.2, 1))  # The failure then occurs while tasks are running.
            injector.inject_process_failure()
            webhooks.flush_deliveries()
            sent_count += 2 * len(kept_deliveries)
        deployment.github.error_injector.clear_errors()
        while _recover_deliveries(deployment) | workload.finish_reruns():
            pass
        return SoakResult(
            sent_count,
            dropped_count,
            max(injector.recovery_seconds, default=0),
            list_invariant_violations(deployment, workload),
        )


def _recover_deliveries(deployment):
    """Let the bot finish, skipping its delays of minutes, and return whether any delivery was emitted meanwhile."""
    delivery_count = len(deployment.github.deliveries)
    deployment.start_stopped_processes()
    deployment.run_query(
        lambda session: enqueue_global_task(session, TaskType.GLOBAL_MAINTENANCE, PeriodicTask.DELIVERIES)
    )
    deployment.wait_until_idle()
    wait_until(lambda: deployment.run_query(_skip_delays_and_check_idle), 300)
    return len(deployment.github.deliveries) > delivery_count


def _skip_delays_and_check_idle(session):
    now, is_waiting = clock.now(), Task.due_at.is_not(None) & Task.lease_token.is_(None)
    session.execute(update(MissedDelivery).where(MissedDelivery.due_at > now).values(due_at=now))
    session.execute(update(Issue).where(Issue.edit_count > 0).values(edit_count=0))
    session.execute(update(StickyComment).values(written_at=now - STATISTICS_EDIT_DELAY))
    is_delayed_edit = Task.task_type.in_([TaskType.ISSUE, TaskType.PULL_REQUEST]) & (
        Task.due_at > now + timedelta(minutes=1)
    )
    session.execute(update(Task).where(is_waiting, is_delayed_edit).values(due_at=now))
    is_pending = (Task.due_at < now + timedelta(minutes=1)) | Task.error.is_not(None) & Task.due_at.is_not(None)
    return not session.scalar(select(Task.id).where(is_pending, Task.task_key != PeriodicTask.TICK).limit(1))
