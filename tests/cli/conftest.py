import json
import subprocess

import pytest

from tests.support.deployment import ENVIRONMENT


class Shell:
    """Runs commands in a scratch folder."""

    def __init__(self, home, server=None):
        self.home, self.environment = (
            home,
            ENVIRONMENT | ({"RIDGEPROBE_SERVER": server} if server else {}),
        )

    def start(self, *words):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(list(map(str, words)), cwd=self.home, env=self.environment, **pipes)

    def program(self, *words, code=0):
        process = self.start(*words)
        self.out, self.err = process.communicate()
        assert (process.returncode, "Traceback" in self.err) == (code, False), self.out + self.err
        return self.err if code else self.out

    def __call__(self, *words, code=0):
        return self.program("ridgeprobe", *words, code=code)

    def json(self, *words):
        return json.loads(self(*words, "--json"))


@pytest.fixture
def alone(tmp_path):
    return Shell(tmp_path)


@pytest.fixture
def served(tmp_path, service):
    return Shell(tmp_path, service.url)
