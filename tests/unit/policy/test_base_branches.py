import pytest

from bot.policy.base_branches import is_base_branch
from config.repository.settings import DEFAULT_BASE_BRANCHES


@pytest.mark.parametrize("branch", ["release/2", "3.12", "v1.2", "branch-3.5", "shop-0.4.1"])
def test_release_branch_is_a_base_unless_the_settings_list_others(branch):
    assert is_base_branch(branch, DEFAULT_BASE_BRANCHES, "Shop")
    assert not is_base_branch(branch, ("main",), "Shop")


@pytest.mark.parametrize("branch", ["python-3.15", "bump-1.2.3", "dependabot/pip/shop-1.2.3", "3.12-fix", "1234"])
def test_branch_that_only_mentions_a_version_is_not_a_base(branch):
    assert not is_base_branch(branch, DEFAULT_BASE_BRANCHES, "Shop")
