"""What the JSON report formats share."""

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from bot.domain.failure import Failure
from bot.parsing.reports.document import split_report_text
from bot.parsing.traces.parser import parse_trace


class JsonModel(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, defer_build=True)


def build_failure(test: str | None, error_text: str, file: str | None) -> Failure:
    """Return the failure of `test`, without the control characters and lone surrogates that JSON strings can hold."""
    lines = split_report_text(error_text)
    name, path = (text and " ".join(split_report_text(text)) for text in (test, file))
    return parse_trace(lines).build_failure(name, lines, file=path)
