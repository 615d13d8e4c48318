import re
from pathlib import Path

import pytest
from typer.main import get_command

from bot.cli.app import app
from workers.cli import app as cli_app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_resolves(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in list_anchors(target), f"{path}#{anchor}"


def test_manual_has_every_command_and_only_existing_options():
    commands = get_command(app).commands | get_command(cli_app).commands
    manual = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
    uses = re.findall(rf"flakebot ({'|'.join(commands)})\b([^`\n]*)", manual)
    assert {name for name, _ in uses} == set(commands)
    for name, arguments in uses:
        options = {option for parameter in commands[name].params for option in parameter.opts}
        assert set(re.findall(r"--[\w-]+", arguments)) <= options, (name, arguments)
