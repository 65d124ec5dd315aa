"""The Celery application that carries hints: "advance job X". It never holds the truth."""

import os
from urllib.parse import parse_qsl, urlencode, urlsplit

from celery import Celery

ADVANCE = "ridgeprobe.advance"


def connect(url: str, patient: bool) -> Celery:
    """Unless ``patient``, as a worker is, give up on a frozen broker within a second or two."""
    # Celery puts its own variables above any setting, and they are some other program's.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    app = Celery("ridgeprobe", broker=_verifying(url), set_as_current=False)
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


def _verifying(url: str) -> str:
    """Check a ``rediss://`` server's certificate and name, which Kombu does only if told to."""
    if (parts := urlsplit(url)).scheme != "rediss":
        return url
    query = {"ssl_cert_reqs": "required", **dict(parse_qsl(parts.query))}
    checked = query["ssl_cert_reqs"].lower() not in ("none", "cert_none")
    query.setdefault("ssl_check_hostname", str(checked))
    return parts._replace(query=urlencode(query)).geturl()
