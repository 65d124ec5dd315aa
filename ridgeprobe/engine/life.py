"""The rules of a job's life. The store and the `Learner` both apply them, and have no others.

Each rule maps a :class:`Life` to the next. This module stays light: every process imports it.
"""

from dataclasses import dataclass, replace
from typing import Literal

from ridgeprobe.errors import InvalidInput

State = Literal["live", "done", "failed", "cancelled"]


@dataclass(frozen=True)
class Life:
    """A step is due when ``changes`` pass those ``handled``, or only ``slack`` points are out.

    ``error`` is the JSON of the notice that says why the job failed.
    """

    budget: int
    state: State = "live"
    phase: str = "starting"
    finishing: bool = False
    error: str | None = None
    changes: int = 1
    handled: int = 0
    slack: int = 0

    @property
    def asking(self) -> bool:
        return self.state == "live" and not self.finishing

    def due(self, out: int) -> bool:
        return self.state == "live" and (self.changes > self.handled or out <= self.slack)


def _reopened(life: Life) -> Life:
    life = replace(life, changes=life.changes + 1)
    return (
        life if life.state == "live" else replace(life, state="live", phase="starting", error=None)
    )


def extend(life: Life, budget: int, asked: int, only_requests: bool = False) -> Life:
    """In any state, set the total budget and carry on.

    A job that is done, and gets ``only_requests`` that take no runs, answers them and is done
    again.
    """
    if budget < asked:
        raise InvalidInput(
            f"budget: {asked} points have been asked for already: give at least that as the "
            "new total, or finish the job"
        )
    finishing = only_requests and (life.state == "done" or life.finishing)
    return _reopened(replace(life, budget=budget, finishing=finishing))


def finish(life: Life) -> Life:
    """Ask for nothing more, and fit the runs so far, unless that is done or under way."""
    if life.state == "done" or (life.state == "live" and life.finishing):
        return life
    return _reopened(replace(life, finishing=True))


def cancel(life: Life) -> Life:
    return replace(life, state="cancelled", phase="ended") if life.state == "live" else life


def requeue(life: Life) -> Life:
    """Some results have been set aside, so their points must go out again."""
    return _reopened(replace(life, finishing=False))


def observe(life: Life) -> Life:
    """Runs made elsewhere call for a new fit, unless the user has stopped the job."""
    return life if life.state == "cancelled" else _reopened(life)


def recover(life: Life) -> Life:
    """A number has taken a failure's place, so what a step made of the failure no longer holds."""
    return _reopened(life) if life.state in ("live", "failed") else life


def keeps_state(life: Life) -> bool:
    """A finishing step cuts its strategy short, which a later extension must not inherit."""
    return not life.finishing


def stepped(life: Life, seen: int, phase: str, slack: int, done: bool, error: str | None) -> Life:
    """A step that saw ``seen`` changes has decided. Any since then call for another."""
    life = replace(life, handled=seen, slack=slack, phase=phase)
    if life.changes > seen or not (done or error):
        return life
    return replace(life, state="failed", error=error) if error else replace(life, state="done")
