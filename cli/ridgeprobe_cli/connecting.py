"""A client of the user's service, or of one that the command starts for itself."""

import logging
import multiprocessing
import os
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING

from ridgeprobe.base.system import lead_own_group
from ridgeprobe.client.http import Client
from ridgeprobe.errors import InvalidInput, RidgeprobeError, ServiceError
from ridgeprobe_cli.printing import needs_whole

if TYPE_CHECKING:
    from ridgeprobe.model import Model

log = logging.getLogger("ridgeprobe")
OWN_PATIENCE, STOP_SECONDS = 60, 10


def data_directory(data: Path | None) -> Path:
    return (data or Path(os.environ.get("RIDGEPROBE_DATA") or ".ridgeprobe")).absolute()


def _host(data: Path, working: bool, pipe: Connection) -> None:
    # Out of reach of Ctrl-C, so that an interrupted command can still post its results.
    lead_own_group()
    try:
        from ridgeprobe_cli import hosting
        from ridgeprobe_store.keys import owner_of
        from ridgeprobe_store.processes import follow_parent
    except ModuleNotFoundError as error:
        pipe.send(f"give --server, or else {needs_whole(error)}")
        return

    follow_parent()
    try:
        settings = hosting.settings_with(data=data, log_level="warning")
        with hosting.database_of(settings) as database:
            # The user's key may be for another service, and then means nothing here.
            key = os.environ.get("RIDGEPROBE_KEY", "")
            key = key if owner_of(database, key) else ""
            listener = hosting.listen("127.0.0.1", 0)
    except (RidgeprobeError, OSError) as error:
        pipe.send(str(error))
        return
    pipe.send((listener.getsockname()[1], key))
    hosting.host(settings, listener, working)


@contextmanager
def connected(server: str | None, data: Path | None, working: bool = False) -> Iterator[Client]:
    """``working`` says whether a service of the command's own needs workers."""
    directory = data_directory(data)
    if server:
        if data:
            log.warning(
                "warning: --data is not where jobs are: they are on the service that --server or "
                "RIDGEPROBE_SERVER names. %s holds only this machine's journal and run folders.",
                data,
            )
        with Client(server, journal=directory / "journal") as client:
            yield client
        return
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    child = context.Process(target=_host, args=(directory, working, theirs))
    child.start()
    try:
        theirs.close()
        if isinstance(started := ours.recv(), str):
            raise RidgeprobeError(started)
        port, key = started
        url = f"http://127.0.0.1:{port}"
        with Client(url, key, journal=directory / "journal", patience=OWN_PATIENCE) as client:
            yield client
    except ServiceError as error:
        if error.status == 404:
            raise InvalidInput(f"{error}. It is not in {directory}: see --data, --server") from None
        raise
    finally:
        child.terminate()
        child.join(STOP_SECONDS)
        child.kill()


@contextmanager
def _unless_missing() -> Iterator[None]:
    try:
        yield
    except ServiceError as error:
        if error.status != 404:
            raise


def find_model(
    source: str, output: str | None, server: str | None, data: Path | None, for_answer: bool = False
) -> "Model":
    """Return a model, given its file, its id or its job's id.

    Each of a job's models holds its answer, so ``for_answer`` no output need be named.
    """
    from ridgeprobe.model import load

    if Path(source).is_file() or not source.isalnum():
        model = load(source)
        if output not in (None, model.summary.output):
            raise InvalidInput(f"--output: {source} is a model of {model.summary.output!r}")
        return model
    with connected(server, data) as client:
        with _unless_missing():
            status = (job := client.job(source)).status()
            if for_answer and output is None and status.answer:
                output = next(iter(status.models), None)
            return job.model(output)
        with _unless_missing():
            return client.model(source)
    raise InvalidInput(f"{source!r} is no file, job or model: see `ridgeprobe jobs`")
