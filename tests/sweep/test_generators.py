"""A user's function finds the global generators freshly seeded, whatever the last call did to them."""

import random

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sweep.engine.config.generators import global_generators_kept, seed_global_generators

USES = [
    lambda: None,
    np.random.random,
    np.random.normal,  # keeps a second value for the next call
    lambda: np.random.bytes(4 * 624),  # ends at the position at which it began
    lambda: np.random.seed(1),
    lambda: np.random.set_bit_generator(np.random.MT19937(1)),
    random.random,
    lambda: random.gauss(0, 1),
    lambda: random.getrandbits(32 * 624),
    lambda: random.seed(1),
]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([5, 2**100]), st.sampled_from(USES)), min_size=2))
def test_each_call_starts_from_the_state_of_its_seed(calls):
    with global_generators_kept():
        for seed, use in calls:
            seed_global_generators(seed)
            assert random.getstate() == random.Random(seed).getstate()
            np.testing.assert_equal(np.random.get_state(), np.random.RandomState(seed % 2**32).get_state())
            use()


def test_another_kind_of_generator_is_seeded_every_time():
    own = np.random.get_bit_generator()
    with global_generators_kept():
        np.random.set_bit_generator(np.random.PCG64())
        draws = set()
        for _ in range(3):
            seed_global_generators(5)
            draws.add(np.random.random())
        np.random.set_bit_generator(own)
    assert len(draws) == 1
