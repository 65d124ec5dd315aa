"""Settings from the environment: ``RIDGEPROBE_`` and the field's name in capitals."""

import socket
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

import psutil
from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from ridgeprobe_store.database import sqlite_url


def _cores() -> int:
    process = psutil.Process()
    return (
        len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1
    )


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="RIDGEPROBE_", env_ignore_empty=True, frozen=True)

    data: Path = Path(".ridgeprobe")
    database_url: str | None = Field(None, repr=False)
    broker_url: str | None = Field(None, repr=False)
    # Two at least, so that one long fit does not hold up every other job.
    workers: int = Field(default_factory=lambda: min(max(_cores() // 2, 2), 4), ge=1, le=256)
    claim_seconds: float = Field(15, ge=1)
    step_seconds: float = Field(6 * 3600, gt=0)
    require_keys: bool = False
    metrics_owners: str = ""
    worker_name: str = Field(default_factory=socket.gethostname)
    max_body_bytes: int = Field(1 << 28, ge=1024)
    max_live_jobs: int = Field(1000, ge=1)
    requests_per_minute: int = Field(120_000, ge=1)
    fit: Literal["full", "quick"] = "full"
    niceness: int = Field(0, ge=0, le=19)
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @property
    def sqlite_file(self) -> Path:
        return _database_file(self.data.resolve() / "ridgeprobe.db")

    @property
    def url(self) -> str:
        return self.database_url or sqlite_url(self.sqlite_file)


def _database_file(path: Path) -> Path:
    """The first release read the path as a URL, and so put its file elsewhere after a ? or %."""
    former = Path(unquote(str(path).partition("?")[0]))
    if former != path and former.is_file() and not path.exists():
        with former.open("rb") as file:
            return former if file.read(16) == b"SQLite format 3\0" else path
    return path
