"""Claim a job, run its strategy's step, and commit what it decides."""

import time
from contextlib import suppress

import structlog
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_exponential

from ridgeprobe.engine.step import Decision, step
from ridgeprobe.fitting.config import FULL, QUICK
from ridgeprobe_store import claims, steps
from ridgeprobe_store.claims import Claim
from ridgeprobe_store.database import Database
from ridgeprobe_store.errors import NotFound, Unavailable
from ridgeprobe_store.rows import Account
from ridgeprobe_store.settings import Settings
from ridgeprobe_worker.heartbeat import Heartbeat

log = structlog.get_logger(__name__)
# A finished fit is worth holding while the database comes back.
_PATIENTLY = Retrying(
    retry=retry_if_exception_type(Unavailable),
    stop=stop_after_delay(600),
    wait=wait_exponential(0.1, max=2),
    reraise=True,
)


class Worker:
    """One to a process, made after any fork."""

    def __init__(self, settings: Settings) -> None:
        self.database = Database(settings.url)
        self._account = Account(self.database)
        self._seconds = settings.claim_seconds
        self._config = QUICK if settings.fit == "quick" else FULL
        self._heartbeat = Heartbeat(settings)

    def advance(self, job: str) -> None:
        """Run the job's steps for as long as one is due. Calling this needlessly is harmless."""
        try:
            while claim := claims.take(self.database, job, self._seconds):
                with self._heartbeat.beating(claim), suppress(NotFound):
                    self._try(claim)
        except Unavailable as error:
            log.warning("database_unavailable", job=job, cause=str(error))

    def close(self) -> None:
        self._heartbeat.close()
        self.database.close()

    def _try(self, claim: Claim) -> None:
        try:
            self._step(claim)
        except (SystemExit, Unavailable):
            with suppress(Unavailable):
                claims.abandon(self.database, claim, None)
            raise
        except NotFound:
            raise
        except Exception as error:
            log.exception("step_crashed", job=claim.job)
            cause = f"{type(error).__name__}: {error}"[:500].replace("\0", "")
            claims.abandon(self.database, claim, cause)

    def _step(self, claim: Claim) -> None:
        if error := _PATIENTLY(steps.give_up_if_hopeless, self._account, claim):
            log.error("job_failed", job=claim.job, cause=error.message)
            return
        started = time.monotonic()
        turn = _PATIENTLY(steps.read, self._account, claim)
        decision = step(
            turn.spec, turn.runs, turn.state, turn.row.finishing, self._config, turn.bases
        )
        if _leads_nowhere(turn, decision):
            raise RuntimeError("the strategy neither asked, waited nor ended")
        committed = _PATIENTLY(steps.commit, self._account, claim, turn, decision)
        log.info(
            "step_committed" if committed else "step_superseded",
            job=claim.job,
            fence=claim.fence,
            phase=decision.phase,
            asked=sum(len(block) for _, block in decision.asks),
            seconds=round(time.monotonic() - started, 3),
        )


def _leads_nowhere(turn: steps.Turn, decision: Decision) -> bool:
    waits = turn.runs.open.sum() > decision.slack
    return not (decision.asks or waits or decision.done or decision.error)
