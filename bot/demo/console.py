"""Prints to the terminal what the bot has written since the previous call."""

from collections.abc import Callable

from rich.console import Console
from rich.markdown import Markdown
from rich.panel import Panel
from rich.text import Text

from bot.fakes.github.issues import Issue
from bot.fakes.github.pull_requests import PullRequest
from bot.fakes.github.repository import Repository


class DemoConsole:
    def __init__(self, repository: Repository, wait_until_idle: Callable[[], None]) -> None:
        self._repository, self._wait_until_idle = repository, wait_until_idle
        self._console = Console(width=min(Console().width, 110))
        self._printed_texts: dict[str, str] = {}

    def print_step(self, description: str) -> None:
        self._console.print(Text(f"\n▸ {description}", style="bold cyan"))

    def print_bot_updates(self) -> None:
        self._wait_until_idle()
        bot_login = self._repository.github.bot_login
        for thread in self._repository.issues_by_number.values():
            if thread.author == bot_login:
                self._print_issue(thread)
            for comment in thread.comments:
                if comment.author == bot_login:
                    self._print_panel(f"comment {comment.id}", f"comment on #{thread.number}", comment.body)
                elif comment.reactions and self._record_if_changed(f"reaction {comment.id}", "👍"):
                    self._console.print(Text(f"  flakebot reacts with 👍 to {comment.body}"))
            if isinstance(thread, PullRequest):
                self._print_check(thread)

    def _print_issue(self, issue: Issue) -> None:
        key, body = f"issue {issue.number}", issue.body or ""
        if key not in self._printed_texts:
            self._print_panel(key, f"issue #{issue.number}: {issue.title}", body)
        elif self._record_if_changed(key, body):
            self._console.print(Text(f"  flakebot updates issue #{issue.number}, and notifies nobody"))

    def _print_check(self, pull_request: PullRequest) -> None:
        check_runs = pull_request.head.check_runs
        if check_runs and check_runs[-1].conclusion:
            check = check_runs[-1]
            line = f"  the flakebot check on #{pull_request.number}: {check.conclusion}. {check.output['title']}"
            if self._record_if_changed(f"check {pull_request.number}", line):
                self._console.print(Text(line, style="green" if check.conclusion == "success" else "red"))

    def _print_panel(self, key: str, title: str, body: str) -> None:
        verb = "edits its" if key in self._printed_texts else "writes"
        if self._record_if_changed(key, body):
            expanded_body = body.replace("<details><summary>", "*").replace("</summary>", ":*")
            heading = Text(f"flakebot {verb} {title}")
            self._console.print(Panel(Markdown(expanded_body), title=heading, title_align="left"))

    def _record_if_changed(self, key: str, text: str) -> bool:
        previous_text, self._printed_texts[key] = self._printed_texts.get(key), text
        return previous_text != text
