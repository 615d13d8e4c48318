from config.repository.inheritance import SettingSource, build_layer, list_effective_settings, merge_layers

OWNER_SETTINGS = {"dry-run": True, "retry": {"automatic": False, "never": ["ship"]}, "quote-private-output": True}


def build_layers(owner, repository, *, is_owner_invalid=False, is_repository_invalid=False):
    return [
        build_layer(SettingSource.OWNER, owner, is_file_invalid=is_owner_invalid),
        build_layer(SettingSource.REPOSITORY, repository, is_file_invalid=is_repository_invalid),
    ]


def test_repository_overrides_key_by_key_and_private_output_is_not_inherited():
    merged = merge_layers(build_layers(OWNER_SETTINGS, {"retry": {"never": []}, "comments": "never"}))
    assert merged == {"dry-run": True, "retry": {"automatic": False, "never": []}, "comments": "never"}
    assert OWNER_SETTINGS["retry"]["never"] == ["ship"]


def test_file_that_was_never_valid_gives_a_dry_run():
    assert merge_layers(build_layers({}, {"comments": "never"}, is_owner_invalid=True))["dry-run"]
    assert merge_layers(build_layers({"dry-run": False}, {}, is_repository_invalid=True))["dry-run"]
    assert not merge_layers(build_layers({}, {"dry-run": False}, is_owner_invalid=True))["dry-run"]
    assert merge_layers(build_layers({"comments": "never"}, {}, is_owner_invalid=True)) == {"comments": "never"}


def test_each_effective_setting_names_its_source():
    settings = list_effective_settings(build_layers(OWNER_SETTINGS, {"retry": {"never": []}}))
    assert {
        ("retry.automatic", "organization"),
        ("retry.never", "repository"),
        ("retry.author-limit", "default"),
        ("quote-private-output", "default"),
    } <= {(setting.key, setting.source) for setting in settings}
