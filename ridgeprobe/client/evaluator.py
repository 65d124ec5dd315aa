"""The loop that asks for points, runs them and tells the results, losing none."""

import logging
import secrets
import threading
import time
from collections.abc import Iterator
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import NoReturn

from ridgeprobe.base.arrays import Vector
from ridgeprobe.client.jobs import Batch, RemoteJob
from ridgeprobe.client.journal import Journal, unfinished
from ridgeprobe.client.signature import Signature
from ridgeprobe.client.simulators import Simulator, Task, outcome
from ridgeprobe.client.transport import Json, encode
from ridgeprobe.errors import JobFailed, ServiceError

log = logging.getLogger("ridgeprobe")
# Leases are renewed while runs last, so a short one only frees a dead evaluator's points sooner.
LEASE_SECONDS = 600
WAIT_SECONDS = 20
# Batches grow until one takes about this long, and no result waits longer to be posted.
BATCH_SECONDS = 1.0
BATCH_GROWTH, BATCH_NUMBERS = 4, 1_000_000
PARTING_PATIENCE = 2.0


def recover(job: RemoteJob, directory: Path) -> None:
    """Post what interrupted evaluators left in their journals, and free their points."""
    for journal in Journal.abandoned(directory, job.id):
        settled = False
        try:
            _settle(job, journal, crashed=True)
            settled = True
        finally:
            journal.close(keep=not settled)


def _tell(job: RemoteJob, runs: list[Json]) -> None:
    for batch, same in groupby(runs, lambda run: run.get("batch")):
        fields = ((run["id"], run["value"], run["error"], run["gradient"]) for run in same)
        ids, values, errors, gradients = map(list, zip(*fields, strict=True))
        graded = any(gradient is not None for gradient in gradients)
        job.tell(ids, values, errors, gradients if graded else None, batch=batch)


def _settle(job: RemoteJob, journal: Journal, crashed: bool) -> None:
    runs, asks = unfinished(journal.entries())
    if runs:
        _tell(job, runs)
    for ask in asks:
        if crashed and "batch" in ask:
            # A lease that lapses counts against a point that may have caused the crash.
            job.renew(ask["batch"], 1)
        elif batch := ask.get("batch") or job._lease(**ask["terms"], wait=0, key=ask["ask"]).id:
            job.give_back(batch)


class Evaluator:
    """Serves one job with ``slots`` runs at once, until the job ends."""

    def __init__(self, job: RemoteJob, simulator: Simulator, directory: Path, slots: int) -> None:
        status = job.status()
        spec, counts = status["spec"], status["runs"]
        # Once any run has had the right shape, one that does not is that point's own failure.
        self._proven = counts["done"] > counts["observed"]
        self._job, self._simulator, self._directory, self._slots = job, simulator, directory, slots
        self._signature = Signature.of(spec)
        self._lease_seconds = min(spec["lease_seconds"], LEASE_SECONDS)
        self._shared = slots > 1 or spec["parallelism"] > 1
        self._stop = threading.Event()
        self._held: set[str] = set()
        self._runs = 0

    def run(self) -> int:
        """Return how many runs were made."""
        self._simulator.check(self._signature)
        recover(self._job, self._directory)
        self._journal = Journal.start(self._directory, self._job.id)
        threading.Thread(target=self._renew, daemon=True).start()
        slots: list[Future[None]] = []
        try:
            if self._slots == 1:
                # Many simulators work only in the thread that set them up.
                self._serve()
            else:
                slots.extend(self._start_slot() for _ in range(self._slots))
                for ended in wait(slots, return_when=FIRST_EXCEPTION).done:
                    ended.result()
        finally:
            self._part(slots)
        return self._runs

    def _start_slot(self) -> Future[None]:
        """Unlike an executor's threads, a daemon does not hold up the exit after Ctrl-C."""
        future: Future[None] = Future()

        def serve() -> None:
            try:
                self._serve()
                future.set_result(None)
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=serve, daemon=True).start()
        return future

    def _part(self, slots: list[Future[None]]) -> None:
        self._stop.set()
        settled = False
        try:
            self._simulator.stop()
            _settle(self._job.hurried(PARTING_PATIENCE), self._journal, crashed=False)
            # A slot that still waits for points may get those just given back. It then returns
            # them itself, or else the journal has its request for the next start.
            settled = not wait(slots, PARTING_PATIENCE).not_done
        except ServiceError as error:
            log.warning("%s; %s keeps the rest for the next start", error, self._journal.path)
        finally:
            self._journal.close(keep=not settled)

    def _serve(self) -> None:
        size, ended = 1, False
        while not (ended or self._stop.is_set()):
            key = secrets.token_hex(16)
            terms = {"max_points": size, "lease_seconds": self._lease_seconds}
            self._journal.write({"ask": key, "terms": terms})
            batch = self._job._lease(size, self._lease_seconds, WAIT_SECONDS, key)
            if batch.id:
                self._journal.write({"ask": key, "batch": batch.id})
                size = self._next_size(size, self._work(batch, batch.id) / len(batch.ids))
            if not self._stop.is_set():
                self._journal.write({"closed": key})
            ended = batch.ended

    def _next_size(self, size: int, seconds_each: float) -> int:
        # Where others share the job, smaller batches leave them points.
        seconds = BATCH_SECONDS / 4 if self._shared else BATCH_SECONDS
        widest = max(len(self._signature.inputs), self._signature.layout.width)
        most = min(size * BATCH_GROWTH, BATCH_NUMBERS // widest)
        return max(1, int(min(most, seconds / max(seconds_each, 1e-9))))

    def _work(self, batch: Batch, lease: str) -> float:
        """Run a batch's points, post their results, and return the seconds spent running."""
        self._held.add(lease)
        runs: list[Json] = []
        spent, posted_at = 0.0, time.monotonic()
        for task in map(Task, batch.ids.tolist(), batch.points, batch.seeds.tolist()):
            if self._stop.is_set():
                break
            start = time.monotonic()
            run = outcome(self._simulator, task, self._signature) | {"batch": lease}
            spent += time.monotonic() - start
            misshapen = run.pop("misshapen", None)
            # A run that the stop cut short has not failed.
            if not (self._stop.is_set() and run["error"]):
                runs.append(run)
                with self._even_if_unjournalled(runs):
                    self._journal.write(run)
            if misshapen and not (self._proven or self._stop.is_set()):
                self._give_up(runs, task.point, misshapen)
            self._proven = self._proven or not run["error"]
            if time.monotonic() - posted_at > BATCH_SECONDS:
                self._post(runs)
                runs, posted_at = [], time.monotonic()
        self._post(runs)
        self._held.discard(lease)
        if self._stop.is_set():
            self._job.give_back(lease)
        return spent

    def _give_up(self, runs: list[Json], point: Vector, cause: str) -> NoReturn:
        """Stop at a run of the wrong shape. The job cannot hold its numbers, so a file does."""
        self._post(runs)
        path = self._journal.path.with_suffix(f".run-{runs[-1]['id']}.json")
        path.write_bytes(encode({"point": point, "result": cause}))
        raise JobFailed(
            f"{cause[:600]}. Job {self._job.id} stopped at this run, which {path} keeps"
        )

    @contextmanager
    def _even_if_unjournalled(self, runs: list[Json]) -> Iterator[None]:
        """If the journal's disk is full, post the runs in hand before stopping."""
        try:
            yield
        except OSError:
            _tell(self._job, runs)
            raise

    def _post(self, runs: list[Json]) -> None:
        if runs:
            with self._even_if_unjournalled(runs):
                self._journal.sync()
            _tell(self._job, runs)
            self._journal.write({"posted": [run["id"] for run in runs]})
            self._runs += len(runs)

    def _renew(self) -> None:
        job = self._job.hurried(0)
        while not self._stop.wait(self._lease_seconds / 4):
            for lease in self._held.copy():
                with suppress(ServiceError):
                    job.renew(lease, self._lease_seconds)
