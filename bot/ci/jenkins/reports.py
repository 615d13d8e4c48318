"""The test report of a build, which is converted back to JUnit XML and parsed as that."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, tostring

from pydantic import AliasPath, BaseModel, Field

from bot.ci.jenkins.builds import JenkinsBuild
from bot.ci.jenkins.client import BuildNotFoundError, JenkinsClient
from bot.ci.jenkins.stages import Stage
from bot.domain.failure import ParseResult
from bot.parsing.cleaning import clean_lines
from bot.parsing.reports.parser import parse_report

_CASES = "cases[className,name,status,errorDetails,errorStackTrace,flakyFailures[message,stackTrace]]"
_SUITES = f"suites[enclosingBlockNames,{_CASES}]"


class ReportCase(BaseModel):
    class_name: str | None = Field(None, alias="className")
    name: str | None = None
    status: str = ""
    message: str | None = Field(None, alias="errorDetails")
    trace: str | None = Field(None, alias="errorStackTrace")
    flaky_message: str | None = Field(None, validation_alias=AliasPath("flakyFailures", 0, "message"))
    flaky_trace: str | None = Field(None, validation_alias=AliasPath("flakyFailures", 0, "stackTrace"))

    @property
    def failed(self) -> bool:
        return self.status in ("FAILED", "REGRESSION")


class ReportSuite(BaseModel):
    blocks: list[str] | None = Field(None, alias="enclosingBlockNames")
    cases: list[ReportCase] = []

    def is_from_stage(self, stage: Stage) -> bool:
        return set(stage.path) <= {name.removeprefix("Branch: ") for name in self.blocks or ()}


class ChildReport(BaseModel):
    suites: list[ReportSuite] = Field([], validation_alias=AliasPath("result", "suites"))


class JenkinsReport(BaseModel):
    suites: list[ReportSuite] = []
    children: list[ChildReport] = Field([], alias="childReports")


def fetch_suites(client: JenkinsClient, build: JenkinsBuild) -> list[ReportSuite]:
    tree = f"{_SUITES},childReports[result[{_SUITES}]]"
    try:
        report = client.fetch_json(JenkinsReport, f"{build.address.path}/testReport/api/json", tree=tree)
    except BuildNotFoundError:
        return []
    return report.suites + [suite for child in report.children for suite in child.suites]


def select_stage_suites(stage: Stage, stages: list[Stage], suites: list[ReportSuite]) -> list[ReportSuite]:
    """Select the suites that `stage` published.

    The first failed stage also gets those that no failed stage published, so that no failure is dropped.
    """
    failed_stages = [other for other in stages if other.conclusion == "failure"]
    is_first_failed = failed_stages[:1] == [stage]
    return [
        suite
        for suite in suites
        if suite.is_from_stage(stage) or (is_first_failed and not any(map(suite.is_from_stage, failed_stages)))
    ]


def parse_suites(suites: Iterable[ReportSuite]) -> list[ParseResult]:
    """Parse `suites` into one result, or into none if they contain no failure."""
    root = Element("testsuites")
    for suite in suites:
        if cases := [
            _build_case_element(case) for case in suite.cases if case.failed or case.flaky_trace or case.flaky_message
        ]:
            SubElement(root, "testsuite").extend(cases)
    return [parse_report(tostring(root))] if len(root) else []


def _build_case_element(case: ReportCase) -> Element:
    element = Element("testcase", classname=_clean_text(case.class_name), name=_clean_text(case.name))
    message, trace = (case.message, case.trace) if case.failed else (case.flaky_message, case.flaky_trace)
    SubElement(element, "failure" if case.failed else "flakyFailure", message=_clean_text(message)).text = _clean_text(
        trace
    )
    return element


def _clean_text(text: str | None) -> str:
    return "\n".join(clean_lines(text or ""))
