"""What a new job takes from its owner's others. It keeps copies, so those may be deleted."""

from dataclasses import dataclass

from ridgeprobe.errors import InvalidInput
from ridgeprobe.model import Model, load
from ridgeprobe.problem.reuse import Reused, check_base, reuse
from ridgeprobe.problem.spec import Spec
from ridgeprobe_store import blobs, models, runs
from ridgeprobe_store.errors import NotFound
from ridgeprobe_store.rows import Account, OpenJob


@dataclass(frozen=True)
class Sources:
    """The runs of ``runs_from``, and the files of ``base`` by their blobs' names."""

    reused: list[Reused]
    bases: dict[str, bytes]

    @classmethod
    def of(cls, account: Account, spec: Spec) -> "Sources":
        found, field = cls([], {}), "base"
        try:
            for name, model_id in (spec.base or {}).items():
                data = models.read(account, models.job_of(account, model_id), model_id)
                check_base(spec, name, (model := load(data)).domain, model.size)
                found.bases[_blob(spec, name)] = data
            field = "runs_from"
            for job_id in spec.runs_from or ():
                with account.reading(job_id) as job:
                    spec.check_room(found.count + job.row.done + job.row.failed)
                    source, made = blobs.spec_of(job), runs.snapshot(job)
                found.reused.append(reuse(spec, source, made, f"job {job_id}"))
        except NotFound as error:
            raise InvalidInput(f"{field}: {error}") from None
        return found

    @property
    def count(self) -> int:
        return sum(len(each.points) for each in self.reused)


def _blob(spec: Spec, output: str) -> str:
    return f"base/{spec.names.index(output)}"


def bases_of(job: OpenJob) -> dict[str, Model]:
    spec = blobs.spec_of(job)
    return {name: load(blobs.get(job, _blob(spec, name))) for name in spec.base or ()}
