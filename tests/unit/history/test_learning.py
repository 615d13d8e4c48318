"""Learning which token of a message varies, from failures that passed on a re-run."""

from datetime import timedelta

import pytest

from bot.db.models.quarantines import Quarantine
from bot.history.occurrences import load_failure_history
from bot.history.regrouping import regroup_failures
from tests.support.samples import UPLOAD_TEST

NAMES = ["brave_turing", "calm_noether", "eager_hopper", "witty_curie", "keen_euler"]


def build_failure(name):
    return UPLOAD_TEST, "start(container)", f"TimeoutError: container {name} did not start"


def add_failures(history, *, is_recovered=True, **fields):
    jobs = [history.add_pull_request_job(build_failure(name), **fields) for name in NAMES]
    for job in jobs if is_recovered else ():
        history.add_rerun(job)
    return [job.occurrences[0].failure_group for job in jobs]


def assign_group(history, name):
    return history.add_pull_request_job(build_failure(name)).occurrences[0].failure_group


def test_varying_name_is_learned_and_the_history_is_merged(session, history):
    groups = add_failures(history)
    assert len(set(groups)) == len(NAMES)
    group = assign_group(history, "proud_gauss")
    assert group in groups
    assert assign_group(history, "jolly_bohr") is group
    assert assign_group(history, "None") is not group
    assert len(load_failure_history(session, group, history.now).occurrences) == len(NAMES) + 2

    regroup_failures(session, 1, history.now)
    assert len(load_failure_history(session, assign_group(history, "quiet_fermi"), history.now).occurrences) == 8


@pytest.mark.parametrize("fields", [{"is_recovered": False}, {"fork": True}, {"number": 7}], ids=str)
def test_no_variable_token_is_learned_from_untrusted_evidence(history, fields):
    groups = add_failures(history, **fields)
    assert assign_group(history, "proud_gauss") not in groups


def test_quarantined_group_is_not_generalized(session, history):
    groups = add_failures(history)
    period = {"started_at": history.now, "ends_at": history.now + timedelta(days=3)}
    session.add_all(Quarantine(repository_id=1, failure_group=group, reason="", **period) for group in groups)
    session.flush()
    assert assign_group(history, "proud_gauss") not in groups
