"""The quarantine list, for `flakebot gate`."""

from dataclasses import asdict, replace
from datetime import timedelta

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from bot import clock
from bot.db.models.repositories import Repository
from bot.db.transactions import transaction
from bot.domain.failure import Failure
from bot.history.visibility import find_public_example
from bot.services.gate_list import GateList, GateRequest, ListedQuarantine, UnknownChangeError, build_gate_list
from bot.services.runtime import Runtime
from bot.web.ci_auth import get_readable_repository


def create_quarantine_blueprint(runtime: Runtime) -> Blueprint:
    blueprint = Blueprint("quarantine_list", __name__)

    @blueprint.get("/api/quarantine")
    def list_quarantines() -> ResponseReturnValue:
        with runtime.session_factory() as session:
            repository = get_readable_repository(runtime, session)
            gate_request = _parse_request(is_anonymous=not request.authorization)
            try:
                body = _serialize_list(repository, gate_request, build_gate_list(session, repository, gate_request))
            except UnknownChangeError as error:
                body = {"quarantined": [], "error": str(error)}
            if not repository.gate_seen_at or repository.gate_seen_at < clock.now() - timedelta(days=1):
                with transaction(session):
                    repository.gate_seen_at = clock.now()
            return body

    return blueprint


def _parse_request(*, is_anonymous: bool) -> GateRequest:
    def get_text(name: str) -> str:
        return request.args.get(name, "").replace("\0", "")

    pull_number = request.args.get("pull", type=int)
    return GateRequest(
        pull_number=pull_number and min(abs(pull_number), 2**31),
        commit=get_text("commit"),
        branch=get_text("branch"),
        workflow=get_text("workflow"),
        job_name=get_text("job"),
        is_anonymous=is_anonymous,
    )


def _serialize_list(repository: Repository, gate_request: GateRequest, gate_list: GateList) -> dict[str, object]:
    """Return the response body. `quarantined` holds only what may be waived, so a client needs no other key."""
    examples = ((item, _get_example(repository, gate_request, item)) for item in gate_list.quarantines)
    entries = [_serialize_entry(item, example) for item, example in examples if example]
    return {
        "quarantined": [entry for entry in entries if not entry["objection"]],
        "objected": [entry for entry in entries if entry["objection"]],
        "references": {
            job_key: [[asdict(step) for step in work] for work in references]
            for job_key, references in gate_list.references.items()
        },
    }


def _get_example(repository: Repository, gate_request: GateRequest, item: ListedQuarantine) -> Failure | None:
    example = item.quarantine.failure_group.example
    return find_public_example(repository, example) if gate_request.is_anonymous else example


def _serialize_entry(item: ListedQuarantine, example: Failure) -> dict[str, object]:
    entry, issue = item.entry, item.quarantine.failure_group.issue
    return {
        "failure": asdict(replace(example, excerpt="")),
        "issue": issue and issue.number,
        "until": item.quarantine.ends_at.isoformat(),
        "objection": entry.objection.rule if entry.objection and not entry.is_overridden else None,
        "is_overridden": entry.is_overridden,
        "base_failure_count": entry.base_failure_count,
        "known_variants": asdict(entry.known_variants),
        "jobs": item.job_keys,
    }
