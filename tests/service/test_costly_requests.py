"""No request holds up the service, or another owner, whatever it costs."""

import io
import json
import socket
from contextlib import ExitStack, contextmanager

import numpy as np
import psutil
import pytest

from ridgeprobe import Space
from ridgeprobe_service.side_work import PROCESSES, THREADS
from tests.support.deployment import Deployment
from tests.support.servers import family, until


def market_split():
    """Cornuéjols and Dawande's equalities, which a solver cannot settle in minutes."""
    rows = np.random.default_rng(0).integers(100, size=(5, 40)).tolist()
    names = [f"x{index}" for index in range(40)]
    rules = [
        {"weights": dict(zip(names, row, strict=True))} | dict.fromkeys(("lower", "upper"), half)
        for row in rows
        for half in [sum(row) // 2]
    ]
    inputs = [{"kind": "integer", "lower": 0, "upper": 1}] * 40
    return {"domain": {"kind": "space", "inputs": inputs, "constraints": rules}, "budget": 9}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    deployment = Deployment(tmp_path_factory.mktemp("costly"), require_keys=True)
    deployment.keys = {name: deployment.run("keys", "create", name).stdout.strip() for name in "ab"}
    rng, deployment.models = np.random.default_rng(0), {}
    with deployment:
        for (name, key), (runs, dim) in zip(
            deployment.keys.items(), [(400, 4), (9, 1)], strict=True
        ):
            points = rng.random((runs, dim))
            made = {"points": points, "values": np.sin(9 * points).prod(axis=1)}
            space = Space([(0, 1)] * dim, None, [f"x0 + x{dim - 1} <= 2"])
            job = deployment.client(key).create(space, 0, observations=made)
            deployment.models[name] = f"/v1/models/{job.wait().models['y']}"
        yield deployment


def costly(shared, kind):
    """Return the line, content type and body of a request that takes a minute or more."""
    model = shared.models["a"]
    if kind == "space":
        return "POST /v1/jobs", "application/json", json.dumps(market_split()).encode()
    if kind == "predict":
        np.save(body := io.BytesIO(), np.random.default_rng(0).random((1_000_000, 4), np.float32))
        return f"POST {model}/predict?std=true&gradient=true", "application/x-npy", body.getvalue()
    return f"GET {model}/sobol?samples=1000000", "application/json", b""


@contextmanager
def under_way(shared, kind, count):
    """Send such requests as the owner `a`, and drop them on leaving."""
    line, content_type, body = costly(shared, kind)
    head = (
        f"{line} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {shared.keys['a']}\r\n"
        f"Content-Type: {content_type}\r\nAccept: application/x-npz\r\n"
        f"Content-Length: {len(body)}\r\n\r\n"
    )
    with ExitStack() as stack:
        address = "127.0.0.1", shared.port
        connections = [stack.enter_context(socket.create_connection(address)) for _ in range(count)]
        for connection in connections:
            connection.sendall(head.encode() + body)
        until(lambda: busy(shared))
        yield
        for connection in connections:
            connection.setblocking(False)
            with pytest.raises(BlockingIOError):
                connection.recv(1)


def busy(shared):
    """Whether the service or a process of its own keeps a good part of a core at work."""
    processes = family(shared.service.pid)
    try:
        for process in processes:
            process.cpu_percent()
        return processes[0].cpu_percent(0.5) + sum(p.cpu_percent() for p in processes[1:]) > 25
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("kind", "count"), [("space", PROCESSES), ("sobol", PROCESSES), ("predict", THREADS)]
)
def test_others_are_answered_while_it_is_under_way_and_it_stops_once_dropped(shared, kind, count):
    headers, model = {"Authorization": f"Bearer {shared.keys['b']}"}, shared.models["b"]
    with under_way(shared, kind, count):
        assert shared.http.get("/healthz").status_code == 200
        assert shared.http.get(f"{model}/export?format=c", headers=headers).status_code == 200
        body = {"points": [[0.5]], "std": True}
        assert shared.http.post(f"{model}/predict", json=body, headers=headers).status_code == 200
    until(lambda: not busy(shared), seconds=15)


def test_a_solvers_time_out_is_called_one(monkeypatch):
    monkeypatch.setattr("ridgeprobe.problem.space.polytope.SOLVER_SECONDS", 0.2)
    domain = market_split()["domain"]
    with pytest.raises(ValueError, match=r"timed out after 0\.2 s, though there may be some"):
        Space(domain["inputs"], None, domain["constraints"])
