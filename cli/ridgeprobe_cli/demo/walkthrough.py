"""Learn the flow solver over HTTP, then test the model on runs that it never saw."""

import tempfile
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits
from typer import echo

from ridgeprobe_cli import connecting, printing
from ridgeprobe_cli.demo.darcy import DOMAIN, flow

FRESH_RUNS = 500


def run(report: Path, budget: int, seed: int, server: str | None, json: bool) -> None:
    printing.check_writable(report=report)
    echo(f"Learning a Darcy-flow solver with {DOMAIN.dim} inputs from {budget} runs.", err=True)
    rng = np.random.default_rng([seed, 1])
    fresh, design = (rng.uniform(-1, 1, (count, DOMAIN.dim)) for count in (FRESH_RUNS, budget))
    with (
        threadpool_limits(1),
        tempfile.TemporaryDirectory() as data,
        connecting.connected(server, None if server else Path(data), working=True) as client,
    ):
        job = client.run(flow, DOMAIN, budget, name="demo", outputs=["flow"], seed=seed)
        status, model = job.status(), job.model()
        predicted = client.predict(status["models"]["flow"], fresh)["values"]
        truth, values = (np.array([flow(point) for point in rows]) for rows in (fresh, design))
    plane = np.linalg.lstsq(np.c_[np.ones(budget), design], values)[0]
    ours, linear = (
        float(np.sqrt(np.mean((guess - truth) ** 2)) / truth.std())
        for guess in (predicted, plane[0] + fresh @ plane[1:])
    )
    report.write_text(model.report(), encoding="utf-8")
    if json:
        found = {"runs": status["runs"]["done"], "rank": model.rank}
        echo(printing.as_json(found | {"error": ours, "linear_error": linear}))
        return
    echo(f"\n{printing.fields([('runs used', status['runs']['done'])])}")
    echo(printing.model_fields(model))
    echo(f"\nRMSE ÷ standard deviation, on {FRESH_RUNS} fresh runs:")
    echo(printing.fields([("ridgeprobe", f"{ours:.3f}"), ("linear fit", f"{linear:.3f}")]))
    echo(f"\nOpen the report: {report.absolute()}")
