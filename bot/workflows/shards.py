"""Recognizing the jobs that are shards of one test suite."""

import re
from dataclasses import dataclass

from bot.workflows.model import NameField
from bot.workflows.names import JobMatch, is_truncated

_SHARD_WORDS = r"shard|split|partition|chunk|slice|bucket"
_NUMBERED_WORDS = rf"{_SHARD_WORDS}|group|index|idx|batch|part"
_TOTAL_KEY = re.compile(rf"(?=.*(?:{_NUMBERED_WORDS}|job|node))(?=.*(?:total|count))|total$")
_FRACTION = re.compile(r"(?i)(?<![\d./])([0-9]{1,3})(?: ?/ ?|[ _-]of[ _-])([0-9]{1,3})(?![\w./])")
_LABELLED_NUMBER = re.compile(rf"(?i)(?<![a-z])(?:{_NUMBERED_WORDS})[ _:#=-]{{0,2}}([0-9]{{1,3}})(?![\w.])")
_BARE_NUMBER = re.compile(r"(?:(?<=[(\[#])|(?<=, ))[0-9]{1,3}(?=[,)\]]|$)|(?<=[ _-])[0-9]{1,2}$")
_REMOVED = "\0"

type _Span = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Suite:
    name: str  # the job's name without the part that is, or may be, its shard
    is_sharded: bool | None  # None if unsure


def get_suite(job_name: str, match: JobMatch | None = None) -> Suite:
    """Return the suite of the job `job_name`. `match` is its definition, from `find_job`."""
    fields = match.fields if match else ()
    shard_spans = [
        number.span()
        for number in _FRACTION.finditer(job_name)
        if int(number[1]) <= int(number[2]) and not any(_is_platform_pair(field, number.span()) for field in fields)
    ]
    shard_spans += [number.span(1) for number in _LABELLED_NUMBER.finditer(job_name)]
    possible_spans, platform_spans = list[_Span](), list[_Span]()
    for field in fields:
        spans = {True: shard_spans, None: possible_spans, False: platform_spans}
        spans[_is_shard_field(field, job_name[field.start : field.end])].append((field.start, field.end))
    if not shard_spans:
        possible_spans += [
            number.span()
            for number in _BARE_NUMBER.finditer(job_name)
            if not any(start <= number.start() < end for start, end in platform_spans)
        ]
    is_sharded = None if possible_spans or is_truncated(job_name) else bool(shard_spans)
    return Suite(_remove_spans(job_name, shard_spans + possible_spans), is_sharded)


def _is_platform_pair(field: NameField, span: _Span) -> bool:
    """Return whether `field` is a version at the start of `span`, as in `Java 8 / 11`."""
    return field.start == span[0] and bool(re.search(r"(?i)version|java|jdk|python|node$", field.key))


def _is_shard_field(field: NameField, value: str) -> bool | None:
    key = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", field.key).lower()
    is_number = value.isdecimal() or bool(_FRACTION.fullmatch(value))
    if re.search(rf"{_SHARD_WORDS}|(?<![a-z])(?:{_NUMBERED_WORDS})s?(?![a-z])", key) or _TOTAL_KEY.match(key):
        return True if is_number else None  # `group: [unit, browser]` may be fixed suites.
    if field.is_counter and "version" not in key:
        return True if re.search(r"instance|thread|worker|container|runner|node", key) else None
    return False


def _remove_spans(name: str, spans: list[_Span]) -> str:
    """Return `name` without `spans`, and without the separators and brackets that they leave unused."""
    for start, end in spans:
        name = name[:start] + _REMOVED * (end - start) + name[end:]
    name = re.sub(r"\0(?:\0|(?:/|, | of )\0)*", _REMOVED, name)
    name = re.sub(r" ?[(\[]\0[)\]]|(?<=[(\[])\0, |(?:, | - |[ _#:-]{1,2})?\0", "", name)
    return name.strip() if spans else name
