"""`flakebot demo --log`."""

from bot.demo.console import DemoConsole
from bot.demo.scenario import show_quarantine
from tests.support.samples import STEP_HEADER, TIMEOUT_FAILURE, build_pytest_log, create_known_flake


def test_demo_says_why_a_log_without_its_command_is_not_waived(bot, repository, capsys):
    create_known_flake(repository)
    log = build_pytest_log(TIMEOUT_FAILURE).removeprefix(STEP_HEADER)
    show_quarantine(repository, DemoConsole(repository, bot.wait_until_idle), log.encode())
    output = " ".join(capsys.readouterr().out.split())
    assert "Quarantined" in output and "The check does not waive this failure" in output
