"""The sizes past which input is refused. ``docs/deployment.md`` lists them for users."""

INPUTS = 20_000
OUTPUTS = 64
# Numbers in one run's outputs, and in all of a job's results, which a fit holds in memory together.
ENTRIES, RESULT_NUMBERS = 200_000, 80_000_000
# Numbers in one reply of predicted curves, and in one that is streamed as it is computed.
REPLY_NUMBERS, STREAMED_NUMBERS = 10_000_000, 2_000_000_000
# The inputs of a calibration, whose answer lists a thousand points or more.
CALIBRATED = 2_000
# Its experiments, the conditions that it predicts at, and all of its readings or predicted numbers.
EXPERIMENTS, PREDICTIONS, READINGS = 500, 100, 200_000
# The jobs that a new one may take runs from.
SOURCES = 32
BUDGET = 2_000_000
RANK = 64
NAME_LENGTH = 200
MESSAGE_LENGTH = 2_000
LEASE_SECONDS = 366 * 86_400
# Squares of bounds, values and gradients must stay finite, even summed over every input.
MAGNITUDE = 1e150
# Numbers in one batch or page of points: 32 MB as float64.
BATCH_NUMBERS = 4_000_000
BATCH_POINTS = 10_000
# Numbers in a job's spread-out points, which a fit holds in memory together.
DENSE_NUMBERS = 40_000_000
# A `low_rank` scheme's direction signs (one bit each), and the unknowns of its largest solve.
SCHEME_SIGNS = 2_000_000_000
SCHEME_UNKNOWNS = 6_000
# Numbers in a model that is exported as source code: about 100 MB of C.
EXPORTED_NUMBERS = 5_000_000
ARCHIVE_BYTES = 1 << 29
FAILURE_VALUES = 100
QUANTILES = 100
# An expression's characters and its levels of nesting; a goal's characters, comparisons and
# statistics.
EXPRESSION_LENGTH, EXPRESSION_DEPTH = 2_000, 32
GOAL_LENGTH, COMPARISONS, STATISTICS = 6_000, 16, 32
# A space's levels in all; its constraints, and their count times the inputs that they tie together;
# its correlations, and the inputs that they tie together; and the size of an integer.
LEVELS = 1_000
CONSTRAINTS, CONSTRAINT_NUMBERS = 1_000, 2_000_000
CORRELATIONS, CORRELATED = 125_000, 2_000
WHOLE = 1e12
