"""The databases, brokers and folders that operators really have."""

import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress

import psycopg
import pytest

from ridgeprobe import InvalidInput
from ridgeprobe_store import backup, broker, keys
from ridgeprobe_store.database import Database
from ridgeprobe_store.migrations import open_database
from ridgeprobe_store.settings import Settings
from tests.support.deployment import ENVIRONMENT, Deployment
from tests.support.servers import Redis, spare_port, until


@pytest.mark.parametrize("name", ["what?", "100%", "a%41b", "x#y @z"])
def test_any_folder_holds_its_own_database_and_backups(tmp_path, name):
    folder = tmp_path / name
    with closing(open_database(Settings(data=folder).url)) as database:
        keys.create(database, "team")
        backup.back_up(database, folder / "all.db")
    assert list(tmp_path.iterdir()) == [folder]
    assert sorted(path.name for path in folder.iterdir()) == ["all.db", "ridgeprobe.db"]


def test_a_database_that_the_first_release_misplaced_is_still_found(tmp_path):
    with closing(open_database(f"sqlite:///{tmp_path}/what?/ridgeprobe.db")) as database:
        _, secret = keys.create(database, "team")
    with closing(open_database(Settings(data=tmp_path / "what?").url)) as database:
        assert keys.owner_of(database, secret) == "team"


def test_an_old_sqlite_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 26, 0))
    with pytest.raises(InvalidInput, match=r"needs 3\.35"):
        Database(f"sqlite:///{tmp_path}/ridgeprobe.db")


def test_a_backup_goes_through_pipes_as_a_container_needs(tmp_path):
    script = """ridgeprobe keys create team --data a > /dev/null
    ridgeprobe backup - --data a | ridgeprobe restore - --data b && ridgeprobe keys list --data b"""
    printed = subprocess.check_output(
        ["sh", "-c", script], cwd=tmp_path, env=ENVIRONMENT, text=True
    )
    assert "team" in printed


@pytest.mark.thorough
def test_a_postgres_that_will_not_have_us_gets_one_line(postgres, tmp_path):
    url = postgres.new_database()
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE ROLE guarded LOGIN PASSWORD 'right'")
    started = {
        # PostgreSQL 15 lets a new role create no table.
        cause: subprocess.Popen(
            ["ridgeprobe", *words],
            env=Deployment(tmp_path, database_url=address).environment,
            stderr=subprocess.PIPE,
            text=True,
        )
        for cause, words, address in (
            (
                "password authentication",
                ["serve", "--port", "0"],
                url.replace("test@", "guarded:x@"),
            ),
            ("permission denied", ["jobs"], url.replace("test@", "guarded:right@")),
            ("refused", ["keys", "list"], url.replace(str(postgres.port), str(spare_port()))),
        )
    }
    for cause, process in started.items():
        (line,) = process.communicate()[1].splitlines()
        assert cause in line and process.returncode == 1


def test_the_store_works_through_pgbouncer_in_transaction_mode(postgres, require):
    program = require(shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer"), "PgBouncer")
    port, name = spare_port(), postgres.new_database().rpartition("/")[2]
    (settings := postgres.home / "pgbouncer.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=test\n[pgbouncer]\n"
        f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        "pool_mode = transaction\ndefault_pool_size = 1\n"
    )
    url = f"postgresql://test@127.0.0.1:{port}/{name}"

    def answers():
        with suppress(psycopg.OperationalError), psycopg.connect(url):
            return True

    with subprocess.Popen([program, "-q", settings], **postgres.as_owner) as bouncer:
        try:
            until(answers)
            # Both share one session on the server, where their prepared statements would collide.
            with closing(open_database(url)) as first, closing(open_database(url)) as second:
                for database in (first, second) * 8:
                    assert keys.owner_of(database, keys.create(database, "team")[1]) == "team"
        finally:
            bouncer.kill()


def test_another_programs_celery_settings_are_not_ours(monkeypatch):
    for name in ("BROKER_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"):
        monkeypatch.setenv(f"CELERY_{name}", "redis://127.0.0.1:1/9")
    app = broker.connect("redis://127.0.0.1:2/0", patient=False)
    assert (app.connection_for_write().port, app.connection_for_read().port) == (2, 2)
    assert app.conf.result_backend is None


def test_a_redis_certificate_is_checked(tmp_path, require):
    require(shutil.which("redis-server") and shutil.which("openssl"), "redis-server or openssl")
    key, certificate, port = tmp_path / "key.pem", tmp_path / "cert.pem", spare_port()
    subprocess.run(
        [
            *"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test".split(),  # noqa: SIM905
            *("-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate),
        ],
        check=True,
        capture_output=True,
    )
    tls = ["--tls-port", str(port), "--tls-cert-file", certificate, "--tls-key-file", key]

    def connect(host, query=""):
        app = broker.connect(f"rediss://{host}:{port}/0{query}", patient=False)
        with app.connection_for_write() as connection:
            return connection.ensure_connection(max_retries=0).connected

    with closing(Redis(*tls, "--tls-auth-clients", "no")):
        assert connect("127.0.0.1", f"?ssl_ca_certs={certificate}")
        for host, query in (("127.0.0.1", ""), ("localhost", f"?ssl_ca_certs={certificate}")):
            with pytest.raises(Exception, match="certificate verify failed"):
                connect(host, query)
