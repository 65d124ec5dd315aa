"""The wheel and the container files. No container engine is used."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from ridgeprobe import load
from tests.support import exports, jobs
from tests.support.deployment import ENVIRONMENT, Deployment
from tests.support.servers import until

ROOT = Path(__file__).parents[2]
COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    """Run the command line of a wheel that is built from what the image copies."""
    source, site = map(tmp_path_factory.mktemp, ("source", "site"))
    for line in re.findall(r"^COPY (.*)", (ROOT / "Dockerfile").read_text(), re.M):
        for name in shlex.split(line)[:-1]:
            assert f"!{Path(name).parts[0]}\n" in (ROOT / ".dockerignore").read_text()
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=source, check=True
    )
    shutil.unpack_archive(next((source / "dist").glob("*.whl")), site, "zip")
    assert (site / "ridgeprobe_service" / "static" / "jobs.js").exists()
    return lambda folder, line: subprocess.check_output(
        [sys.executable, "-m", "ridgeprobe_cli", *line.split()],
        cwd=folder,
        env=ENVIRONMENT | {"PYTHONPATH": str(site)},
        text=True,
    )


def test_the_wheel_answers_a_question_and_exports_the_model(from_wheel, tmp_path):
    (tmp_path / "inputs.csv").write_text("name,lower,upper\na,0,1\nb,0,1\n")
    line = "learn inputs.csv --budget 20 --above 1.8 --python math:fsum --save y.npz --seed 0"
    found = re.search(r"above 1.8 is (\S+) ", from_wheel(tmp_path, line))[1]
    assert float(found) == pytest.approx(0.02, rel=0.05)
    from_wheel(tmp_path, "export y.npz -o y.fmu")
    values, _ = exports.in_fmu(load(tmp_path / "y.npz"), [[0.25, 0.5]], tmp_path / "y.fmu")
    assert values == pytest.approx(0.75, abs=0.01)


@pytest.mark.thorough
def test_the_demo_runs_from_the_wheel(from_wheel, tmp_path):
    found = json.loads(from_wheel(tmp_path, "demo --budget 150 --json"))
    assert found["runs"] == 150
    assert found["error"] < found["linear_error"] / 2
    assert "Sensitivity" in (tmp_path / "ridgeprobe-demo.html").read_text()


def test_the_dockerfile_passes_its_linter_and_drops_root():
    subprocess.run(["hadolint", ROOT / "Dockerfile"], env=ENVIRONMENT, check=True)
    assert re.findall(r"^USER (.*)", (ROOT / "Dockerfile").read_text(), re.M) == ["10001"]


def test_compose_is_valid_needs_a_secret_and_publishes_one_port(require, tmp_path):
    plugin = (
        shutil.which("docker")
        and not subprocess.run(["docker", "compose", "version"], capture_output=True).returncode
    )
    compose = (
        ["docker", "compose"]
        if plugin
        else [require(shutil.which("docker-compose"), "Docker Compose")]
    )
    for password, valid in (("secret", True), ("", False)):
        environment = os.environ | {"POSTGRES_PASSWORD": password}
        assert (
            subprocess.run([*compose, "config", "-q"], cwd=ROOT, env=environment).returncode == 0
        ) == valid
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    (tmp_path / ".env").write_text("POSTGRES_PASSWORD=secret\nRIDGEPROBE_WORKERS=7\n")
    resolved = yaml.safe_load(subprocess.check_output([*compose, "config"], cwd=tmp_path))
    for name in ("service", "worker"):
        assert resolved["services"][name]["environment"]["RIDGEPROBE_WORKERS"] == "7"
    assert [name for name, service in COMPOSE.items() if "ports" in service] == ["service"]
    assert all("healthcheck" in service for service in COMPOSE.values())


@pytest.mark.thorough
def test_composes_commands_work_as_plain_processes(celery_backend, tmp_path):
    """Only addresses change: the test binds loopback, so it asks for keys by the setting."""
    deployment = Deployment(tmp_path, celery_backend, require_keys=True)

    def local(words):
        host = re.compile(r"0\.0\.0\.0|(?<=//)service")
        return [host.sub("127.0.0.1", word).replace("8000", str(deployment.port)) for word in words]

    def healthy(name):
        check = local(COMPOSE[name]["healthcheck"]["test"][1:])
        return not subprocess.run(check, env=deployment.environment, capture_output=True).returncode

    assert set(COMPOSE["service"]["environment"]) - {"PGPASSWORD"} <= set(deployment.environment)
    try:
        key = deployment.run("keys", "create", "team").stdout
        # Another container's worker is alive all along.
        deployment.environment["RIDGEPROBE_WORKER_NAME"] = "other"
        deployment.start_worker()
        until(lambda: healthy("worker"))
        del deployment.environment["RIDGEPROBE_WORKER_NAME"]
        for name in ("service", "worker"):
            assert not healthy(name)
            deployment.spawn(*local(COMPOSE[name]["command"]))
            until(lambda name=name: healthy(name))
        jobs.serve(job := deployment.client(key).create(**jobs.QUICK))
        jobs.assert_learnt(job.model())
    finally:
        deployment.__exit__()
