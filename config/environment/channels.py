"""The notification channels that the operator defines in `NOTIFY_URL` and `NOTIFY_URL_<NAME>`."""

import re
from collections.abc import Mapping

lazy from apprise import Apprise
lazy from apprise.utils.parse import parse_urls

DEFAULT_CHANNEL = "default"
_VARIABLE = "NOTIFY_URL"


def is_channel_name(name: str) -> bool:
    return bool(re.fullmatch(r"[\w-]{1,50}", name, re.ASCII))


def normalize_channel_name(name: str) -> str:
    return name.lower().replace("_", "-")


def get_channel_variable(channel: str) -> str:
    """Return the name of the environment variable that defines `channel`."""
    return _VARIABLE if channel == DEFAULT_CHANNEL else f"{_VARIABLE}_{channel.upper().replace('-', '_')}"


def read_channel_urls(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the URL of each channel in `environment`. A blank variable is unset."""
    matches = ((re.fullmatch(rf"{_VARIABLE}(?:_(\w+))?", name), url.strip()) for name, url in environment.items())
    return {normalize_channel_name(match[1] or DEFAULT_CHANNEL): url for match, url in matches if match and url}


def validate_channel_urls(urls: Mapping[str, str]) -> None:
    """Raise `ValueError` unless each value is one Apprise URL. The message omits the URL, which is a secret."""
    for channel, url in urls.items():
        variable = get_channel_variable(channel)
        if len(parse_urls(url)) > 1:  # After a partial failure, a retry would repeat the message to the others.
            raise ValueError(f"{variable} holds several URLs. Give each its own {_VARIABLE}_<NAME>.")
        if not Apprise.instantiate(url):
            raise ValueError(
                f"{variable} is not an Apprise URL, such as slack://..., mailtos://... or jsons://HOST/PATH."
            )
