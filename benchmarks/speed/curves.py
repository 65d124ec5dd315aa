"""What a field, or many outputs, cost beside one scalar."""

import tempfile
import time

import numpy as np

from benchmarks import curves
from benchmarks.running import nrmse
from benchmarks.speed.measuring import largest_peak
from ridgeprobe import Box, Curve, Learner
from ridgeprobe.base.archive import write_npy
from tests.support.deployment import Deployment


def many_outputs():
    space, f = curves.darcy()
    points = space.from_unit(space.draw(np.random.default_rng(0), 800))
    field, nodes = f(points), np.linspace(100, 1060, 20).astype(int)

    def fit(outputs, values):
        start, runs = time.process_time(), {"points": points[:300], "values": values[:300]}
        models = Learner(space, 0, outputs=outputs, seed=0, observations=runs).models
        return time.process_time() - start, [
            model.predict(points[300:]) for model in models.values()
        ]

    alone = [fit(["y"], field[:, node]) for node in nodes[2::5]]
    one = np.mean([seconds for seconds, _ in alone])
    seconds = fit([Curve(name="p", shape=[33, 33])], field)[0]
    yield (
        "fit: Darcy's field of 1,089 entries, 300 runs",
        f"{seconds / one:.1f}× one scalar's time ({seconds:.0f} s)",
    )
    seconds, together = fit([f"p{node}" for node in nodes], field[:, nodes])
    pairs = zip(together[2::5], alone, field[300:, nodes[2::5]].T, strict=True)
    ratio = np.mean([nrmse(ours, true) / nrmse(own[0], true) for ours, (_, own), true in pairs])
    yield (
        "fit: 20 of its entries as scalar outputs",
        f"{seconds / one:.1f}× one scalar's time ({seconds:.0f} s), "
        f"and {ratio:.2f}× the error of fits alone",
    )


def large_field():
    places, rng = np.linspace(0, 1, 100_000), np.random.default_rng(0)
    phases = rng.uniform(0, 6, 20)

    def f(x):
        return np.tanh(
            x[:10] @ np.sin(np.outer(np.arange(1, 11), 3 * places) + phases[:10, None]) / 3
            + x[10:].sum() / 4
        )

    with tempfile.TemporaryDirectory() as home, Deployment(home, fit="full") as deployment:
        client, start = deployment.client(), time.monotonic()
        job = client.run(
            f,
            Box([-1] * 20, [1] * 20),
            500,
            outputs=[Curve(name="y", size=len(places))],
            seed=0,
            progress=False,
        )
        seconds, path = time.monotonic() - start, f"/v1/models/{job.status().models['y']}/predict"
        kinds = dict.fromkeys(("Content-Type", "Accept"), "application/x-npy")
        with deployment.http.stream(
            "POST", path, content=write_npy(rng.uniform(-1, 1, (4000, 20))), headers=kinds
        ) as reply:
            sent = sum(map(len, reply.iter_bytes()))
        yield (
            f"100,000 entries by {job.status().runs.done} runs through the service, "
            f"and {sent / 2**30:.1f} GiB of predictions",
            f"largest process {largest_peak(deployment):.2f} GiB; the job takes {seconds:.0f} s",
        )
