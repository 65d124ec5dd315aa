"""What a step reads under a claim, and the one transaction that commits it."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime

from ridgeprobe.base.fields import Notice
from ridgeprobe.engine import life
from ridgeprobe.engine.step import Decision
from ridgeprobe.model import Model
from ridgeprobe.problem.runs import Runs
from ridgeprobe.problem.spec import Spec
from ridgeprobe_store import blobs, models, points, runs
from ridgeprobe_store.claims import Claim
from ridgeprobe_store.rows import Account, JobRow
from ridgeprobe_store.sources import bases_of
from ridgeprobe_store.views import notices_json

MAX_TRIES = 4


@dataclass(frozen=True)
class Turn:
    row: JobRow
    spec: Spec
    runs: Runs
    state: bytes | None
    bases: dict[str, Model]


def read(account: Account, claim: Claim) -> Turn:
    with account.reading(claim.job) as job:
        state = blobs.get(job, blobs.STATE) or None
        return Turn(job.row, blobs.spec_of(job), runs.snapshot(job), state, bases_of(job))


def give_up_if_hopeless(account: Account, claim: Claim) -> Notice | None:
    """Fail the job, and return why, if all its tries at this step have come to nothing."""
    with account.reading(claim.job) as job:
        if job.row.tries <= MAX_TRIES:
            return None
    message = (
        f"A step failed {MAX_TRIES} times: {job.row.cause or 'its worker stopped answering'}. "
        "Every run is kept: extend or finish the job to try again."
    )
    error = Notice(code="worker_error", message=message)
    with account.locked(claim.job) as job:
        if job.row.fence == claim.fence:
            job.row.state = "failed"
            job.row.phase = "ended"
            job.row.error = error.model_dump_json()
            job.row.void_claim()
    return error


def commit(account: Account, claim: Claim, turn: Turn, decision: Decision) -> bool:
    """Store the decision, unless the claim has been superseded; return whether it was stored."""
    today = f"{datetime.now(UTC):%Y-%m-%d}"
    prepared = [
        models.SerialisedModel.of(model._stamped(claim.job, today)) for model in decision.models
    ]
    answer = (
        decision.answer.model_copy(update={"job": claim.job}).model_dump_json().encode()
        if decision.answer
        else b""
    )
    with account.locked(claim.job) as job:
        row = job.row
        if row.fence != claim.fence:
            return False
        row.void_claim()
        for label, block in decision.asks:
            points.add(job, label, block)
        for model in prepared:
            models.add(job, model)
        if life.keeps_state(row.life):
            blobs.replace(job, blobs.STATE, decision.state)
        if decision.answer:
            row.answer = decision.answer.text
            blobs.replace(job, blobs.ANSWER, answer)
        if decision.warnings is not None:
            standing = json.loads(blobs.get(job, blobs.NOTICES) or b"[]")
            row.warnings = notices_json([*map(Notice.model_validate, standing), *decision.warnings])
        row.life = decision.applied(row.life, turn.row.changes)
        return True
