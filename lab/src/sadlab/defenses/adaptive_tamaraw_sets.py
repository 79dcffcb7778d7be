"""Adaptive Tamaraw's sets: each site's loads fall into patterns, and patterns into sets."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import pdist, squareform

from sadlab.defenses.anonymity_sets import Counts, greedy_sets

Groups = NDArray[np.int64]

# The paper's K: a load's scale is the distance to this neighbour.
SCALE_NEIGHBOUR = 7
# Few loads seldom share a bucket, so attackers tie. The nearer length then wins.
TIE_WEIGHT = 1e-3


def patterns(counts: Counts, site: Groups, most: int) -> Groups:
    """Each load's pattern, numbered across the sites."""
    pattern = np.empty_like(site)
    for one in np.unique(site):
        similarity = _similarity(counts[site == one])
        pattern[site == one] = one * most + _merged(similarity, _cast(similarity), most)
    return _renumbered(pattern)


def _similarity(counts: Counts) -> NDArray[np.float64]:
    distance = squareform(pdist(counts.reshape(len(counts), -1)))
    scale = np.sort(distance)[:, min(SCALE_NEIGHBOUR, len(counts) - 1)].clip(1)
    return np.asarray(np.exp(-np.square(distance) / np.outer(scale, scale)))


def _cast(similarity: NDArray[np.float64]) -> Groups:
    """The Cluster Affinity Search Technique at the mean similarity, and the paper's cleaning."""
    loads, threshold = len(similarity), similarity.mean()
    cluster = np.full(loads, -1)
    while (free := cluster < 0).any():
        inside = np.arange(loads) == np.where(free, similarity @ free, -1).argmax()
        # Neither this search nor the cleaning is sure to settle.
        for _ in range(4 * loads):
            affinity = similarity @ inside / inside.sum()
            outer, inner = np.where(free & ~inside, affinity, -1), np.where(inside, affinity, 2)
            if outer.max() >= threshold:
                inside[outer.argmax()] = True
            elif inner.min() < threshold:
                inside[inner.argmin()] = False
            else:
                break
        cluster[inside] = cluster.max() + 1
    for _ in range(loads):
        members = _members(cluster)
        before, cluster = cluster, _renumbered((similarity @ members / members.sum(0)).argmax(1))
        if (cluster == before).all():
            break
    return cluster


def _merged(similarity: NDArray[np.float64], cluster: Groups, most: int) -> Groups:
    """The smallest cluster joins the one that leaves the least expansion, until `most` remain."""

    def expansion(cluster: Groups) -> float:
        members = _members(cluster)
        between = members.T @ similarity @ members
        return float((between.sum(1) / between.diagonal()).max())

    while cluster.max() >= most:
        smallest, *others = np.bincount(cluster).argsort()
        joined = (_renumbered(np.where(cluster == smallest, other, cluster)) for other in others)
        cluster = min(joined, key=expansion)
    return cluster


def diverse_sets(
    pattern: Groups,
    site: Groups,
    buckets: NDArray[np.float64],
    least_patterns: int,
    least_sites: int,
    rng: np.random.Generator,
) -> Groups:
    """Each load's set. `buckets` holds its length, in buckets, at each of some rates.

    The distance from a set to a pattern is the accuracy, on both together, of an attacker who
    names the commonest site of each length.
    """
    sizes = np.bincount(pattern)
    site_of = np.empty_like(sizes)
    site_of[pattern] = site
    length = np.bincount(pattern, np.log1p(buckets).mean(1)) / sizes
    rates = buckets.shape[1]
    views = _renumbered((buckets.astype(np.int64) * rates + np.arange(rates)).ravel())
    width = views.max() + 1
    keys, count = np.unique(np.repeat(pattern, rates) * width + views, return_counts=True)
    owner, view = np.divmod(keys, width)

    def distances(members: list[int]) -> NDArray[np.float64]:
        inside = np.isin(owner, members)
        seen = np.zeros((site.max() + 1, width), np.int32)
        np.add.at(seen, (site_of[owner[inside]], view[inside]), count[inside])
        right = seen[site_of[members]].max(0)
        gained = np.bincount(owner, (seen[site_of[owner], view] + count - right[view]).clip(0))
        accuracy = (right.sum() + gained) / (rates * (sizes[members].sum() + sizes))
        return np.asarray(accuracy + TIE_WEIGHT * abs(length - length[members].mean()))

    def is_enough(members: list[int]) -> bool:
        return len(members) >= least_patterns and len(set(site_of[members])) >= least_sites

    return greedy_sets(len(sizes), is_enough, distances, rng)[pattern]


def _members(cluster: Groups) -> NDArray[np.float64]:
    return np.eye(cluster.max() + 1)[cluster]


def _renumbered(groups: Groups) -> Groups:
    return np.unique(groups, return_inverse=True)[1]
