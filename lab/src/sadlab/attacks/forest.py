"""scikit-learn's forests, kept small.

Its trees hold every class's share in every node, which for 100 sites comes to gigabytes. These are
the same trees, grown a few at a time and kept with only their leaves' shares above zero.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from sadlab.attacks.base import Scores, Table

TREES_AT_ONCE = 10


class _Tree(NamedTuple):
    # Each node's two children. A leaf's are negative.
    children: NDArray[np.int32]
    feature: NDArray[np.int32]
    threshold: NDArray[np.float64]
    shares: Any

    @staticmethod
    def of(tree: Any) -> "_Tree":
        children = np.stack([tree.children_left, tree.children_right], 1).astype(np.int32)
        shares = csr_array(tree.value[:, 0] * (children[:, :1] < 0))
        return _Tree(children, tree.feature.astype(np.int32), tree.threshold.copy(), shares)

    def vote(self, rows: Table) -> NDArray[np.float64]:
        node = np.zeros(len(rows), np.int32)
        while len(going := np.flatnonzero(self.children[node, 0] >= 0)):
            at = node[going]
            right = rows[going, self.feature[at]] > self.threshold[at]
            node[going] = self.children[at, right.astype(np.int8)]
        return np.asarray(self.shares[node].toarray())


class Forest:
    """Fits `estimator`, an unfitted forest of scikit-learn, as with `random_state=0`."""

    def __init__(
        self,
        estimator: Any,
        table: Table,
        targets: NDArray[np.int64],
        classes: int,
        weights: NDArray[np.integer] | None = None,
    ) -> None:
        self._trees: list[_Tree] = []
        self._classes, self._met = classes, np.unique(targets)
        wanted, random = estimator.n_estimators, np.random.RandomState(0)
        while (missing := wanted - len(self._trees)) > 0:
            estimator.set_params(n_estimators=min(missing, TREES_AT_ONCE), random_state=random)
            self._trees += [_Tree.of(tree.tree_) for tree in estimator.fit(table, targets, weights)]

    def __call__(self, rows: Table) -> Scores:
        """The trees' votes, with zeros for the classes that they never met."""
        scores = np.zeros((len(rows), self._classes), np.float32)
        scores[:, self._met] = sum(tree.vote(rows) for tree in self._trees) / len(self._trees)
        return scores
