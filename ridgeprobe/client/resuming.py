"""Find the job of an interrupted ``learn`` again."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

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

    def identity() -> str:
        # A name is the user's word that this is the same simulator, even after an edit.
        return _digest(request.get("name") or simulator.identity)

    same = sorted(item for item in request.items() if item[0] not in ("budget", "parallelism"))
    name, job = f"learn-{_digest(same)}", None
    for marker in Journal.abandoned(directory, name):
        entries = marker.entries()
        ours = identity() in (entry.get("simulator") for entry in entries)
        try:
            job = _find(client, entries, ours) if resume else None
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
        marker.write({"job": job.id, "simulator": identity()})
        marker.sync()
        yield job
    except BaseException as error:
        if job and isinstance(error, KeyboardInterrupt):
            log.warning("Interrupted. Start the same way again to resume job %s.", job.id)
        # A simulator that keeps a count or a log has changed by now, and may come back as it is.
        with suppress(OSError):
            marker.write({"job": job and job.id, "simulator": identity()})
        marker.close(keep=job is not None)
        raise
    marker.close(keep=False)


def _find(client: "Client", entries: list[Json], ours: bool) -> RemoteJob | None:
    """Return the marked job, unless it was deleted or cancelled, or is another service's."""
    try:
        job = client.job(entries[0]["job"] if entries else "")
        status = job.status()
    except ServiceError as error:
        if error.status != 404:
            raise
        return None
    runs = status["runs"]["done"]
    if ours and status["state"] != "cancelled":
        log.warning("Resuming job %s, which has %d runs.", job.id, runs)
        return job
    if runs and status["state"] in ("sampling", "learning"):
        log.warning(
            "Not resuming job %s, whose %d runs came from a simulator that has since changed. "
            "To carry on with it anyway, use `evaluate`.",
            job.id,
            runs,
        )
    return None
