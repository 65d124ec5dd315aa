"""A day at a walk-in clinic with one doctor. Prints the patients' mean wait, in minutes."""

import random
import sys


def mean_wait(arrivals_per_hour, minutes_per_patient, seed):
    draws, clock, free_at, waits = random.Random(seed), 0.0, 0.0, []
    for _ in range(60):
        clock += draws.expovariate(arrivals_per_hour / 60)
        waits.append(max(free_at - clock, 0))
        free_at = max(free_at, clock) + draws.gammavariate(4, minutes_per_patient / 4)
    return sum(waits) / len(waits)


if __name__ == "__main__":
    print(mean_wait(float(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3])))
