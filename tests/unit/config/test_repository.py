import re

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from config.repository.errors import InvalidSettingsError
from config.repository.settings import RepositorySettings, parse_repository_settings
from tests.support.paths import PROJECT_ROOT

FULL_SETTINGS = """\
comments: when-excused
ignore-checks: ["docs *", "test [py3.?]"]
issues:
  enabled: no
  labels: [flaky, 1.10, café]
retry:
  author-limit: 0
"""


def list_errors(data):
    with pytest.raises(InvalidSettingsError) as raised:
        parse_repository_settings(data)
    return raised.value.errors


@pytest.mark.parametrize("data", [b"", b"\xef\xbb\xbf", b"# nothing\r\n", b"---\n", b"issues:\n  # enabled: false\n"])
def test_empty_file_gives_defaults(data):
    assert parse_repository_settings(data) == RepositorySettings()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", " \n\n"])
def test_every_key_is_parsed_in_any_encoding(encoding, line_end):
    parsed = parse_repository_settings(FULL_SETTINGS.replace("\n", line_end).encode(encoding))
    assert (parsed.comments, parsed.issues.enabled, parsed.retry.author_limit) == ("when-excused", False, 0)
    assert parsed.issues.labels == ("flaky", "1.10", "café")
    assert RepositorySettings.model_validate(parsed.model_dump(mode="json")) == parsed


def test_only_star_and_question_mark_are_wildcards():
    names = ["docs / build", "Docs x", "docs", "test [py3.9]", "test p", "test [py3.12]", "my docs x"]
    assert list(filter(parse_repository_settings(FULL_SETTINGS.encode()).is_check_ignored, names)) == [
        "docs / build",
        "Docs x",
        "test [py3.9]",
    ]


def test_many_stars_do_not_backtrack():
    assert not parse_repository_settings(b"ignore-checks: " + b"a*" * 100 + b"b").is_check_ignored("a" * 1000)


def test_string_is_accepted_as_list():
    assert parse_repository_settings(b"ignore-checks: lint").ignore_checks == ("lint",)


@pytest.mark.parametrize(
    ("data", "line", "words"),
    [
        (b"\ncoments: never", 2, "Did you mean `comments`?"),
        (b"comments: Nevr", 1, "Did you mean `never`?"),
        (b"comments: false", 1, "Use one of `on-failure`, `when-excused`, `never`."),
        (b"retry:\r\n  author_limit: 1", 2, "Did you mean `author-limit`?"),
        (b"issues:\nlabels: [a]", 2, "Indent `labels` under `issues:`."),
        (b"issues:\n  comments: never", 2, "Move `comments` to the top level."),
        (b"issues: false", 1, "`enabled`"),
        (b"retry:\n  author-limit: -1", 2, "Use 0 or more."),
        (b"retry:\n  author-limit: true", 2, "Use a whole number."),
        (b"issues:\n  labels:\n    - a\n    - " + b"x" * 51, 4, "at most 50"),
        (b"comments: never\n\ncomments: never", 3, "Merge it with the one on line 1."),
        (b"issues:\n\tenabled: true", 2, "not tabs"),
        (b"ignore-checks: *lint*", 1, "Put quotes"),
        (b"ignore-checks: !lint", 1, "Put quotes"),
        (b"ignore-checks: 'lint\n\ncomments: never", 1, "not valid YAML"),
        (b"```yaml\ncomments: never\n```", 1, "Markdown fence"),
        (b"comments:\xc2\xa0never\nretry: {}", 1, "no-break space"),
        (b"comments:never", 1, "a space after each colon"),
        (b"\n# caf\xe9", 2, "UTF-8"),
        (b"#" * 70_000, 1, "larger than 64 KB"),
        (b"[" * 5000, 1, "nested too deeply"),
        (b"a: &a [*a]", 1, "nested too deeply"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_error_has_line_and_fix(data, line, words):
    [error] = list_errors(data)
    assert error.line == line
    assert words in str(error)


def test_all_errors_are_listed_in_line_order():
    assert [error.line for error in list_errors(b"a: 1\ncomments: x\nretry: {}\nretry: {}")] == [1, 2, 4]


def test_alias_bomb_is_rejected():
    levels = [f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]" for n in range(9)]
    [error] = list_errors("\n".join(["a0: &a0 x", *levels]).encode())
    assert "Aliases" in error.problem


def test_quoted_text_cannot_leave_its_code_span():
    [error] = list_errors(b'"`\\n@team": 1')
    assert error.problem == "`@team` is not a setting."


YAML_FRAGMENTS = [
    *FULL_SETTINGS.split(),
    *"\n\t[]{}:,-?'\"|>%#",
    ": ",
    "\n  ",
    "&a ",
    "*a",
    "!!int ",
    "<<",
    '"\\ud800"',
    '"\\UFFFFFFFF"',
]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.binary() | st.lists(st.sampled_from(YAML_FRAGMENTS)).map(lambda pieces: "".join(pieces).encode()))
def test_any_file_gives_settings_or_errors(data):
    try:
        parsed = parse_repository_settings(data)
    except InvalidSettingsError as error:
        assert error.errors and all(error.line > 0 and error.fix for error in error.errors)
    else:
        assert RepositorySettings.model_validate(parsed.model_dump(mode="json")) == parsed


def test_manual_shows_every_key_with_its_default():
    manual = (PROJECT_ROOT / "docs/settings.md").read_text()
    defaults, *examples = re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)
    assert yaml.safe_load(defaults) == RepositorySettings().model_dump(mode="json")
    assert all(parse_repository_settings(example.encode()) != RepositorySettings() for example in examples)
