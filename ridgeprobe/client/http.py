"""The client of a ridgeprobe service."""

import os
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, cast

import numpy as np
import orjson
from numpy.typing import ArrayLike

from ridgeprobe.base.archive import read_reply, write_npy
from ridgeprobe.base.layout import Layout
from ridgeprobe.client.jobs import NPY, NPZ, RemoteJob, download, model_id
from ridgeprobe.client.questions import (
    as_experiment,
    calibration_goal,
    choosing_goal,
    listed,
    measurements,
    outputs_measured,
    statistics_goal,
)
from ridgeprobe.client.replies import PlanReply, Prediction, Status
from ridgeprobe.client.signature import Signature
from ridgeprobe.client.simulators import Function, Simulator
from ridgeprobe.client.transport import Json, Transport, encode, log, route
from ridgeprobe.errors import InvalidInput, JobFailed

if TYPE_CHECKING:
    from ridgeprobe.model import Model
    from ridgeprobe.problem.questions import Answer
    from ridgeprobe.problem.questions.calibration_answer import CalibrationAnswer
    from ridgeprobe.problem.questions.optimum import OptimumAnswer
    from ridgeprobe.problem.questions.pareto import ParetoAnswer
    from ridgeprobe.problem.questions.probability import ProbabilityAnswer
    from ridgeprobe.problem.questions.statistics import StatisticsAnswer
    from ridgeprobe.problem.spec import AnyDomain

PREDICT_BYTES = 1 << 26
# Warnings that bear on an answer, and not just on the models that come with it.
ANSWER_WARNINGS = (
    "not_settled",
    "unconfirmed_runs",
    "infeasible",
    "rough_prediction",
    "data_conflict",
    "failures_near_limit",
    "crash_region",
    "failure_value",
)
Runnable = Callable[..., Any] | Simulator


class Client:
    """A connection to the service at ``url``.

    ``key`` defaults to ``RIDGEPROBE_KEY``. Results are written under ``journal`` before they are
    posted. An outage is waited out for ``patience`` seconds.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        key: str | None = None,
        *,
        journal: str | os.PathLike[str] = ".ridgeprobe/journal",
        patience: float = 86_400,
    ) -> None:
        key = os.environ.get("RIDGEPROBE_KEY") if key is None else key
        self._transport = Transport(url, key or None, patience)
        self._journals = Path(journal).absolute()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._transport.http.close()

    def learn(
        self,
        simulator: Runnable,
        domain: "AnyDomain | Json",
        budget: int,
        *,
        workers: int = 1,
        progress: bool = True,
        resume: bool = True,
        **options: Any,
    ) -> Any:
        """Run a job to its end. Return its model, or with several outputs a dict of them.

        ``simulator`` takes one point, of shape (d,), and the run's ``seed`` if it has such a
        parameter. ``workers`` threads call it at once.
        ``options`` are fields of ``POST /v1/jobs``, such as ``outputs`` and ``tolerance``.
        Called again after an interruption, it carries on with the same job.
        """
        job = self.run(
            simulator, domain, budget, workers=workers, progress=progress, resume=resume, **options
        )
        models = {output: job.model(output) for output in job._signature().outputs}
        return models if len(models) > 1 else models.popitem()[1]

    def probability(
        self,
        simulator: Runnable,
        domain: "AnyDomain | Json",
        budget: int,
        *,
        above: float | None = None,
        below: float | None = None,
        output: str | None = None,
        event: str | None = None,
        crashes: Literal["fail", "safe"] | None = None,
        **options: Any,
    ) -> "ProbabilityAnswer":
        """Find how likely the output is to lie ``above`` or ``below`` a threshold; or an ``event``.

        ``crashes`` says what a crashed run counts as. Here and in the next four, ``options`` are
        those of :meth:`learn`.
        """
        goal = {"kind": "probability", "output": output, "above": above, "below": below}
        goal |= {"event": event, "crashes": crashes}
        return cast("ProbabilityAnswer", self._answer(simulator, domain, budget, goal, options))

    def statistics(
        self,
        simulator: Runnable,
        domain: "AnyDomain | Json",
        budget: int,
        *,
        of: str | Sequence[str],
        within: float | None = None,
        crashes: Literal["fail", "safe"] | None = None,
        **options: Any,
    ) -> "StatisticsAnswer":
        """Estimate each ``of`` these, such as ``quantile(y, 0.99)``, with its interval."""
        goal = statistics_goal(listed(of), within, crashes)
        return cast("StatisticsAnswer", self._answer(simulator, domain, budget, goal, options))

    def optimum(
        self,
        simulator: Runnable,
        domain: "AnyDomain | Json",
        budget: int,
        *,
        minimize: str | None = None,
        maximize: str | None = None,
        subject_to: str | Sequence[str | Json] = (),
        over: Sequence[str] | None = None,
        **options: Any,
    ) -> "OptimumAnswer":
        """Find an output's least or greatest value, within limits as ``lift >= 0.9``.

        ``over`` names the inputs that may be chosen, where their distributions leave that open.
        """
        goal = choosing_goal("optimum", minimize, maximize, subject_to, over)
        return cast("OptimumAnswer", self._answer(simulator, domain, budget, goal, options))

    def pareto(
        self,
        simulator: Runnable,
        domain: "AnyDomain | Json",
        budget: int,
        *,
        minimize: str | Sequence[str] = (),
        maximize: str | Sequence[str] = (),
        subject_to: str | Sequence[str | Json] = (),
        over: Sequence[str] | None = None,
        **options: Any,
    ) -> "ParetoAnswer":
        """Trace the trade-off between two to four objectives. The rest is as in :meth:`optimum`."""
        goal = choosing_goal("pareto", listed(minimize), listed(maximize), subject_to, over)
        return cast("ParetoAnswer", self._answer(simulator, domain, budget, goal, options))

    def calibration(
        self,
        simulator: Runnable,
        domain: "AnyDomain | Json",
        budget: int,
        *,
        data: Any = None,
        std: Any = None,
        experiments: Sequence[tuple[Json, Any] | Json] | None = None,
        relative: bool = False,
        discrepancy: bool = True,
        predict_at: Sequence[Json] | None = None,
        **options: Any,
    ) -> "CalibrationAnswer":
        """Find the inputs that explain ``data``, measured with deviations ``std``. NaN is a gap.

        In place of ``data``, ``experiments`` are pairs of conditions and data. Without ``std``, the
        noise is inferred.
        """
        if (data is None) == (experiments is None):
            raise InvalidInput("give either data or experiments")
        pairs = list(map(as_experiment, experiments or [({}, data)]))
        if "outputs" not in options:
            options["outputs"] = outputs_measured([own for _, own in pairs])
        names = Layout.of(orjson.loads(encode(options["outputs"]))).names
        stated = [
            {"conditions": conditions, "data": measurements(own, std, relative, names)}
            for conditions, own in pairs
        ]
        goal = calibration_goal(stated, discrepancy, predict_at)
        return cast("CalibrationAnswer", self._answer(simulator, domain, budget, goal, options))

    def _answer(
        self,
        simulator: Runnable,
        domain: "AnyDomain | Json",
        budget: int,
        goal: Json,
        options: Json,
    ) -> "Answer":
        job = self.run(simulator, domain, budget, goal=goal, **options)
        for warning in job.status().warnings:
            if warning.code in ANSWER_WARNINGS:
                log.warning("warning: %s", warning.message)
        return job.answer()

    def run(
        self,
        simulator: Runnable,
        domain: "AnyDomain | Json",
        budget: int,
        *,
        workers: int = 1,
        progress: bool = True,
        resume: bool = True,
        **options: Any,
    ) -> RemoteJob:
        """As :meth:`learn`, but return the ended job, and leave its models on the service."""
        from ridgeprobe.client.resuming import resumable

        adapter = _adapter(simulator, workers)
        request = _request(domain, budget, {"parallelism": workers, **options})
        if isinstance(simulator, Simulator):
            simulator.check(Signature.of(request))
        with resumable(self, self._journals, request, adapter, resume) as job:
            self.evaluate(job.id, adapter, workers=workers, progress=progress)
            status = job.wait()
        if status["state"] != "done":
            cause = f": {status['error']['message']}" if status["error"] else ""
            raise JobFailed(f"job {job.id} {status['state']}{cause}")
        return job

    def evaluate(
        self, job: str, simulator: Runnable, *, workers: int = 1, progress: bool = True
    ) -> int:
        """Make runs for an existing job until it ends, and return how many were made."""
        from ridgeprobe.client.evaluator import Evaluator
        from ridgeprobe.client.progress import showing

        remote = self.job(job)
        evaluator = Evaluator(remote, _adapter(simulator, workers), self._journals, workers)
        with showing(remote) if progress else nullcontext():
            return evaluator.run()

    def create(self, domain: "AnyDomain | Json", budget: int, **options: Any) -> RemoteJob:
        """Create a job, and leave its runs to you or to other evaluators."""
        body = _request(domain, budget, options)
        created = self._transport.call("POST", route("jobs"), body, key=secrets.token_hex(16))
        return self.job(created["id"])

    def plan(self, inputs: int, **options: Any) -> PlanReply:
        """Say what each strategy would cost. ``options`` are fields of ``POST /v1/plans``."""
        return PlanReply(
            self._transport.call("POST", route("plans"), {"inputs": inputs, **options})
        )

    def job(self, job: str) -> RemoteJob:
        return RemoteJob(self._transport, job)

    def jobs(self) -> Iterator[Status]:
        cursor = None
        while True:
            page = self._transport.call("GET", route("jobs"), cursor=cursor)
            yield from map(Status, page["jobs"])
            if not (cursor := page["next"]):
                return

    def model(self, model: str) -> "Model":
        """Download a model by its id. It then predicts without the service."""
        return download(self._transport, model)

    def predict(
        self,
        model: str,
        points: ArrayLike,
        *,
        std: bool = False,
        gradient: bool = False,
        noise: bool = False,
        quantiles: Sequence[float] = (),
    ) -> Prediction:
        """Predict on the service. Return ``values``, ``outside`` and what else was asked for."""
        if model not in (known := self._transport.signatures):
            summary = self._transport.call("GET", route("models", model))
            known[model] = Signature.of(summary | {"outputs": [summary.get("curve") or "y"]})
        rows = np.atleast_2d(known[model].coding.encode(points))
        answered = known[model].layout.width * (
            1 + std + noise + len(quantiles) + gradient * rows.shape[1]
        )
        levels: Json = {"quantiles": ",".join(map(str, quantiles))} if len(quantiles) else {}
        step = max(PREDICT_BYTES // (8 * max(rows.shape[1], answered)), 1)
        parts = []
        for start in range(0, max(len(rows), 1), step):
            reply = self._transport.send(
                "POST",
                route("models", model, "predict"),
                write_npy(rows[start : start + step]),
                headers={"Content-Type": NPY, "Accept": NPZ},
                std=std,
                gradient=gradient,
                noise=noise,
                **levels,
            )
            arrays = read_reply(reply.content)
            parts.append({**arrays, "outside": arrays["outside"] + start})
        return Prediction({name: np.concatenate([p[name] for p in parts]) for name in parts[0]})


def _request(domain: "AnyDomain | Json", budget: int, options: Json) -> Json:
    """Return the body of a new job, as plain JSON."""
    given = options.get("observations")
    fields = (options | {"observations": None} if given else options) | _sources(options)
    request: Json = orjson.loads(encode({"domain": domain, "budget": budget, **fields}))
    if given:
        try:
            read = Signature.of(request).observations(**given)
        except (KeyError, TypeError, AttributeError):
            read = given  # The service says best what is wrong with such a request.
        request["observations"] = orjson.loads(encode({name: read[name] for name in given}))
    return request


def _sources(options: Json) -> Json:
    """Put ids in the place of the jobs in ``runs_from``, and of the models in ``base``."""
    found: Json = {}
    if jobs := options.get("runs_from"):
        jobs = [jobs] if isinstance(jobs, str | RemoteJob) else jobs
        found["runs_from"] = [job.id if isinstance(job, RemoteJob) else job for job in jobs]
    if base := options.get("base"):
        outputs = orjson.loads(encode(options.get("outputs") or ["y"]))
        if not isinstance(base, Mapping) and len(outputs) > 1:
            raise InvalidInput("base: with several outputs, give a dict from their names to models")
        named = base if isinstance(base, Mapping) else {Layout.of(outputs).names[0]: base}
        found["base"] = {name: _model_id(model, name) for name, model in named.items()}
    return found


def _model_id(model: Any, output: str) -> str:
    if isinstance(model, RemoteJob):
        status = model.status()
        return model_id(status, output if output in status.models else None)
    if (found := getattr(model, "_id", model)) is None:
        raise InvalidInput(
            "base: the service needs a model of its own: give its id or its job. A Learner takes "
            "one from a file"
        )
    return str(found)


def _adapter(simulator: Runnable, workers: int) -> Simulator:
    if workers < 1:
        raise InvalidInput("workers: give 1 or more")
    if isinstance(simulator, Simulator):
        return simulator
    if not callable(simulator):
        raise InvalidInput("simulator: give a function of one point")
    return Function(simulator)
