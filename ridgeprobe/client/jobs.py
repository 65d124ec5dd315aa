"""One job's routes."""

import secrets
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, Self, cast

from ridgeprobe.base.archive import read_reply
from ridgeprobe.base.arrays import Indices, Matrix
from ridgeprobe.base.containers import as_ids, check_aligned
from ridgeprobe.base.names import spelt_as_in
from ridgeprobe.base.states import LIVE
from ridgeprobe.client.replies import ReceiptReply, Run, Status
from ridgeprobe.client.signature import Signature
from ridgeprobe.client.transport import Json, Transport, encode, route
from ridgeprobe.errors import InvalidInput, JobFailed, ServiceError

if TYPE_CHECKING:
    from ridgeprobe.model import Model
    from ridgeprobe.problem.questions import Answer
    from ridgeprobe.problem.questions.calibration_answer import CalibrationAnswer, RealPrediction

NPY, NPZ = "application/x-npy", "application/x-npz"
# More results than this go in several requests.
SENT_NUMBERS = 2_000_000


@dataclass(frozen=True)
class Batch:
    """Leased points. ``id`` is None if there were none to hand out."""

    id: str | None
    ids: Indices
    points: Matrix
    seeds: Indices
    ended: bool


def download(transport: Transport, model: str) -> "Model":
    from ridgeprobe.model import load

    loaded = load(transport.send("GET", route("models", model, "export")).content)
    loaded._id = model
    return loaded


@dataclass(frozen=True)
class RemoteJob:
    """A job on a service. Get one from :meth:`Client.create` or :meth:`Client.job`."""

    _transport: Transport
    id: str
    _patience: float | None = None

    def __repr__(self) -> str:
        return f"<RemoteJob {self.id}>"

    def _call(self, method: str, *parts: str, body: object = None, **options: Any) -> Json:
        path = route("jobs", self.id, *parts)
        return self._transport.call(method, path, body, patience=self._patience, **options)

    def hurried(self, patience: float) -> Self:
        """Return this job with its own limit, in seconds, on waiting out an outage."""
        return replace(self, _patience=patience)

    def status(self) -> Status:
        return Status(self._call("GET"))

    def failures(self) -> Json:
        """Return the ``count`` of runs that lack an output, and their ``causes``."""
        return self._call("GET", "failures")

    def wait(self, states: Collection[str] = LIVE) -> Status:
        """Return the status once the job is in none of ``states``: by default, has ended."""
        status = self.status()
        while status.state in states:
            status = Status(self._call("GET", after=status.revision, wait=30))
        return status

    def ask(
        self,
        max_points: int | None = None,
        lease_seconds: float | None = None,
        wait: float = 0,
        key: str | None = None,
    ) -> Batch:
        """Lease points, waiting up to ``wait`` seconds for some. ``key`` makes a repeat safe."""
        coding = self._signature().coding
        batch = self._lease(max_points, lease_seconds, wait, key)
        return replace(batch, points=coding.decode(batch.points)) if batch.id else batch

    def _lease(
        self, max_points: int | None, lease_seconds: float | None, wait: float, key: str | None
    ) -> Batch:
        reply = self._transport.send(
            "POST",
            route("jobs", self.id, "batches"),
            encode({"max_points": max_points, "lease_seconds": lease_seconds, "wait": wait}),
            headers={"Accept": f"{NPZ}; steps=1"},
            key=key or secrets.token_hex(16),
            patience=self._patience,
        )
        arrays = read_reply(reply.content)
        if "centres" in arrays:
            points = arrays["points"] = arrays["centres"][arrays["centre"]]
            points[range(len(points)), arrays["input"]] = arrays["value"]
        ended = str(arrays["state"]) not in LIVE
        return Batch(
            str(arrays["batch"]) or None, arrays["ids"], arrays["points"], arrays["seeds"], ended
        )

    def renew(self, batch: str, lease_seconds: float | None = None) -> list[int]:
        """Start a lease again, and return the ids that it still holds."""
        body = {"lease_seconds": lease_seconds}
        return list(self._call("POST", "batches", batch, "renew", body=body)["ids"])

    def give_back(self, batch: str) -> None:
        self._call("DELETE", "batches", batch)

    def tell(
        self,
        ids: Any,
        values: Any,
        errors: Any = None,
        gradients: Any = None,
        *,
        batch: str | None = None,
    ) -> ReceiptReply:
        """Store results, with NaN or None for a failure. Too many at once go in parts.

        Name their ``batch``, so that a late one cannot pass for a run made after a requeue.
        """
        check_aligned(ids, values)
        causes = None if errors is None else [e if isinstance(e, str) else None for e in errors]
        results = self._signature().results(values, gradients)
        if faults := results.pop("errors", None):
            causes = [a or b for a, b in zip_longest(causes or (), faults)]
        body = {"ids": as_ids(ids), "errors": causes, **results}
        return ReceiptReply(self._tell(body, batch))

    def _tell(self, body: Json, batch: str | None) -> Json:
        count = len(body["ids"])
        try:
            if count < 2 or body["values"].size <= SENT_NUMBERS:
                return self._call("POST", "results", body=body | {"batch": batch})
        except ServiceError as error:
            if error.status != 413 or count < 2:
                raise
        first, second = (
            self._tell({name: part[half] for name, part in body.items() if part is not None}, batch)
            for half in (slice(count // 2), slice(count // 2, None))
        )
        return {name: first[name] + second[name] for name in ("accepted", "repeated", "conflicts")}

    def observe(self, points: Any, values: Any, gradients: Any = None) -> list[int]:
        """Add runs made elsewhere, and return their ids."""
        body = self._signature().observations(points, values, gradients)
        ids, told = [], body["values"]
        step = SENT_NUMBERS // told[0].size if told.size > SENT_NUMBERS else None
        for start in range(0, len(told), step) if step else [0]:
            rows = slice(start, start + step) if step else ...
            part = {name: array[rows] for name, array in body.items() if array is not None}
            ids += self._call("POST", "observations", body=part, key=secrets.token_hex(16))["ids"]
        return ids

    def _signature(self) -> Signature:
        if self.id not in (known := self._transport.signatures):
            known[self.id] = Signature.of(self.status().spec)
        return known[self.id]

    def runs(self, include_open: bool = False, start: int = 0) -> Iterator[Run]:
        """Yield the runs by id, from ``start``."""
        cursor: str | None = str(start)
        while cursor:
            page = self._call("GET", "runs", cursor=cursor, include_open=include_open)
            yield from (Run(self._signature().coding.in_run(run)) for run in page["runs"])
            cursor = page["next"]

    def requeue(self, ids: Sequence[int]) -> Status:
        return Status(self._call("POST", "requeue", body={"ids": as_ids(ids)}))

    def finish(self) -> Status:
        return Status(self._call("POST", "finish"))

    def extend(
        self,
        budget: int | None = None,
        goal: Json | None = None,
        predict_at: Sequence[Json] | None = None,
    ) -> Status:
        """Set the total budget, another goal or other predictions, and go on from every run."""
        body = {"budget": budget, "goal": goal, "predict_at": predict_at}
        return Status(self._call("POST", "extend", body=body))

    def predict_at(self, *conditions: Json) -> list["RealPrediction"]:
        """Have a calibration that is done predict under these conditions. It makes no run."""
        if (state := self.status().state) != "done":
            raise InvalidInput(f"the job is {state}: finish it first, or extend it with predict_at")
        self.extend(predict_at=conditions)
        self.wait()
        return cast("CalibrationAnswer", self.answer()).predictions

    def answer(self) -> "Answer":
        """Return the latest answer to the job's goal."""
        from ridgeprobe.problem.questions import ANSWER

        return ANSWER.validate_python(self._call("GET", "answer"))._decoded(
            self._signature().coding
        )

    def cancel(self) -> Status:
        return Status(self._call("POST", "cancel"))

    def delete(self, force: bool = False) -> None:
        self._call("DELETE", force=force)

    def model(self, output: str | None = None) -> "Model":
        """Download the latest model of ``output``, which a job with several must name."""
        from ridgeprobe.problem.questions import QUESTION

        goal = (status := self.status()).spec.get("goal")
        model = download(self._transport, model_id(status, output))
        return model._now_asked(goal and QUESTION.validate_python(goal))


def model_id(status: Json, output: str | None) -> str:
    outputs = Signature.of(status["spec"]).outputs
    if output is None and len(outputs) == 1:
        output = outputs[0]
    output = output and spelt_as_in(outputs, output)
    if output not in outputs:
        raise InvalidInput(f"output (--output): name one of {', '.join(outputs)}")
    if output not in status["models"]:
        cause = status["error"]["message"] if status["error"] else f"it is {status['state']}"
        raise JobFailed(f"job {status['id']} has no model of {output!r}: {cause}")
    return str(status["models"][output])
