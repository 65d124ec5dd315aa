"""Find the job of an interrupted ``learn`` again."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ridgeprobe.base.states import LIVE
from ridgeprobe.client.evaluator import recover
from ridgeprobe.client.jobs import RemoteJob
from ridgeprobe.client.journal import Journal
from ridgeprobe.client.simulators import Simulator
from ridgeprobe.client.transport import Json, encode
from ridgeprobe.errors import ServiceError

if TYPE_CHECKING:
    from ridgeprobe.client.http import Client

log = logging.getLogger("ridgeprobe")


def _digest(data: object) -> str:
    return hashlib.sha256(encode(data)).hexdigest()[:24]


@contextmanager
def resumable(
    client: "Client", directory: Path, request: Json, simulator: Simulator, resume: bool
) -> Iterator[RemoteJob]:
    """Yield the job of an interrupted call like this one, or else a new job."""

    def mark() -> Json:
        identity = simulator.identity
        outline = _digest(request.get("name") or identity.outline)
        return {"job": job and job.id, "simulator": outline, "details": _digest(identity.details)}

    same = sorted(item for item in request.items() if item[0] not in ("budget", "parallelism"))
    name, named = f"learn-{_digest(same)}", bool(request.get("name"))
    job: RemoteJob | None = None
    for marker in Journal.abandoned(directory, name):
        ours = False
        try:
            entries, now = marker.entries(), mark()
            outlined = named or simulator.identity.outline is not None
            alike = [
                entry.get("details")
                for entry in entries
                if not outlined or entry["simulator"] == now["simulator"]
            ]
            # A name is the user's word that this is the same simulator, even after an edit.
            ours = bool(alike) and (named or now["details"] in alike)
            if resume:
                assurance = _assurance(alike, now["details"], simulator)
                job = _find(client, directory, entries, assurance if ours else None)
        finally:
            if not job:
                marker.close(keep=resume or not ours)
        if job:
            break
    else:
        marker = Journal.start(directory, name)
    try:
        if not job:
            job = client.create(**request)
        elif job.status()["budget"] != request["budget"]:
            job.extend(request["budget"])
        marker.write(mark())
        marker.sync()
        yield job
    except BaseException as error:
        if job and isinstance(error, KeyboardInterrupt):
            log.warning("Interrupted. Start the same way again to resume job %s.", job.id)
        # A simulator that keeps a count or a log has changed by now, and may come back as it is.
        with suppress(OSError):
            marker.write(mark())
        marker.close(keep=job is not None)
        raise
    marker.close(keep=False)


def _assurance(earlier: list[str | None], details: str, simulator: Simulator) -> str:
    """Say what is known to be as it was, and what is not."""
    if details in earlier:
        checked = "The simulator's code and settings are as they were"
    else:
        changed = "HAS CHANGED" if any(earlier) else "may have changed"
        checked = f"The simulator {changed}, but the job's name says to treat it as the same"
    return (
        f"{checked}. Not checked: {'; '.join(simulator.identity.unchecked)}. If it now gives other "
        "results, stop, and start again with resume=False or --fresh."
    )


def _find(
    client: "Client", directory: Path, entries: list[Json], assurance: str | None
) -> RemoteJob | None:
    """Return the marked job, unless it was deleted or cancelled, or is another service's.

    Without an ``assurance`` it is another simulator's, and only gets the runs made for it.
    """
    try:
        job = client.job(entries[0]["job"] if entries else "")
        status = job.status()
    except ServiceError as error:
        if error.status != 404:
            raise
        return None
    recover(job, directory)
    runs = job.status()["runs"]["done"]
    if assurance and status["state"] != "cancelled":
        log.warning("Resuming job %s, which has %d runs. %s", job.id, runs, assurance)
        return job
    if runs and status["state"] in LIVE:
        log.warning(
            "Not resuming job %s, whose %d runs came from a simulator that may have changed. "
            "To carry on with it anyway, use `evaluate`.",
            job.id,
            runs,
        )
    return None
