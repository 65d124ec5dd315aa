"""What users have stored keeps opening. Never rewrite the files under ``formats``."""

import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

import ridgeprobe
from ridgeprobe import InvalidInput
from ridgeprobe_store import backup, jobs, keys, runs
from ridgeprobe_store.errors import Conflict
from ridgeprobe_store.migrations import open_database
from ridgeprobe_store.rows import Account
from ridgeprobe_store.tables import metadata
from tests.support import jobs as shared
from tests.support.deployment import Deployment

VERSIONS = sorted((Path(__file__).parent / "formats").iterdir())


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda path: path.name)
def test_stored_models_predict_as_they_did(folder):
    for name, expected in json.loads((folder / "expected.json").read_text())["models"].items():
        model = ridgeprobe.load(folder / f"{name}.npz")
        for method in ("predict", "std", "gradient"):
            found = getattr(model, method)(expected["points"])
            assert found == pytest.approx(np.array(expected[method]), rel=1e-3, abs=1e-6)
        assert "Surrogate of" in model.report()


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda path: path.name)
@pytest.mark.thorough_on_celery
def test_a_stored_database_opens_whole_and_its_live_job_goes_on(folder, backend, tmp_path):
    expected, deployment = (
        json.loads((folder / "expected.json").read_text()),
        Deployment(tmp_path, backend),
    )
    assert deployment.run("restore", folder / "backup.db").stdout == "Restored 2 jobs.\n"
    with deployment, deployment.client() as client:
        for id_, stored in expected["runs"].items():
            assert [[run["point"], run["values"]] for run in client.job(id_).runs()] == stored
        live, done = (client.job(entry["id"]) for entry in client.jobs())
        shared.assert_learnt(done.model())
        assert shared.serve(live)["state"] == "done"
        shared.assert_learnt(live.model())
        assert client.create(**shared.QUICK).id == next(client.jobs())["id"]


def test_the_migrations_make_the_tables_that_the_code_expects(database):
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_processes_may_migrate_at_once(new_url):
    code = "import sys, ridgeprobe_store.migrations as m; input(); m.open_database(sys.argv[1])"
    command = [sys.executable, "-c", code, new_url()]
    processes = [subprocess.Popen(command, stdin=subprocess.PIPE) for _ in range(4)]
    for process in processes:
        process.stdin.write(b"\n")
        process.stdin.close()
    assert [process.wait() for process in processes] == [0] * 4


def test_a_newer_database_is_refused(new_url):
    with closing(open_database(url := new_url())) as database, database.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = 'v999'"))
    with pytest.raises(Conflict, match="upgrade"):
        open_database(url)


def test_a_backup_restores_jobs_runs_and_keys(database, new_url, tmp_path):
    backup.restore(database, VERSIONS[-1] / "backup.db")
    _, secret = keys.create(database, "team")
    assert backup.back_up(database, tmp_path / "copy.db") == 2
    with closing(open_database(new_url())) as restored:
        backup.restore(restored, tmp_path / "copy.db")
        old, new = (Account(each, "local") for each in (database, restored))
        for job in jobs.page(old, None, 10)[0]:
            assert jobs.get(new, job.id) == jobs.get(old, job.id)
            assert runs.page(new, job.id, 0, 999, True) == runs.page(old, job.id, 0, 999, True)
        assert keys.owner_of(restored, secret) == "team"
        with pytest.raises(Conflict, match="empty"):
            backup.restore(restored, tmp_path / "copy.db")
    (tmp_path / "notes.db").write_text("not a database" * 100)
    with pytest.raises(InvalidInput, match="not a ridgeprobe backup"):
        backup.restore(database, tmp_path / "notes.db")
