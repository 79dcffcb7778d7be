"""The network that scores a menu's edges, and the threshold rule that it starts from."""

import torch
from torch import Tensor, nn

from sadlab.paced.layout import ROWS, rank_of
from sadlab.paced.menu import Menu

# The observation, in its order, and a usual small value of each part.
SIGNALS = {
    **{"place": 10, "segment": 100, "age": 4, "span": 4, "silence": 0.1, "idleness": 0.1},
    **{"down_queue": 5, "down_sent": 100, "down_real": 20, "down_total": 200},
    **{"up_queue": 2, "up_sent": 50, "up_real": 5, "up_total": 30},
    **{"down_use": 0.3, "down_peak": 10, "up_use": 0.3, "up_peak": 2},
    **{"down_now": 5, "down_recent": 10, "down_lately": 40},
    **{"requests": 10, "requests_now": 0.5, "requests_recent": 1, "requests_lately": 3},
    "reply": 0.3,
}
SEGMENT = list(SIGNALS).index("segment")
# The place counts earlier pages too, and the segment has an embedding.
UNREAD = ("place", "segment")
# What the rule adds up to a demand, with the weights that it starts from.
DEMAND = {
    **{"down_queue": 2, "down_now": 2, "down_recent": 0.02, "down_lately": 0.0005},
    **{"up_queue": 10, "requests_now": 20, "requests_recent": 2},
}
# The demands at which each rank takes over from the one below, at first.
TAKEOVERS = (10, 20, 30_000)
HIDDEN = 64
# Scores are fitted as the odds that a pick is the better one. A link follows them more firmly.
FIRMNESS = 5


class Rule(nn.Module):
    """One measure of demand, and thresholds on it for each segment."""

    def __init__(self, segments: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.tensor([*DEMAND.values()]).log())
        self.steepness = nn.Parameter(torch.full((ROWS,), -0.7))
        self.thresholds = nn.Parameter(torch.tensor(TAKEOVERS).log())
        self.shifts = nn.Parameter(torch.zeros(segments, ROWS))

    def forward(self, observation: Tensor) -> Tensor:
        """A score for each rank."""
        signals = observation[:, [list(SIGNALS).index(name) for name in DEMAND]]
        demand = torch.log(1 + signals @ self.weights.exp()[:, None])
        thresholds = self.thresholds + self.shifts[observation[:, SEGMENT].long()]
        steps_below = torch.ones(ROWS, ROWS + 1).triu(1)
        return (self.steepness.exp() * (demand - thresholds)) @ steps_below


class Picker(nn.Module):
    """The rule's scores, and unless `is_rule`, a network's corrections to them."""

    scales: Tensor
    ranks: Tensor

    def __init__(self, menu: Menu) -> None:
        super().__init__()
        self.is_rule = True
        self.rule = Rule(len(menu.segments))
        ranks = [rank_of(segment.name) for segment in menu.segments]
        self.register_buffer("ranks", torch.tensor([*ranks, 0]))
        scales = [0 if name in UNREAD else 1 / usual for name, usual in SIGNALS.items()]
        self.register_buffer("scales", torch.tensor(scales))
        self.first = nn.Linear(len(SIGNALS), HIDDEN)
        self.segments = nn.Parameter(torch.zeros(len(menu.segments), HIDDEN))
        self.second = nn.Linear(HIDDEN, HIDDEN)
        self.last = nn.Linear(HIDDEN, ROWS + 1, bias=False)
        nn.init.zeros_(self.last.weight)

    def forward(self, observation: Tensor) -> Tensor:
        """A logit for each segment, and one for a stop."""
        return FIRMNESS * self.scores(observation)[:, self.ranks]

    def scores(self, observation: Tensor) -> Tensor:
        scores: Tensor = self.rule(observation)
        if not self.is_rule:
            hidden = self.first(torch.log(1 + observation * self.scales) - 1)
            hidden = (hidden + self.segments[observation[:, SEGMENT].long()]).relu()
            scores = scores + self.last(self.second(hidden).relu())
        return scores
