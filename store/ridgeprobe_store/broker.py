"""The Celery application that carries hints: "advance job X". It never holds the truth."""

from celery import Celery

ADVANCE = "ridgeprobe.advance"


def connect(url: str, patient: bool) -> Celery:
    """Unless ``patient``, as a worker is, give up on a frozen broker within a second or two."""
    app = Celery("ridgeprobe", broker=url, set_as_current=False)
    hasty = {"max_retries": 0, "socket_timeout": 1, "socket_connect_timeout": 1}
    watchful = {"socket_timeout": 5, "socket_connect_timeout": 5, "socket_keepalive": True}
    app.conf.update(
        task_default_queue="ridgeprobe",
        task_ignore_result=True,
        task_publish_retry=False,
        broker_transport_options=watchful if patient else hasty,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        worker_disable_prefetch=True,
        worker_enable_remote_control=False,
        worker_proc_alive_timeout=60,
    )
    return app
