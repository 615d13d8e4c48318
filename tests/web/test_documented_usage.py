"""What docs/dashboard.md tells people to do."""

import re

from tests.support.dashboard import build_timeout_failure
from tests.support.paths import PROJECT_ROOT

MANUAL = (PROJECT_ROOT / "docs/dashboard.md").read_text(encoding="utf-8")


def test_documented_paths_serve_html_and_json(site, history):
    group_id = history.add_run(build_timeout_failure("test_pay"), pull=12)
    paths = re.findall(r'/OWNER/REPO[^`"]*', MANUAL)
    assert len(paths) > 5
    for documented_path in paths:
        path = documented_path.replace("/OWNER/REPO", history.path).replace("ID", str(group_id))
        assert site.fetch_page(path).status_code == 200, path
        assert site.fetch_page(f"/api/repos{path}").json()["repository"]["name"] == history.repo.full_name
