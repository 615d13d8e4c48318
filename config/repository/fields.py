"""Field types and the base class of the settings sections."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

OneOrMany = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
SingleLineText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, pattern=r"^[^\x00-\x1f]*$")]
Wildcards = Annotated[tuple[Annotated[SingleLineText, Field(max_length=256)], ...], OneOrMany]


class SettingsSection(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", alias_generator=lambda name: name.replace("_", "-"), serialize_by_alias=True
    )
