"""The seed of each run, for a simulator that draws random numbers."""

import zlib

import numpy as np

from ridgeprobe.base.arrays import Indices

# Seeds fit a signed 32-bit integer, which is what most programs take.
MASK = 2**31 - 1
# The shifts and odd multipliers of MurmurHash3's finaliser. Each step can be undone modulo 2³¹.
ROUNDS = ((16, 0x85EBCA6B & MASK), (13, 0xC2B2AE35 & MASK), (16, 1))


def run_seeds(job_seed: int, ids: Indices) -> Indices:
    """Return a different seed for each id. They are not stored, so this may never change.

    Neighbouring seeds give some generators related streams, so the ids are scrambled.
    """
    seeds = (np.asarray(ids, np.int64) + zlib.crc32(str(job_seed).encode())) & MASK
    for shift, multiplier in ROUNDS:
        seeds = ((seeds ^ (seeds >> shift)) * multiplier) & MASK
    return seeds
