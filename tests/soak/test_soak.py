import pytest

from tests.soak.runner import run_soak


def test_nothing_is_lost_or_duplicated(request):
    if not request.config.option.servers:
        pytest.skip("runs with --servers")
    result = run_soak(seed=1, round_count=11)
    assert result.delivery_count >= 5000
    assert result.violations == []
