"""Assigning a failure to its failure group."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlalchemy import bindparam, exists, select, update
from sqlalchemy.orm import Session

from bot.db.models.failures import FailureGroup, Occurrence
from bot.db.models.quarantines import Quarantine
from bot.db.models.runs import Job, Run
from bot.domain.failure import Failure
from bot.signatures.learning import MIN_EXAMPLE_COUNT, infer_variable_tokens
from bot.signatures.matching import is_same_failure
from bot.signatures.signature import Signature, compute_signature

MAX_CANDIDATE_COUNT = 100
MAX_LEARNING_EXAMPLES = 20

_CANDIDATES = (
    select(FailureGroup)
    .filter_by(repository_id=bindparam("repository"), test_key=bindparam("key"))
    .order_by(FailureGroup.issue_id.is_(None), FailureGroup.signature != bindparam("signature"), FailureGroup.id.desc())
    .limit(MAX_CANDIDATE_COUNT)
)
_HAS_PASSED = exists().where(
    Occurrence.failure_group_id == FailureGroup.id, Occurrence.recovered | Occurrence.is_absent_in_next_run
)
_CANDIDATES_WITH_EVIDENCE = _CANDIDATES.where(FailureGroup.declared_by.is_not(None) | _HAS_PASSED)


def find_or_create_failure_group(session: Session, repository_id: int, failure: Failure) -> FailureGroup | None:
    """Return the group that `failure` matches, creating one if none does, or None if `failure` has no signature."""
    signature = compute_signature(failure)
    if not signature:
        return None
    candidates = []
    for failure_group in _iterate_candidates(session, repository_id, signature):
        if is_same_failure(failure_group.example, failure):
            return failure_group
        candidates.append(failure_group)
    if len(candidates) >= MIN_EXAMPLE_COUNT and (generalized := _generalize_group(session, candidates, failure)):
        return generalized
    failure_group = FailureGroup(
        repository_id=repository_id, test_key=signature.key, signature=signature.id, example=failure
    )
    session.add(failure_group)
    session.flush()
    return failure_group


def _iterate_candidates(session: Session, repository_id: int, signature: Signature) -> Iterator[FailureGroup]:
    """Yield the groups with the key of `signature`, the likeliest first.

    One job's parameters can create over `MAX_CANDIDATE_COUNT` groups, so those with evidence have their own limit.
    """
    parameters = {"repository": repository_id, "key": signature.key, "signature": signature.id}
    candidates = session.scalars(_CANDIDATES, parameters).all()
    yield from candidates
    if len(candidates) == MAX_CANDIDATE_COUNT:
        yield from session.scalars(_CANDIDATES_WITH_EVIDENCE, parameters).all()


def _generalize_group(session: Session, candidates: Sequence[FailureGroup], failure: Failure) -> FailureGroup | None:
    """Return a group that matches `failure` once it ignores the tokens that `candidates` show to vary, if any.

    The group takes over the occurrences of those that it now matches, unless they have an issue of their own.
    """
    groups = _list_learning_examples(session, candidates)
    if len(groups) < MIN_EXAMPLE_COUNT:
        return None
    for group in groups:
        tokens = infer_variable_tokens(group.example, [other.example for other in groups if other is not group])
        if tokens and is_same_failure(example := replace(group.example, variable_tokens=tokens), failure):
            group.example = example
            merged_ids = [
                other.id
                for other in groups
                if other.issue_id in (None, group.issue_id) and is_same_failure(example, other.example)
            ]
            occurrences = update(Occurrence).where(Occurrence.failure_group_id.in_(merged_ids))
            session.execute(occurrences.values(failure_group_id=group.id))
            return group
    return None


def _list_learning_examples(session: Session, candidates: Sequence[FailureGroup]) -> list[FailureGroup]:
    """Return the `candidates` that occurred in one job, outside a fork, and passed on a re-run; one per change.

    A group that was ever quarantined or withdrawn is left as it is, so that learning never widens a quarantine.
    """
    rows = session.execute(
        select(Occurrence.failure_group_id, Occurrence.job_id, Occurrence.recovered & ~Run.fork)
        .add_columns(Run.pull_number, Run.commit)
        .join_from(Occurrence, Job)
        .join(Run)
        .where(Occurrence.failure_group_id.in_([group.id for group in candidates]))
        .where(~exists().where(Quarantine.failure_group_id == Occurrence.failure_group_id))
        .distinct()
        .order_by(Occurrence.job_id.desc())
        .limit(MAX_CANDIDATE_COUNT * 2)
    ).all()
    job_counts = Counter(group_id for group_id, *_ in rows)
    group_ids_by_change = {
        pull_number or commit: group_id
        for group_id, _, is_trusted, pull_number, commit in rows
        if is_trusted and job_counts[group_id] == 1
    }
    group_ids = set(group_ids_by_change.values())
    groups = dict.fromkeys(group for group in candidates if group.id in group_ids and not group.withdrawn_at)
    return list(groups)[:MAX_LEARNING_EXAMPLES]
