from bot.ci.actions import build_job_info
from bot.github.payloads import WorkflowJob


def test_only_the_cleanup_of_another_step_is_no_skipped_step():
    steps = {
        "Set up Python": "success",
        "Test": "failure",
        "Post build checks": "skipped",
        "Post Set up Python": "skipped",
    }
    job = WorkflowJob.model_validate(
        {"id": 1, "run_id": 2, "name": "test", "status": "completed", "conclusion": "failure"}
        | dict.fromkeys(("created_at", "started_at", "completed_at"), "2027-01-01T00:00:00Z")
        | {"steps": [{"name": name, "conclusion": conclusion} for name, conclusion in steps.items()]}
    )
    assert build_job_info(job).skipped_steps == ["Post build checks"]
