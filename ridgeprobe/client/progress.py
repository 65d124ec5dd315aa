"""A progress bar for a job."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column

from ridgeprobe.client.jobs import RemoteJob
from ridgeprobe.errors import ServiceError

POLL_SECONDS = 0.5


@contextmanager
def showing(job: RemoteJob) -> Iterator[None]:
    """Follow the job on standard error while the block runs, if someone is watching."""
    console = Console(stderr=True)
    stop = threading.Event()
    job = job.hurried(0)
    if not (console.is_terminal or console.is_jupyter):
        yield
        return
    columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    bar = Progress(
        "runs",
        *columns,
        TextColumn("{task.description}", markup=False, table_column=Column(ratio=1)),
        console=console,
    )
    task = bar.add_task("starting", total=None)

    def update() -> None:
        with suppress(ServiceError):
            status = job.status()
            runs = status["runs"]
            doing = {"sampling": status["phase"], "learning": "fitting"}.get(status["state"])
            bar.update(
                task,
                completed=runs["done"] + runs["failed"] - runs["observed"],
                total=status["budget"],
                description=(doing or status["state"])
                + (f", {runs['failed']} failed" if runs["failed"] else "")
                + (f". {status['answer']}" if status["answer"] else ""),
            )

    def follow() -> None:
        while not stop.wait(POLL_SECONDS):
            update()

    with bar:
        threading.Thread(target=follow, daemon=True).start()
        try:
            yield
        finally:
            stop.set()
        update()
