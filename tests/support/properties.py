"""Settings and strategies that the property tests share."""

import os
from itertools import pairwise

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st


def seeded(examples):
    """The same examples in each run, however busy the machine. MORE_EXAMPLES=100 tries a hundred times as many."""
    return settings(
        max_examples=examples * int(os.environ.get("MORE_EXAMPLES", "1")),
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def joined(pieces, separator="", least=1, most=4):
    pieces = pieces if isinstance(pieces, st.SearchStrategy) else st.sampled_from(pieces)
    return st.lists(pieces, min_size=least, max_size=most).map(separator.join)


CUTS = st.lists(st.integers(0, 2000), max_size=8) | st.just(range(2000))


def cut(data, cuts):
    """In pieces, none of them empty."""
    edges = sorted({0, len(data), *(at % (len(data) + 1) for at in cuts)})
    return [data[start:end] for start, end in pairwise(edges)]
