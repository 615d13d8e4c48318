"""The `notifications` section of a repository's settings."""

from typing import Annotated, Literal, get_args

from pydantic import AfterValidator
from pydantic_core import PydanticCustomError

from config.environment.channels import DEFAULT_CHANNEL, is_channel_name, normalize_channel_name
from config.repository.fields import OneOrMany, SettingsSection, SingleLineText
from config.repository.issues import OwnerList

NotificationEvent = Literal["new-flake", "broken-base", "quarantine-ending", "fix-confirmed", "fix-failed", "digest"]


def _validate_channel(name: str) -> str:
    if not is_channel_name(name):
        raise PydanticCustomError("channel", "Name a channel of the service, such as `storage` for NOTIFY_URL_STORAGE")
    return normalize_channel_name(name)


class NotificationRule(SettingsSection):
    """Selects events for one of the operator's channels. A repository can never name a URL."""

    channel: Annotated[SingleLineText, AfterValidator(_validate_channel)] = DEFAULT_CHANNEL
    events: Annotated[tuple[NotificationEvent, ...], OneOrMany] = get_args(NotificationEvent)
    owners: OwnerList = ()  # Empty selects every owner.
