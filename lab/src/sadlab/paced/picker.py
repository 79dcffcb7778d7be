"""What decides whether a page goes on: a threshold rule, and a network that corrects it."""

import torch
from torch import Tensor, nn

from sadlab.paced.layout import is_exit
from sadlab.paced.menu import Menu

# The observation in its order, with a usual small value of each part.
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
# The place counts earlier pages too, and the segment has weights of its own.
UNREAD = ("place", "segment")
# What the rule adds up to a demand, with the weights that it starts from.
DEMAND = {
    **{"down_queue": 1, "down_now": 1, "down_recent": 0.02, "down_lately": 0.002},
    **{"up_queue": 10, "requests_now": 20, "requests_recent": 2},
}
FIRST_THRESHOLD = 20.0
HIDDEN = 48
# A score is fitted as the log-odds that leaving is the better pick. A link follows it more firmly.
FIRMNESS = 10


class Threshold(nn.Module):
    """Leaves when a weighted sum of recent traffic is under the segment's threshold."""

    def __init__(self, segments: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.tensor([*DEMAND.values()]).log())
        self.steepness = nn.Parameter(torch.zeros(1))
        self.threshold = nn.Parameter(torch.tensor([FIRST_THRESHOLD]).log())
        self.shifts = nn.Parameter(torch.zeros(segments, 1))

    def forward(self, observation: Tensor) -> Tensor:
        signals = observation[:, [list(SIGNALS).index(name) for name in DEMAND]]
        demand = torch.log(1 + signals @ self.weights.exp()[:, None])
        threshold = self.threshold + self.shifts[observation[:, SEGMENT].long()]
        return self.steepness.exp() * (threshold - demand)


class Correction(nn.Module):
    """Reads the whole observation, and adds nothing until it is trained."""

    scales: Tensor

    def __init__(self, segments: int) -> None:
        super().__init__()
        scales = [0 if name in UNREAD else 1 / usual for name, usual in SIGNALS.items()]
        self.register_buffer("scales", torch.tensor(scales))
        self.first = nn.Linear(len(SIGNALS), HIDDEN)
        self.segments = nn.Parameter(torch.zeros(segments, HIDDEN))
        self.second = nn.Linear(HIDDEN, HIDDEN)
        self.last = nn.Parameter(torch.zeros(HIDDEN, 1))

    def forward(self, observation: Tensor) -> Tensor:
        hidden = self.first(torch.log(1 + observation * self.scales) - 1)
        hidden = (hidden + self.segments[observation[:, SEGMENT].long()]).relu()
        score: Tensor = self.second(hidden).relu() @ self.last
        return score


class Picker(nn.Module):
    exits: Tensor

    def __init__(self, menu: Menu, *, is_rule: bool = False) -> None:
        super().__init__()
        # The engine asks only where there is a choice.
        asked = 1 + max(index for index, each in enumerate(menu.segments) if len(each.choices) > 1)
        self.threshold = Threshold(asked)
        self.correction = None if is_rule else Correction(asked)
        exits = [is_exit(segment.name) for segment in menu.segments]
        self.register_buffer("exits", torch.tensor([[*exits, False]]).float())

    def forward(self, observation: Tensor) -> Tensor:
        """A logit for each segment, and one for a stop."""
        return self.score(observation) @ (FIRMNESS * self.exits)

    def score(self, observation: Tensor) -> Tensor:
        score: Tensor = self.threshold(observation)
        return score if self.correction is None else score + self.correction(observation)
