"""ridgeprobe as users run it: real processes, with embedded workers or with Celery."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx

from ridgeprobe import Client
from tests.support.servers import Redis, family, send, spare_port, until

PROGRAMS = Path(sys.executable).parent
ENVIRONMENT = {
    **{name: value for name, value in os.environ.items() if not name.startswith("RIDGEPROBE_")},
    "PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}",
    "OPENBLAS_NUM_THREADS": "1",
    "RIDGEPROBE_FIT": "quick",
}


class Deployment:
    """With ``postgres`` it runs Celery. ``settings`` are lower-case, without their prefix."""

    def __init__(self, home, postgres=None, environment=(), **settings):
        self.home, self.postgres, self.port = Path(home), postgres, spare_port()
        self.redis, self.workers, self._started = postgres and Redis(), [], []
        if postgres:
            settings = {
                "database_url": postgres.new_database(),
                "broker_url": self.redis.url,
            } | settings
        settings = {"data": self.home / "data", "workers": 1} | settings
        named = {f"RIDGEPROBE_{name.upper()}": str(value) for name, value in settings.items()}
        self.environment = ENVIRONMENT | named | dict(environment)
        self.database_url = (
            settings.get("database_url") or f"sqlite:///{settings['data']}/ridgeprobe.db"
        )
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=120, trust_env=False)

    def __enter__(self):
        try:
            if self.postgres:
                self.start_worker()
            self.start_service()
            until(lambda: self.http.get("/readyz").is_success)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in self._started:
            if process.poll() is None:
                send(family(process.pid))
            process.wait()
        self.http.close()
        if self.redis:
            self.redis.close()

    def spawn(self, *words):
        with (self.home / "log").open("ab") as log:
            process = subprocess.Popen(
                ["ridgeprobe", *map(str, words)], env=self.environment, stdout=log, stderr=log
            )
        self._started.append(process)
        return process

    def run(self, *words):
        command = ["ridgeprobe", *map(str, words)]
        return subprocess.run(
            command, env=self.environment, capture_output=True, text=True, timeout=120
        )

    def start_worker(self):
        self.workers.append(self.spawn("worker"))

    def start_service(self):
        self.service = self.serve_on(self.port)

    def serve_on(self, port):
        process = self.spawn("serve", "--port", port)

        def answers():
            assert process.poll() is None, (self.home / "log").read_text()[-3000:]
            with suppress(httpx.TransportError):
                return self.http.get(f"http://127.0.0.1:{port}/healthz").is_success

        until(answers)
        return process

    def stepping_processes(self):
        """Return the processes that run steps: those with a heartbeat process of their own."""
        found = []
        for top in self.workers or [self.service]:
            for process in family(top.pid):
                with suppress(Exception):
                    if "ridgeprobe_worker.heartbeat" in process.cmdline():
                        found.append(process.parent())
        return found

    def client(self, key=None, **options):
        return Client(
            self.url, key, **{"journal": self.home / "journal", "patience": 120} | options
        )

    def events(self, name):
        lines = (self.home / "log").read_text().splitlines()
        return [json.loads(line) for line in lines if f'"event": "{name}"' in line]
