"""Real Redis and PostgreSQL servers, on spare loopback ports."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg
import redis


def spare_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def until(condition, seconds=90):
    """Return the first true ``condition()``. The limit only stops a hang."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.05)
    return found


def family(pid):
    with suppress(psutil.NoSuchProcess):
        return [parent := psutil.Process(pid), *parent.children(recursive=True)]
    return []


def send(processes, number=signal.SIGKILL):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def postgres_programs():
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return found and Path(found).resolve().parent


class Redis:
    def __init__(self, *options):
        self.port, self._options = spare_port(), options
        self.url, self.client = (
            f"redis://127.0.0.1:{self.port}/0",
            redis.Redis("127.0.0.1", self.port),
        )
        self.start()

    def start(self):
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen([*command, *self._options], stdout=subprocess.DEVNULL)
        until(self._answers)

    def _answers(self):
        with suppress(redis.ConnectionError):
            return self.client.ping()

    def close(self):
        self.process.kill()
        self.process.wait()


class PostgreSQL:
    def __init__(self):
        self.port, self.home = spare_port(), Path(tempfile.mkdtemp(prefix="ridgeprobe-pg-"))
        # PostgreSQL refuses to run as root.
        self.as_owner = {"cwd": self.home, "user": "nobody" if os.geteuid() == 0 else None}
        if self.as_owner["user"]:
            shutil.chown(self.home, "nobody")
        setup = [postgres_programs() / "initdb", "-D", "data", "-U", "test", "-A", "trust"]
        subprocess.run(
            [*setup, "-E", "UTF8", "--no-sync"], check=True, capture_output=True, **self.as_owner
        )
        rules = self.home / "data" / "pg_hba.conf"
        rules.write_text(f"host all guarded 127.0.0.1/32 scram-sha-256\n{rules.read_text()}")
        self.start()

    def start(self):
        command = [postgres_programs() / "postgres", "-D", "data", "-p", str(self.port), "-k", ""]
        self.process = subprocess.Popen(
            [*command, "-h", "127.0.0.1"], stderr=subprocess.DEVNULL, **self.as_owner
        )
        until(self.answers)

    def url(self, name):
        return f"postgresql://test@127.0.0.1:{self.port}/{name}"

    def answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url("postgres")):
            return True

    def new_database(self):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {(name := f'test_{secrets.token_hex(4)}')}")
        return self.url(name)

    def limit_files(self, pid, size):
        """Limit a server process's file size. Only its own user may."""
        subprocess.run(["prlimit", f"--pid={pid}", f"--fsize={size}:"], **self.as_owner)

    def crash(self):
        """Stop without a checkpoint, so that the next start has to replay the log."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def close(self):
        self.crash()
        shutil.rmtree(self.home)
