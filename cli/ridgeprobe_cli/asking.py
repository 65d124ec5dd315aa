"""A job's goal, as options state it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError

from ridgeprobe.client.questions import calibration_goal, choosing_goal, statistics_goal
from ridgeprobe.client.signature import Signature
from ridgeprobe.errors import InvalidInput
from ridgeprobe.tables.numbers import NUMBER, to_float
from ridgeprobe.tables.table import Reading
from ridgeprobe_cli.tables.conditions import setting_of
from ridgeprobe_cli.tables.measurements import read_measurements

# Among a job's fields, the inputs that its table marks as chosen. They stand in for `--over`.
CHOSEN = "chosen inputs"


@dataclass(frozen=True)
class QuestionFlags:
    above: Sequence[str] | None
    below: Sequence[str] | None
    probability: Sequence[str] | None
    crashes: str | None
    estimate: Sequence[str] | None
    within: float | None
    minimize: Sequence[str] | None
    maximize: Sequence[str] | None
    subject_to: Sequence[str] | None
    over: Sequence[str] | None
    match: Sequence[Path] | None
    match_std: float | None
    relative: bool
    no_discrepancy: bool
    predict_at: Sequence[str] | None
    goal: Sequence[str] | None

    @classmethod
    def among(cls, options: Mapping[str, Any]) -> Self:
        """Pick them out of all of a command's options, which have the same names."""
        return cls(**{name: options[name] for name in cls.__annotations__})

    def question(self, signature: Signature, reading: Reading) -> dict[str, Any] | None:
        objectives = [*(self.minimize or ()), *(self.maximize or ())]
        single = [self.above, self.below, self.probability, self.goal]
        several = [objectives, self.match, self.estimate]
        if sum(len(each or ()) for each in single) + sum(map(bool, several)) > 1:
            raise InvalidInput(
                "give one of --above, --below, --probability, --estimate, --minimize or "
                "--maximize, --match and --goal"
            )
        if (self.subject_to or self.over) and not objectives:
            flag = "--subject-to" if self.subject_to else "--over"
            raise InvalidInput(f"{flag} needs --minimize or --maximize")
        if self.crashes and not (self.above or self.below or self.probability or self.estimate):
            raise InvalidInput("--crashes needs --above, --below, --probability or --estimate")
        if self.within is not None and not self.estimate:
            raise InvalidInput("--within needs --estimate")
        matching = {
            "--match-std": self.match_std is not None,
            "--relative": self.relative,
            "--no-discrepancy": self.no_discrepancy,
            "--predict-at": self.predict_at,
        }
        for flag in (flag for flag, given in matching.items() if given and not self.match):
            raise InvalidInput(f"{flag} needs --match")
        if self.goal:
            return _from_json(self.goal[0])
        if self.estimate:
            return statistics_goal(self.estimate, self.within, self.crashes)
        if self.probability:
            return {"kind": "probability", "event": self.probability[0], "crashes": self.crashes}
        if self.match:
            experiments = self._experiments(signature, reading)
            return calibration_goal(
                experiments, not self.no_discrepancy, self.predictions(signature)
            )
        if objectives:
            over = [name.strip() for names in self.over or () for name in _split(names, signature)]
            least, most, limits = self.minimize or [], self.maximize or [], self.subject_to or ()
            if len(objectives) > 1:
                return choosing_goal("pareto", least, most, limits, over or None)
            least_of, most_of = (next(iter(each), None) for each in (least, most))
            return choosing_goal("optimum", least_of, most_of, limits, over or None)
        if not (threshold := self.above or self.below):
            return None
        (text,) = threshold
        side_name = "above" if self.above else "below"
        (name, _, number) = text.rpartition("=")
        if not NUMBER.fullmatch(number.strip()) or not math.isfinite(to_float(number.strip())):
            raise InvalidInput(f"--{side_name}: write a number, or OUTPUT=NUMBER, not {text!r}")
        named = {"output": name.strip()} if name else {}
        named |= {"crashes": self.crashes} if self.crashes else {}
        return {"kind": "probability", **named, side_name: to_float(number.strip())}

    def predictions(self, signature: Signature) -> list[dict[str, float | str]]:
        return [setting_of(text, signature) for text in self.predict_at or ()]

    def _experiments(self, signature: Signature, reading: Reading) -> list[dict[str, Any]]:
        """Join the files' experiments that have the same conditions, and other outputs."""
        found: list[dict[str, Any]] = []
        for path in self.match or ():
            earlier = {tuple(each["conditions"].items()): each["data"] for each in reversed(found)}
            joined = set()
            for each in read_measurements(path, reading, signature, self.match_std, self.relative):
                if (
                    setting := tuple(each["conditions"].items())
                ) in joined or setting not in earlier:
                    found.append(each)
                    continue
                if both := set(each["data"]) & set(earlier[setting]):
                    raise InvalidInput(
                        f"--match: two files have data of {min(both)!r} under the same conditions: "
                        "keep one, or put repeated readings in one table"
                    )
                earlier[setting] |= each["data"]
                joined.add(setting)
        return found


def _split(names: str, signature: Signature) -> list[str]:
    """An input's own name may hold a comma."""
    return [names] if names in signature.inputs else names.split(",")


def _from_json(text: str) -> dict[str, Any]:
    try:
        return TypeAdapter(dict[str, Any]).validate_json(text)
    except ValidationError as error:
        cause = error.errors()[0]["msg"]
        raise InvalidInput(f"--goal: give a JSON object with a `kind`. {cause}") from None


def with_goal(fields: dict[str, Any], flags: QuestionFlags, reading: Reading) -> dict[str, Any]:
    outputs = [
        y if isinstance(y, str | dict) else y.model_dump() for y in fields.get("outputs") or ()
    ]
    labels, levels = fields["domain"].labels, fields["domain"].coding.levels
    domain = {"inputs": [{"name": name, "levels": levels.get(n)} for n, name in enumerate(labels)]}
    goal = flags.question(Signature.of({"domain": domain, "outputs": outputs}), reading)
    fields = dict(fields)
    if (chosen := fields.pop(CHOSEN, None)) and goal and goal.get("kind") in ("optimum", "pareto"):
        goal = {"over": chosen} | goal
    return fields | {"goal": goal} if goal else fields
