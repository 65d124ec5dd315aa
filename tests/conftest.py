import shutil
from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

from benchmarks.running import learn
from ridgeprobe import Box, Learner
from ridgeprobe.fitting.config import FULL, QUICK
from ridgeprobe.problem.view import JobView
from tests.support import jobs
from tests.support.deployment import Deployment
from tests.support.servers import PostgreSQL, postgres_programs

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
threadpool_limits(1)
Learner._config = QUICK
QUICK_FILES = {
    *("test_anchors", "test_archive", "test_containers", "test_domain", "test_gradients"),
    *("test_tables", "test_accounts", "test_dakota", "test_fingerprint", "test_interface"),
    *("test_life", "test_recovery", "test_expressions"),
}
INSTALL = {
    "PostgreSQL": "postgresql",
    "PgBouncer": "pgbouncer",
    "redis-server": "redis-server",
    "redis-server or openssl": "redis-server openssl",
    "curl or jq": "curl jq",
    "Chromium": "chromium",
    "Docker Compose": "docker-compose",
    "gcc or gfortran": "gcc gfortran",
    "prlimit": "util-linux",
}


def pytest_terminal_summary(terminalreporter):
    reasons = [report.longrepr[2] for report in terminalreporter.stats.get("skipped", ())]
    missing = [name for name in INSTALL if f"Skipped: {name} is not installed" in reasons]
    if missing:
        packages = dict.fromkeys(" ".join(map(INSTALL.get, missing)).split())
        terminalreporter.write_line(
            f"{len(reasons)} tests were skipped. To run them, on Debian or Ubuntu: "
            f"sudo apt install {' '.join(packages)}"
        )


def pytest_collection_modifyitems(items):
    """A quick test starts no server, and runs no job to its end."""
    for item in items:
        # Where a scenario is marked as a repeat on Celery, `make test` runs it embedded alone.
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if item.get_closest_marker("thorough_on_celery") and parameters.get("backend") == "celery":
            item.add_marker("thorough")
        local = item.path.parent.name == "seams" or item.path.stem in QUICK_FILES
        served = {"service", "backend", "postgres", "new_url"} & set(item.fixturenames)
        if local and not served:
            item.add_marker("quick")


@pytest.fixture(autouse=True)
def _fit_config(request, monkeypatch):
    """Fits are quick, unless a test is marked as being about their quality."""
    if request.node.get_closest_marker("full_fit"):
        monkeypatch.setattr(Learner, "_config", FULL)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail where a program is missing")
    parser.addoption("--reseed", type=int, default=0, help="add this to the seed of local jobs")


@pytest.fixture(scope="session", autouse=True)
def _reseed(pytestconfig):
    """Show up the tests that pass by their seed. Jobs on a service keep theirs."""
    shift, rng = pytestconfig.getoption("--reseed"), JobView.rng

    def shifted(view, purpose):
        return rng(replace(view, spec=view.spec.replace(seed=view.spec.seed + shift)), purpose)

    with pytest.MonkeyPatch.context() as patch:
        if shift:
            patch.setattr(JobView, "rng", shifted)
        yield


@pytest.fixture(scope="session")
def require(pytestconfig):
    def check(found, name):
        assert name in INSTALL
        if not found:
            stop = pytest.fail if pytestconfig.getoption("--no-skips") else pytest.skip
            stop(f"{name} is not installed")
        return found

    return check


@pytest.fixture(scope="session")
def postgres(require):
    require(postgres_programs(), "PostgreSQL")
    with closing(PostgreSQL()) as server:
        yield server


@pytest.fixture(scope="session")
def celery_backend(require, request):
    require(shutil.which("redis-server"), "redis-server")
    return request.getfixturevalue("postgres")


@pytest.fixture(scope="module", params=["embedded", "celery"])
def backend(request):
    """What :class:`Deployment` needs to run each way."""
    return request.getfixturevalue("celery_backend") if request.param == "celery" else None


@pytest.fixture(scope="module")
def either(backend, tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("either"), backend, workers=2) as deployment:
        yield deployment


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("service")) as deployment:
        yield deployment


@pytest.fixture
def client(service, tmp_path):
    with service.client(journal=tmp_path / "journal") as client:
        yield client


@pytest.fixture(scope="session")
def stored_model(service):
    """The id of a finished model of ``jobs.ridge`` on ``service``."""
    with service.client() as client:
        return jobs.serve(client.create(**jobs.QUICK))["models"]["y"]


@pytest.fixture(scope="session")
def model():
    box = Box(jobs.BOX["lower"], jobs.BOX["upper"])
    return learn(jobs.ridge, box, 100, strategy={"kind": "anchor"}, seed=1)[0].model
