import base64

import pytest
from github import GithubException


@pytest.mark.parametrize(
    "fields", [{"title": "x" * 257}, {"body": "x" * 65_537}, {"labels": ["x" * 51]}, {"assignees": ["contributor"]}]
)
def test_invalid_issue_is_rejected(repository, remote_repository, fields):
    with pytest.raises(GithubException, match="422"):
        remote_repository.create_issue(**{"title": "Flaky", **fields})
    assert repository.issues == []


def test_check_summary_limit_is_in_bytes(repository, remote_repository):
    with pytest.raises(GithubException, match="422"):
        remote_repository.create_check_run(
            "gate", repository.head.sha, output={"title": "Red", "summary": "é" * 40_000}
        )


def test_issue_list_defaults_to_open_and_includes_pull_requests(repository, remote_repository):
    repository.open_pull_request()
    repository.open_issue("Open", labels=["Flaky"])
    repository.open_issue("Closed", labels=["flaky"]).close_issue()
    assert [issue.number for issue in remote_repository.get_issues()] == [2, 1]
    assert [issue.number for issue in remote_repository.get_issues(state="all", labels=["flaky"])] == [3, 2]


def test_inaccessible_issues_return_errors(fake_github, repository, http_session):
    locked, deleted, moved, hidden = (repository.open_issue("Flaky") for _ in range(4))
    locked.lock_conversation()
    deleted.delete_issue()
    moved.transfer_issue(fake_github.create_repository("acme/sibling", install=repository.installation))
    hidden.transfer_issue(fake_github.create_repository("acme/elsewhere"))
    assert http_session.post(f"{locked.url}/comments", json={"body": "hi"}).status_code == 403
    assert [http_session.get(issue.url, allow_redirects=False).status_code for issue in (deleted, moved, hidden)] == [
        410,
        301,
        404,
    ]
    repository.has_issues = False
    assert http_session.post(f"{repository.url}/issues", json={"title": "Flaky"}).status_code == 410


def test_comment_records_edits_and_reactions(repository, remote_repository):
    pull = repository.open_pull_request()
    posted = remote_repository.get_issue(pull.number).create_comment("first")
    posted.edit("second")
    posted.create_reaction("eyes")
    (comment,) = pull.comments
    assert (comment.author, comment.body, comment.edits, comment.reactions) == (
        "flakebot[bot]",
        "second",
        ["first"],
        ["eyes"],
    )


def test_history_follows_pushes_and_merges(repository, remote_repository):
    root, pull = repository.head, repository.open_pull_request(fork=True, files={"src/a.py": "two"})
    repository.push_commit({"docs/b.md": "text"})
    comparison = remote_repository.compare("main", pull.head.sha)
    assert (comparison.status, comparison.merge_base_commit.sha) == ("diverged", root.sha)
    assert [file.filename for file in remote_repository.get_pull(1).get_files()] == ["src/a.py"]

    merged = pull.merge_into_base()

    assert [commit.sha for commit in remote_repository.get_commits(path="src")] == [merged.sha, root.sha]
    assert [remote_repository.get_contents("src/a.py", ref).decoded_content for ref in (root.sha, "main")] == [
        b"one",
        b"two",
    ]
    assert "docs/b.md" in [node.path for node in remote_repository.get_git_tree("main", recursive=True).tree]


def test_large_file_is_served_only_raw_or_as_blob(repository, remote_repository, http_session):
    content = b"x" * 1_100_000
    repository.push_commit({"large": content})
    listed = remote_repository.get_contents("large")
    assert (listed.encoding, listed.content) == ("none", "")
    assert base64.b64decode(remote_repository.get_git_blob(listed.sha).content) == content
    assert http_session.get(listed.url, headers={"Accept": "application/vnd.github.raw+json"}).content == content
