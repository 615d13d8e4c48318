"""Merging a repository's settings over its owner's, which come from the owner's `.github` repository."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Any, NamedTuple

from config.repository.settings import deserialize_repository_settings

OWNER_REPOSITORY_NAME = ".github"
# Publishing private output is each repository's own decision.
NEVER_INHERITED_KEYS = frozenset({"quote-private-output"})

type StoredSettings = dict[str, Any]


class SettingSource(StrEnum):
    DEFAULT = "default"
    OWNER = "organization"
    REPOSITORY = "repository"
    INVALID_FILE = "invalid file"  # The dry run that applies while a file has never been valid.


type SettingsLayers = list[tuple[SettingSource, StoredSettings]]  # Later layers override earlier ones.


class EffectiveSetting(NamedTuple):
    key: str  # with dots between sections, such as `retry.never`
    value: object
    source: SettingSource


def get_owner_repository_name(full_name: str) -> str:
    return f"{full_name.partition('/')[0]}/{OWNER_REPOSITORY_NAME}"


def build_layer(
    source: SettingSource, last_valid: StoredSettings | None, *, is_file_invalid: bool
) -> tuple[SettingSource, StoredSettings]:
    """Return one file's layer. An invalid file without earlier settings gives a dry run, since it may ask for one."""
    if is_file_invalid and not last_valid:
        return SettingSource.INVALID_FILE, {"dry-run": True}
    excluded_keys = NEVER_INHERITED_KEYS if source is SettingSource.OWNER else ()
    return source, {key: value for key, value in (last_valid or {}).items() if key not in excluded_keys}


def merge_layers(layers: SettingsLayers) -> StoredSettings:
    """Merge `layers` key by key, also inside sections. A list replaces the inherited list."""
    merged: StoredSettings = {}
    for _, settings in layers:
        for key, value in settings.items():
            merged[key] = merged.get(key, {}) | value if isinstance(value, dict) else value
    return merged


def list_effective_settings(layers: SettingsLayers) -> list[EffectiveSetting]:
    """List every setting with its value and the layer that set it."""
    sources = {key: source for source, settings in layers for key, _ in _flatten_sections(settings)}
    effective = deserialize_repository_settings(merge_layers(layers)).model_dump(mode="json")
    return [
        EffectiveSetting(key, value, sources.get(key, SettingSource.DEFAULT))
        for key, value in _flatten_sections(effective)
    ]


def _flatten_sections(settings: StoredSettings) -> Iterator[tuple[str, object]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{inner_key}", inner_value) for inner_key, inner_value in value.items())
        else:
            yield key, value
