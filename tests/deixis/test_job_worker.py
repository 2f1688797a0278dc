import subprocess
import sys
from pathlib import Path


def test_a_job_worker_starts_without_the_libraries_that_few_jobs_need(tmp_path, monkeypatch):
    monkeypatch.setenv("DEIXIS_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "deixis.settings")
    monkeypatch.setenv("CELERY_SKIP_CHECKS", "1")
    script = "from deixis.launcher.job_worker import app, sys; app.loader.init_worker(); print(*sys.modules)"
    loaded = set(
        subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[2], text=True).split()
    )
    assert "jobs.runner" in loaded
    assert not loaded & {"numpy", "jsonschema", "requests", "prompt_toolkit"}
