"""The log of a step that runs `flakebot stress`."""

from bot.parsing.stress_result import format_result_line
from tests.support.samples import EXIT_CODE_LINE


def build_stress_log(summary):
    report = f"flakebot stress: {summary.result}: {summary.failed_run_count} of {summary.run_count} runs failed\n"
    return f"{report}  {format_result_line(summary)}\n{EXIT_CODE_LINE if summary.result.exit_status else ''}"
