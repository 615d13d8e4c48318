"""The commands that users start, each in a process of its own."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import requests

from bot.fakes.service_process import (
    get_free_port,
    is_port_listening,
    prepare_service_environment,
    run_service_process,
    wait_until,
)
from tests.support.dashboard import extract_page_text
from tests.support.samples import ASSERTION_FAILURE, REPOSITORY_FILES, TIMEOUT_FAILURE, TOTAL_TEST, build_pytest_log

FLAKEBOT = str(Path(sys.executable).with_name("flakebot"))


def run_flakebot(*arguments, **options):
    return subprocess.run([FLAKEBOT, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options)


def test_procfile_processes_work_together(github, tmp_path, database_factory, redis_url):
    variables = prepare_service_environment(github, tmp_path) | {
        "DATABASE_URL": database_factory(),
        "REDIS_URL": redis_url,
    }
    release, *others = re.findall(r"flakebot (\w+)$", Path("Procfile").read_text(), re.MULTILINE)
    assert run_flakebot(release, env=variables).returncode == 0
    with ExitStack() as stack:
        children = [stack.enter_context(run_service_process(command, variables)) for command in others]
        pull = github.create_repository("acme/shop", files=REPOSITORY_FILES).open_pull_request(fork=True)
        run = pull.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
        wait_until(lambda: pull.comments)
        github.error_injector.inject_error(
            "POST .*/rerun-failed-jobs"
        )  # Only the schedule brings the second attempt about.
        pull.add_comment("contributor", "/retry")
        wait_until(lambda: run.attempt == 2)
    assert TOTAL_TEST in pull.comments[0].body
    assert [child.returncode for child in children] == [0, 0, 0]


def test_service_without_credentials_offers_setup_and_rejects_deliveries(github, tmp_path):
    variables = {"GITHUB_API_URL": github.url, "FLAKEBOT_HOME": str(tmp_path), "PORT": str(get_free_port())}
    with subprocess.Popen([FLAKEBOT, "serve"], env=variables, stdout=subprocess.PIPE, text=True) as server:
        link = next(line for line in server.stdout if "token=" in line).split()[-1]
        page, delivery = requests.get(link), requests.post(link.partition("/setup")[0] + "/webhook", b"{}")
        server.terminate()
    assert (page.status_code, delivery.status_code, server.returncode) == (200, 503, 0)


def test_startup_error_names_its_cause(github, tmp_path):
    variables = prepare_service_environment(github, tmp_path)
    taken = github.url.rpartition(":")[2]
    assert "Set HOST or PORT" in run_flakebot("serve", env=variables | {"PORT": taken}).stderr
    assert "REDIS_URL is not set" in run_flakebot("worker", env=variables).stderr
    closed = f"postgresql://127.0.0.1:{get_free_port()}/flakebot"
    assert "Check DATABASE_URL" in run_flakebot("release", env=variables | {"DATABASE_URL": closed}).stderr


def test_demo_runs_inside_project_with_same_package_names(tmp_path):
    for name in ("bot", "config", "workers"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("raise SystemExit('the wrong package')")
    demo = run_flakebot("demo", cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path), "COLUMNS": "110"})
    assert (demo.returncode, demo.stderr) == (0, "")
    expected_phrases = [
        "needs a look",
        "[FLAKY]",
        "@owner",
        "known flake",
        "All jobs passed",
        "Quarantined",
        ": success",
    ]
    assert re.search(
        "(?s)"
        + ".*".join(map(re.escape, [*expected_phrases, "AttributeError", ": failure", "test (2)", "Only quarantined"])),
        demo.stdout,
    )
    assert re.search("(?s)is not proven.*This does not fix.*The runs support the fix", demo.stdout)


def test_demo_dashboard_serves_generated_history_until_terminated(tmp_path):
    (log_path := tmp_path / "job.log").write_text(build_pytest_log(TIMEOUT_FAILURE))  # It shortens the demo.
    command = [sys.executable, "-m", "flakebot", "demo", "--dashboard", "--log", log_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as demo:
        try:
            url, port = next(
                match for line in demo.stdout if (match := re.match(r"Open (\S+:(\d+)/\S+)", line))
            ).groups()
            browser = requests.Session()
            page = extract_page_text(browser.get(re.search(r'class="button" href="(.*?)"', browser.get(url).text)[1]))
        finally:
            demo.terminate()
    assert all(part in page for part in ("Generated data", "test_pay_with_saved_card", "Quarantined until", "Rising"))
    assert (demo.returncode, is_port_listening(int(port))) == (0, False)
