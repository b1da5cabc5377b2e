"""A random number generator whose state is small enough for one instance per dialogue.

It is Doty-Humphrey's 32-bit Small Fast Counting generator. In 64-bit integers it never overflows,
so compiled and uncompiled code generate the same sequence.
"""

import math

from dlx_agenda.common.jit import Array, Record, jit_function

LOW_32 = 0xFFFF_FFFF


class Rng(Record):
    """The generator's state, as four 32-bit words."""

    a: int
    b: int
    c: int
    counter: int


@jit_function
def seed_rng(rng: Rng, seed: int, stream_id: int) -> None:
    """Initialize `rng` from the 64-bit `seed`. Each `stream_id` gives a separate sequence."""
    rng.a, rng.b, rng.c, rng.counter = stream_id, seed & LOW_32, (seed >> 32) & LOW_32, 1
    for _ in range(15):
        generate_uint32(rng)


@jit_function
def generate_uint32(rng: Rng) -> int:
    """Advance `rng` and return 32 random bits."""
    bits = (rng.a + rng.b + rng.counter) & LOW_32
    rng.counter += 1
    rng.a = rng.b ^ (rng.b >> 9)
    rng.b = (rng.c + (rng.c << 3)) & LOW_32
    rng.c = ((rng.c << 21 | rng.c >> 11) + bits) & LOW_32
    return bits


@jit_function
def sample_uniform(rng: Rng) -> float:
    """Return a uniform sample from [0, 1)."""
    return generate_uint32(rng) * 2.0**-32


@jit_function
def sample_index(rng: Rng, count: int) -> int:
    """Return a uniform integer from 0 to `count` - 1."""
    return (generate_uint32(rng) * count) >> 32


@jit_function
def sample_categorical(rng: Rng, cumulative: Array[float]) -> int:
    """Return an index sampled from `cumulative`, cumulative probabilities that end in 1."""
    sample = sample_uniform(rng)
    index = 0
    for position in range(len(cumulative) - 1):  # Counting has no branch to mispredict.
        index += sample >= cumulative[position]
    return index


@jit_function
def sample_normal_pair(rng: Rng) -> tuple[float, float]:
    """Return two independent standard normal samples (Marsaglia's polar method)."""
    while True:
        x, y = 2 * sample_uniform(rng) - 1, 2 * sample_uniform(rng) - 1
        squared_radius = x * x + y * y
        if 0 < squared_radius < 1:
            scale = math.sqrt(-2 * math.log(squared_radius) / squared_radius)
            return x * scale, y * scale
