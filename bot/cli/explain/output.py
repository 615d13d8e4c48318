"""The JSON and text output of `explain`."""

import os
import sys
from typing import Any
lazy import json

lazy import typer

from bot.cli.explain.inputs import KnownFailureIndex, ParsedInput
from bot.diagnosis.advice import build_advice
from bot.diagnosis.causes import infer_cause_category
from bot.domain.failure import Failure, ParseResult
from bot.messages.advice import render_advice_items
from bot.parsing.seeds import get_seed_value
from bot.parsing.tolerance import parse_tolerance_violation
lazy from bot.signatures.signature import compute_signature


def print_explanation_json(source: ParsedInput, known_failures: KnownFailureIndex) -> None:
    print(json.dumps(serialize_explanation(source, known_failures)))


def serialize_explanation(source: ParsedInput, known_failures: KnownFailureIndex) -> dict[str, Any]:
    failures = [_serialize_failure(failure, known_failures) for failure in source.result.failures]
    row = {"path": source.path, "complete": source.result.complete, "failures": failures}
    return row | {"error": source.error} if source.error else row


def _serialize_failure(failure: Failure, known_failures: KnownFailureIndex) -> dict[str, object]:
    signature, violation = compute_signature(failure), parse_tolerance_violation(failure.message)
    return {
        "test": failure.test,
        "kind": failure.kind,
        "runner": failure.runner,
        "error_type": failure.error_type,
        "message": failure.message,
        "excerpt": failure.excerpt,
        "line": failure.line,
        "passed_on_retry": failure.passed_on_retry,
        "signature": signature and signature.id,
        "seed": failure.seed and get_seed_value(failure.seed),
        "tolerance_ratio": violation and violation.ratio and float(f"{violation.ratio:.7g}"),
        "cause": infer_cause_category(failure),
        "known": known_failures.list_matching_paths(failure),
    }


def print_explanation_text(source: ParsedInput, known_failures: KnownFailureIndex) -> None:
    if source.error:
        typer.secho(f"{source.path}: {source.error}", fg="red", err=True)
        return
    path = os.fsencode(source.path).decode(errors="replace")
    print(_apply_style(f"{path}: {_format_summary(source.result)}", bold=True))
    for failure in source.result.failures:
        _print_failure(failure, known_failures.list_matching_paths(failure))


def _apply_style(text: str, **style: Any) -> str:
    return typer.style(text, **style) if sys.stdout.isatty() else text


def _format_summary(result: ParseResult) -> str:
    retried_count = sum(failure.passed_on_retry for failure in result.failures)
    failed_count = len(result.failures) - retried_count
    summary = f"{failed_count or 'no'} failure{'s' * (failed_count != 1)}" + (
        f", {retried_count} passed on retry" if retried_count else ""
    )
    return summary if result.complete else f"{summary} found; more may have gone wrong"


def _print_failure(failure: Failure, known_paths: list[str]) -> None:
    state = "PASSED ON RETRY" if failure.passed_on_retry else "KNOWN FLAKE" if known_paths else "FAILED"
    label = _apply_style(state, fg="red" if state == "FAILED" else "yellow", bold=True)
    print(f"\n{label} {failure.test or 'outside any test'}" + (f" (line {failure.line})" if failure.line else ""))
    for detail in filter(
        None, (failure.headline[:300], *(f"Same as in {path}" for path in known_paths), *_list_advice(failure))
    ):
        print(f"  {detail}")
    for line in failure.excerpt.splitlines():
        print(_apply_style(f"    | {line}".rstrip(), dim=True))


def _list_advice(failure: Failure) -> list[str]:
    advice = build_advice([failure])
    commands = advice.commands
    labelled = [
        *render_advice_items(advice),
        ("Seed", advice.seed and get_seed_value(advice.seed)),
        ("Reproduce", commands and (commands.seeded or commands.unseeded)),
    ]
    return [f"{label}: {text}" for label, text in labelled if text]
