"""Costs and recall by page size, since light pages pay the most and heavy ones stand out."""

from typing import NamedTuple

import numpy as np

from sadlab.scoring import Guesses
from sadlab.visits.visiting import Costs, Price

GROUPS = 5


class SizeGroup(NamedTuple):
    # The least and the most of its sites' mean undefended bytes.
    least: float
    most: float
    price: Price
    recall: float


def by_size(costs: Costs, guesses: Guesses) -> list[SizeGroup]:
    """Fifths of the sites, from the lightest. The costs and the guesses are of the same visits."""
    _, site = np.unique(guesses.labels, return_inverse=True)
    sizes = np.bincount(site, costs.plain_bytes) / np.bincount(site)
    groups = []
    for members in np.array_split(sizes.argsort(), min(GROUPS, len(sizes))):
        among = np.isin(site, members)
        recall = float(np.mean((guesses.labels == guesses.predictions)[among]))
        groups.append(SizeGroup(sizes[members[0]], sizes[members[-1]], costs.price(among), recall))
    return groups
