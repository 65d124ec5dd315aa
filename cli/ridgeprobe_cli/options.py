"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Job = Annotated[str, Argument(help="The job's id, as `ridgeprobe jobs` lists it.")]
Source = Annotated[str, Argument(metavar="MODEL", help="A job id, a model id or a model file.")]
Server = Annotated[
    str | None,
    Option(
        envvar="RIDGEPROBE_SERVER",
        metavar="URL",
        help="A running service, whose key is read from RIDGEPROBE_KEY. Without it, the command "
        "works on this machine.",
    ),
]
Data = Annotated[
    Path | None,
    Option(
        file_okay=False,
        help="The folder of this machine's jobs: RIDGEPROBE_DATA, or ./.ridgeprobe.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON, for programs.")]
Which = Annotated[str | None, Option("--output", help="Which output, of a job with several.")]
Decimal = Annotated[
    Literal["point", "comma"] | None,
    Option(help="A table's decimal mark, where its numbers leave that open."),
]
Sheet = Annotated[str | None, Option(help="Which sheet, of a workbook with several tables.")]
Table = Annotated[Path, Argument(exists=True, dir_okay=False, help="A CSV, TSV or xlsx file.")]
Save = Annotated[
    Path | None,
    Option(dir_okay=False, help="Write the model to this .npz file; several to FILE-OUTPUT.npz."),
]
Report = Annotated[Path | None, Option(dir_okay=False, help="Write the report to this HTML file.")]

Bounds = Annotated[
    Path,
    Argument(
        exists=True,
        dir_okay=False,
        help="A table of inputs, with bounds or distributions; a SALib file; or a whole job as "
        ".toml or .json.",
    ),
]
Budget = Annotated[int, Option(min=0, help="The most runs to ask for.")]
JobBudget = Annotated[
    int | None, Option(min=0, help="The most runs to ask for, unless a job file says.")
]
Correlations = Annotated[
    list[str] | None, Option("--correlation", help="Such as 'load, modulus = 0.4'; repeatable.")
]
CorrelationMeasure = Annotated[
    Literal["pearson", "spearman", "copula"] | None,
    Option(help="Whether correlations are of the values, their ranks, or their normal scores."),
]
Constraints = Annotated[
    list[str] | None, Option("--constraint", help="Such as 'steel + resin = 1'; repeatable.")
]
Groups = Annotated[
    bool, Option("--groups", help="Keep the groups of a table of bounds, for Sobol indices.")
]
Outputs = Annotated[list[str] | None, Option("--output", help="An output's name; repeatable.")]
Curves = Annotated[
    list[str] | None,
    Option("--curve", metavar="NAME=SIZE", help="An output such as T=300, or p=33x33; repeatable."),
]
Axis = Annotated[
    str | None, Option(metavar="NAME=FIRST..LAST", help="The curves' even axis, such as time=0..6.")
]
RunsFrom = Annotated[
    list[str] | None, Option(metavar="JOB", help="Start from this job's runs; repeatable.")
]
Base = Annotated[
    list[str] | None,
    Option(
        metavar="[OUTPUT=]MODEL",
        help="The id of a cheaper simulator's job or model, to build on; repeatable.",
    ),
]
# These are lists so that a second question is refused, where it would replace the first.
Above = Annotated[
    list[str] | None,
    Option(metavar="[OUTPUT=]X", help="Find the probability that the output is above X."),
]
Below = Annotated[
    list[str] | None,
    Option(metavar="[OUTPUT=]X", help="Find the probability that the output is below X."),
]
Probability = Annotated[
    list[str] | None,
    Option(
        metavar="EVENT",
        help="Find the probability of an event, such as 'stress > 270 or max(T) > 900'.",
    ),
]
Estimate = Annotated[
    list[str] | None,
    Option(metavar="STATISTIC", help="Such as 'mean(y)' or 'quantile(y, 0.99)'; repeatable."),
]
Within = Annotated[
    float | None,
    Option(help="How closely to estimate, as a share of the standard deviation; 0.01 by default."),
]
Minimize = Annotated[
    list[str] | None,
    Option(
        metavar="OBJECTIVE",
        help="Find the least of an output, 'w * t' or 'mean(y)'; of several, their trade-off.",
    ),
]
Maximize = Annotated[
    list[str] | None, Option(metavar="OBJECTIVE", help="Find its greatest value instead.")
]
SubjectTo = Annotated[
    list[str] | None, Option(metavar="LIMIT", help="Such as 'lift >= 0.9'; repeatable.")
]
Over = Annotated[
    list[str] | None,
    Option(metavar="INPUTS", help="Those that may be chosen, such as w,t. The rest stay random."),
]
Crashes = Annotated[
    Literal["fail", "safe"] | None, Option(help="What a crashed run counts as, in a probability.")
]
Match = Annotated[
    list[Path] | None,
    Option(
        exists=True, dir_okay=False, help="Find the inputs that explain a table of measurements."
    ),
]
MatchStd = Annotated[
    float | None, Option(help="Their standard deviation. With no `std` at all, it is inferred.")
]
Relative = Annotated[
    bool, Option("--relative", help="The measurements' errors are a share of their values.")
]
NoDiscrepancy = Annotated[
    bool, Option("--no-discrepancy", help="Calibrate as if the simulator were exactly right.")
]
PredictAt = Annotated[
    list[str] | None,
    Option(metavar="CONDITIONS", help="Predict the real system at power=115,speed=2; repeatable."),
]
Goal = Annotated[
    list[str] | None, Option(metavar="JSON", help="Any question, as the `goal` of the HTTP API.")
]
Name = Annotated[str | None, Option(help="A name for the job.")]
Tolerance = Annotated[float | None, Option(help="Stop once RMSE ÷ standard deviation is below it.")]
Rank = Annotated[int | None, Option(help="The number of directions, if you know it.")]
Noise = Annotated[
    float | None, Option(help="A run's standard deviation, if known; 0 if it has none.")
]
FailureValues = Annotated[
    list[float] | None,
    Option("--failure-value", help="A value that means failure, such as -9999; repeatable."),
]
NoFailureValues = Annotated[
    bool, Option("--no-failure-values", help="Take every value as real, however far off.")
]
Strategy = Annotated[
    Literal["auto", "anchor", "regression", "low_rank"], Option(help="See docs/methods.md.")
]
Gradients = Annotated[bool, Option("--gradients", help="The simulator returns gradients too.")]
Seed = Annotated[int | None, Option(help="Makes the job repeatable.")]
Slots = Annotated[int, Option("-j", "--jobs", min=1, help="How many runs to make at once.")]

Python = Annotated[
    str | None, Option(metavar="MODULE:FUNCTION", help="A function of one array of inputs.")
]
Program = Annotated[
    str | None,
    Option(
        "--command",
        metavar="PROGRAM",
        help="A program, followed by its arguments (after -- if any starts with a dash). It gets "
        "one input a line on stdin and in inputs.txt, and prints its outputs last.",
    ),
]
Words = Annotated[
    list[str] | None,
    Argument(
        metavar="[ARGUMENT]...",
        help="The program's arguments. {inputs}, {outputs}, {id}, {seed} and {NAME} are filled in.",
    ),
]
Templates = Annotated[
    list[Path] | None,
    Option("--template", exists=True, dir_okay=False, help="A file to copy with {NAME} filled in."),
]
Copies = Annotated[
    list[Path] | None, Option("--copy", exists=True, help="A file or folder that each run needs.")
]
Result = Annotated[str | None, Option(help="The file that the program writes its outputs to.")]
Dakota = Annotated[bool, Option("--dakota", help="Call it as `PROGRAM params.in results.out`.")]
DakotaFormat = Annotated[
    Literal["standard", "aprepro", "json"] | None,
    Option(help="The format of the driver's parameters file. It implies --dakota."),
]
Keep = Annotated[bool, Option("--keep", help="Keep every run's directory, not just failed ones.")]
UMBridge = Annotated[str | None, Option("--umbridge", metavar="URL", help="A UM-Bridge server.")]
UMBridgeModel = Annotated[
    str | None, Option("--umbridge-model", help="Which model, of several; by default `forward`.")
]
UMBridgeConfig = Annotated[
    str | None, Option("--umbridge-config", metavar="JSON", help="The model's configuration.")
]
Timeout = Annotated[float | None, Option(min=0.001, help="Fail a run after this many seconds.")]


def examples(*lines: str) -> str:
    """Return help text whose lines are not re-wrapped."""
    return "\b\nExamples:\n" + "\n".join(f"  ridgeprobe {line}" for line in lines)
