"""The scripts and commands that CI systems, package managers and build tools echo."""

import re

from bot.parsing.cursor import LOOKAHEAD_BYTES, LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import LogParser, on_line
from bot.parsing.shell.programs import CHECKING_PROGRAMS
from bot.parsing.timeline import EchoedCommand, PackageScript, PipelineStep, StepStart

_LINE_START = r"(^|\r|\dZ |[\]|:] |:\d\d )"  # in the raw log: after a timestamp or a label
_PROGRAM = "(" + "|".join(sorted(name.replace(".", r"\.") for name in CHECKING_PROGRAMS)) + ")"
_NOT_A_VERSION = r"(?!\S+ (?:v?\d+\.\d|version|ERR!|WARN|error|warn|notice|info|run v\d|\w+ v\d))"
_RECIPE = rf"(?:cd \S+ && |[A-Z_]+=\S* )*(?:(?:[\w./-]*/)?{_PROGRAM}[\d.]*(?: |$)|\./[\w./-]+(?: [\w./-]|$))"
_MAX_RECIPE_LINES = 50
_ACTION = compile_regex(r"[\w.-]+/[\w./-]+@\S+|\./\.github/\S+")
_VARIABLE = compile_regex(r"  (\w+): (.*)")
_POSIX_SHELL = compile_regex(r"shell: (?:.*[/\\])?(?:ba|z|da)?sh\b", re.IGNORECASE)
_WINDOWS_SHELL = compile_regex(r"pwsh|powershell|cmd\.exe", re.IGNORECASE)


class ScriptParser(LogParser):
    @on_line(r"##\[group\]Run ", r"Run (.*)")
    def parse_step_header(self, match: re.Match[str], cursor: LineCursor) -> None:
        lines = _get_group_lines(cursor)
        shell_index = max((i for i, line in enumerate(lines) if line.startswith("shell: ")), default=len(lines))
        script, shell = "\n".join(lines[:shell_index]) or match[1], "".join(lines[shell_index : shell_index + 1])
        if not shell:
            script = "" if _ACTION.fullmatch(match[1]) or lines[:1] == ["with:"] else script.partition("\nenv:")[0]
        elif _WINDOWS_SHELL.search(shell):
            script = re.sub(r"[`^]\n", " ", script).replace("\\", "/")
        elif re.search(r"python|node|ruby|perl|Rscript|julia", shell) and not _POSIX_SHELL.match(shell):
            script = ""
        variables = lines[lines.index("env:") :] if "env:" in lines else []
        environment = {variable[1]: variable[2] for line in variables if (variable := _VARIABLE.match(line))}
        errexit = not shell or bool(re.search(r" -[a-z]*e", shell))
        self.timeline.add_event(
            StepStart(cursor.line_number, "", cursor.line_number + len(lines), script, environment, errexit)
        )

    @on_line(r"GOFLAGS[=:].*-failfast($|[^=]|=t)")
    def record_go_fail_fast(self, _: re.Match[str], cursor: LineCursor) -> None:
        """Record `-failfast` anywhere in the log: `export`, `go env` or an earlier step can set GOFLAGS."""
        self.state.mark_fail_fast()

    @on_line(r"\[Pipeline\] ", r"\[Pipeline\] ")
    def parse_pipeline_step(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.timeline.add_event(PipelineStep(cursor.line_number, ""))

    @on_line(r"> [\w@/.-]+@[\w.+-]* \w", r"> (?P<package>@?[^\s@]*)@\S* (?P<task>[\w:.-]+)(?: \S+)?$")
    @on_line(rf"{_LINE_START}> [\w:.-]+\s*$", r"> (?P<package>)(?P<task>[\w:.-]+)$")  # a package without a version
    def parse_npm_script(self, match: re.Match[str], cursor: LineCursor) -> None:
        lines = cursor.peek_lines_after(limit=1)
        if lines and lines[0].startswith("> "):
            script = PackageScript(cursor.line_number, cursor.label, lines[0][2:], match["package"], match["task"])
            self.timeline.add_event(script)

    @on_line(rf"{_LINE_START}\$ [\w./]", r"\$ (.+)")
    def parse_yarn_script(self, match: re.Match[str], cursor: LineCursor) -> None:
        """Record a script of Yarn, pnpm or Bun, or a job's command on GitLab or Travis."""
        self.timeline.add_event(PackageScript(cursor.line_number, cursor.label, match[1]))

    @on_line(r"\w\$ [\w./]", r"([\w@/.-]+) ([\w:-]+)\$ (.+)")
    def parse_recursive_pnpm_script(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.timeline.add_event(
            PackageScript(cursor.line_number, f"{match[1]} {match[2]}: ", match[3], match[1], match[2])
        )

    @on_line(rf"{_LINE_START}\+ [a-z./]", rf"\+ {_NOT_A_VERSION}((?!\S+[@=:,])[a-z./].*)")
    def parse_traced_command(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.timeline.add_event(EchoedCommand(cursor.line_number, cursor.label, match[1], is_traced=True))

    @on_line(
        r": commands(_post)?\[\d+\]", r"\S+(?: run-test)?: commands(?:_post)?\[\d+\](?:[^>|]*>| \|) (?P<script>.+)"
    )
    @on_line(r"nox > [a-z./]", r"nox > (?P<script>[a-z./].*[^.])$")
    @on_line(
        rf"({_LINE_START}|bin/|&& |=[\w.]+ ){_PROGRAM}[\d.]*( |\s*$)|{_LINE_START}\./[\w./-]+( [\w./-]|\s*$)",
        rf"{_NOT_A_VERSION}(?!nox >)(?P<script>{_RECIPE}.*)",
    )
    def parse_echoed_command(self, match: re.Match[str], cursor: LineCursor) -> None:
        """Record a command. make does not mark its recipes, so only known programs and scripts are recognised."""
        lines = [match["script"]]
        if lines[0].endswith("\\"):
            following = cursor.peek_lines_after(limit=_MAX_RECIPE_LINES)
            lines += following[: next((i for i, line in enumerate(following) if not line.endswith("\\")), 0) + 1]
        self.timeline.add_event(EchoedCommand(cursor.line_number, cursor.label, "\n".join(lines)))


def _get_group_lines(cursor: LineCursor) -> list[str]:
    """Return the lines up to `##[endgroup]`, which is searched for in the raw log because cleaning removes it."""
    end = cursor.window.find(b"##[", cursor.end, cursor.start + LOOKAHEAD_BYTES)
    while end >= 0 and not cursor.window.startswith((b"##[endgroup]", b"##[group]Run "), end):
        end = cursor.window.find(b"##[", end + 1, cursor.start + LOOKAHEAD_BYTES)
    if end < 0 or not cursor.window.startswith(b"##[endgroup]", end):
        return []
    return cursor.peek_lines_after(limit=max(0, cursor.window.count(b"\n", cursor.end, end) - 1))
