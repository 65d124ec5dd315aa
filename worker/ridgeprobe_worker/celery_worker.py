"""Workers for many machines: a Celery worker whose one task is to advance a job."""

from functools import cache

from celery import signals

from ridgeprobe.base.system import yield_priority
from ridgeprobe_store import broker
from ridgeprobe_store.processes import start_logging
from ridgeprobe_store.settings import Settings
from ridgeprobe_worker.advance import Worker


def run(settings: Settings, broker_url: str) -> None:
    """Work until SIGTERM, which lets steps under way finish."""
    yield_priority(settings.niceness)
    start_logging(settings.log_level)
    app = broker.connect(broker_url, patient=True)
    # Each pool process makes its own, so that no connection crosses a fork.
    worker = cache(lambda: Worker(settings))

    def advance(job: str) -> None:
        worker().advance(job)

    app.task(name=broker.ADVANCE)(advance)
    signals.worker_process_init.connect(lambda **_: worker(), weak=False)
    signals.setup_logging.connect(lambda **_: start_logging(settings.log_level), weak=False)
    alone = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    app.worker_main(["--quiet", "worker", f"--concurrency={settings.workers}", *alone])
