"""Builds a repository's history through the real recording and classification code."""

import itertools
from datetime import UTC, datetime, timedelta

from bot.history.classifier import Classifier
from bot.history.replay import ReplayRecorder
from bot.history.replay_input import ReplayJob
from bot.messages.verdicts import render_verdict_reason
from tests.support.samples import EXIT_CODE_LINE, TIMEOUT_FAILURE, build_pytest_log

DISK_FULL_LOG = f"OSError: [Errno 28] No space left on device\n{EXIT_CODE_LINE}"
RATE_LIMIT_LOG = (
    f"Error response from daemon: toomanyrequests: You have reached your pull rate limit.\n{EXIT_CODE_LINE}"
)


class HistoryBuilder:
    def __init__(self, session):
        self.session, self.now, self.base_head = session, datetime(2026, 3, 2, tzinfo=UTC), None
        self._recorder, self._numbers, self._replay_jobs = ReplayRecorder(session), itertools.count(1), {}

    def advance_clock(self, **duration):
        self.now += timedelta(**duration)

    def add_push_job(self, *failures, **fields):
        self.base_head = f"main{next(self._numbers)}"
        return self.add_job(failures, commit=self.base_head, pull=None, **fields)

    def add_passing_pushes(self, count):
        for _ in range(count):
            self.add_push_job()

    def add_pull_request_job(self, *failures, number=None, author="ada", fork=False, base="tip", files=(), **fields):
        pull = {"number": number or next(self._numbers), "author": author, "fork": fork, "changed_files": files}
        pull["base_commit"] = self.base_head if base == "tip" else base
        return self.add_job(failures, commit=f"head{next(self._numbers)}", pull=pull, **fields)

    def add_rerun(self, job, *failures, **fields):
        return self.add_sibling_job(job, *failures, **{"job": job.name, "attempt": job.attempt + 1} | fields)

    def add_sibling_job(self, other, /, *failures, **fields):
        """Add a job to the same run as `other`."""
        return self.add_job(
            failures, **self._replay_jobs[other].model_dump(include={"commit", "pull", "branch"}) | fields
        )

    def add_known_flake(self, *failures):
        """Make `failures` (by default `TIMEOUT_FAILURE`) known flakes, and return the first one's group."""
        self.add_passing_pushes(30)
        self.add_rerun(job := self.add_push_job(*failures or [TIMEOUT_FAILURE]))
        self.add_passing_pushes(30)
        return job.occurrences[0].failure_group

    def add_job(self, failures, **fields):
        self.advance_clock(minutes=10)
        log = fields.pop("log", build_pytest_log(*failures) if failures else None)
        defaults = {"job": "test", "branch": "main", "conclusion": "failure" if log else "success"}
        replay_job = ReplayJob(id=next(self._numbers), log=log, **{"finished_at": self.now} | defaults | fields)
        job = self._recorder.record_job(replay_job)
        self._replay_jobs[job] = replay_job
        return job

    @property
    def classifier(self):
        return Classifier(self.session, self.now)

    def classify_job(self, job):
        pull = self._replay_jobs[job].pull
        verdict = self.classifier.classify_occurrence(job.occurrences[0], pull and pull.changed_files)
        assert render_verdict_reason(verdict).endswith(".")
        return verdict

    def get_verdict_summary(self, job):
        verdict = self.classify_job(job)
        return f"{verdict.label} {verdict.rule}" + ", update" * verdict.should_update_branch
