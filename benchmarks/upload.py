"""The duration of `flakebot upload`, with a real service on loopback: `python benchmarks/upload.py`."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from bot.fakes.github.server import FakeGitHub
from bot.fakes.service_process import prepare_service_environment, run_service_process, wait_until

FLAKEBOT = str(Path(sys.executable).with_name("flakebot"))
SAMPLE_DIRECTORY = Path(__file__).parent.parent / "tests" / "fixtures" / "tensorkit"
RUN_COUNT = 5


def write_inputs(directory: Path) -> dict[str, Path]:
    log, reports = directory / "large.log", directory / "reports"
    lines = "".join(
        f"[2026-01-02T03:04:05.678Z] [{index:5}] Building CXX object src/op_{index}.cc.o\n" for index in range(14_000)
    )
    with log.open("w") as stream:
        stream.writelines([lines] * (100_000_000 // len(lines)))
        stream.write((SAMPLE_DIRECTORY / "pytest.log").read_text())
    reports.mkdir()
    passing_cases = "".join(f'<testcase classname="a" name="test_{index}"/>' for index in range(100))
    for number in range(1000):
        (reports / f"TEST-{number}.xml").write_text(f'<testsuite tests="100" failures="0">{passing_cases}</testsuite>')
    (reports / "pytest.xml").write_bytes((SAMPLE_DIRECTORY / "pytest.xml").read_bytes())
    return {"1 KB log": SAMPLE_DIRECTORY / "pytest.log", "100 MB log": log, "1,000 reports, 100,000 tests": reports}


def measure_upload(command: list[str], environment: dict[str, str]) -> tuple[float, float]:
    start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    output = subprocess.check_output(command, env=environment, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert "uploaded 1 failure" in output, output
    return time.perf_counter() - start, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    with tempfile.TemporaryDirectory() as directory, FakeGitHub() as github:
        variables = prepare_service_environment(github, Path(directory))
        with run_service_process("serve", variables):
            repository = github.create_repository("acme/shop")
            wait_until(lambda: repository.requests)
            token = subprocess.check_output([FLAKEBOT, "token", repository.full_name], env=variables, text=True)
            job_environment = {"FLAKEBOT_URL": variables["PUBLIC_URL"], "FLAKEBOT_TOKEN": token}
            for name, path in write_inputs(Path(directory)).items():
                command = [FLAKEBOT, "upload", "--commit", repository.head.sha, "--job", name, str(path)]
                wall, cpu = map(
                    median, zip(*(measure_upload(command, job_environment) for _ in range(RUN_COUNT)), strict=True)
                )
                print(f"{name:30} {wall:5.2f} s, of which {cpu:5.2f} s of CPU")


if __name__ == "__main__":
    main()
