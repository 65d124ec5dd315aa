"""Small jobs that many tests share."""

import time

import numpy as np

DIM = 12
WEIGHTS = np.linspace(1, -0.5, DIM) / np.linalg.norm(np.linspace(1, -0.5, DIM))
BOX = {"kind": "box", "lower": [-1.0] * DIM, "upper": [1.0] * DIM}
# An exact ridge, which takes a few short steps.
QUICK = {"domain": BOX, "budget": 100, "strategy": {"kind": "anchor"}, "seed": 1}


def ridge(points):
    return np.tanh(np.sum(points * WEIGHTS, axis=-1) / 2) + 3


def serve(job, f=ridge, size=500):
    """Evaluate a remote job to its end, and return its status."""
    deadline = time.monotonic() + 300
    while not (batch := job.ask(size, wait=10)).ended:
        assert time.monotonic() < deadline, "the job is stuck"
        if batch.id:
            job.tell(batch.ids, f(batch.points))
    return job.status()


def assert_learnt(model):
    points = np.random.default_rng(0).uniform(-1, 1, (200, DIM))
    assert model.rank == 1
    assert abs(model.directions[0] @ WEIGHTS) > 0.9999
    assert np.sqrt(np.mean((model.predict(points) - ridge(points)) ** 2)) < 0.01


TIMES = np.linspace(0, 2, 30)
WAVE = {"name": "T", "size": 30, "axis": {"name": "time", "values": TIMES.tolist()}}
PLANE = np.linalg.qr(np.column_stack([WEIGHTS, np.cos(np.arange(DIM))]))[0].T


def wave(points):
    """A curve whose height and frequency each follow one direction."""
    height, frequency = np.moveaxis(points @ PLANE.T, -1, 0)[..., None]
    return np.exp(height / 3) * np.sin((2 + frequency / 2) * TIMES)
