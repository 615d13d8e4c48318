"""The JSON form of a stored parse result. It has its own module, so that parsing a log does not import pydantic."""

from pydantic import TypeAdapter

from bot.domain.failure import ParseResult

PARSE_RESULT_ADAPTER = TypeAdapter(ParseResult)
