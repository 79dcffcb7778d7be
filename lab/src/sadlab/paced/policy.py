"""The model that a bridge runs: from an observation and its memory to logits and a new memory."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from sadlab.paced.recipe import RATES, Recipe

WIDTH = 96
# Values in the engine's observation, and which of them are the queues, down and up.
OBSERVED, QUEUES = 14, [6, 10]
# Seconds over which the memory averages real traffic (two scales) and its own rates.
_HORIZONS = torch.tensor([2.0, 2.0, 8.0, 8.0, 6.0, 6.0])
_AVERAGES = len(_HORIZONS)
MEMORY = _AVERAGES + 7
_AGES = torch.tensor([1.0, 2, 3, 4.5, 7, 10, 15, 22])
# The first features are those that an observer of the link knows too.
PUBLIC = len(RATES) + len(_AGES) + 10
FEATURES = PUBLIC + 22
FORBIDDEN = -1000.0
# Logarithms of chances stop here in training, since underflow is slow.
NEGLIGIBLE = -30.0

# Rates, down and up, that may be picked with no real traffic to justify them.
_FREE_RATES = torch.tensor([700.0, 170.0])
# A rate above this one is not even kept without it. Bulk and heavy loads get there.
_MOST_KEPT = 2200.0
# After this many cells without a lull it is no page any more, and the rate just follows them.
_BULK_CELLS = 15_000.0
_BULK_RATE = 300.0
# The same goes for this many cells, down or up, that left no slot to spare.
_BULK_PRESSURE = torch.tensor([6000.0, 1500.0])
_UPLOAD_QUEUE = 64.0
_MOST_COUNTED = 40_000.0
_USUAL_RATE = 150.0

_TABLE = torch.tensor(RATES).float()
_DOWN, _UP = _TABLE.T.contiguous()
_INDICES = torch.arange(len(RATES)).float()
_LOG_DOWN, _LOG_UP = _DOWN.log(), _UP.log()
# A fast download's upstream rate needs no upstream traffic, nor the other way round.
_DOWN_TO_JUSTIFY, _UP_TO_JUSTIFY = _DOWN * (_DOWN > _UP / 4), _UP * (_UP > _DOWN / 4)
# The index breaks ties.
_EXPENSE = (_DOWN + _UP).log() + _INDICES * 1e-3
_STEP_FROM_USUAL = (_DOWN / _USUAL_RATE).log()
_UPLOAD_PRIOR = -5.0 * (_DOWN.clamp(min=_USUAL_RATE) <= _UP)


class Situation(NamedTuple):
    """What follows from an input before any weight is applied."""

    features: Tensor
    # One-hot: the rates of the ending segment, and the cheapest that fit its traffic.
    current: Tensor
    fitting: Tensor
    # Added to the logits: the rules that hold whatever the network has learned.
    rules: Tensor


class Policy(nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.stop_spacing = recipe.stop_spacing
        last = nn.Linear(WIDTH, len(RATES) + 4)
        nn.init.normal_(last.weight, std=0.003)
        nn.init.zeros_(last.bias)
        self.network = nn.Sequential(
            nn.Linear(FEATURES, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU(), last
        )

    def forward(self, inputs: Tensor) -> Tensor:
        situation, memory = self.situation(inputs)
        return torch.cat([self.logits(situation), memory], 1)

    def situation(self, inputs: Tensor) -> tuple[Situation, Tensor]:
        """Every value is bounded or decays, so an hour into an episode looks like a minute."""
        index, age, span, silence, idleness = torch.split(inputs[:, 1:6], 1, dim=1)
        queue, frames, real, total = (inputs[:, at:OBSERVED:4] for at in range(6, 10))
        averages, pressure, sent, run, held, before = torch.split(
            inputs[:, OBSERVED:], [_AVERAGES, 2, 2, 1, 1, 1], dim=1
        )
        current = torch.relu(1 - (index - _INDICES).abs())
        rate = current @ _TABLE
        real_rate, frame_rate = real / span, frames / span
        use = real / (frames + 1e-3)
        delivery = frame_rate / rate
        saturated = (use > 0.9).float()

        latest = torch.cat([real_rate, real_rate, rate], 1)
        averages = latest + (averages - latest) * torch.exp(-span / _HORIZONS)
        pressure = ((pressure + real) * saturated).clamp(max=_MOST_COUNTED)
        sent = (sent + frames).clamp(max=_MOST_COUNTED)
        cells = real.sum(1, keepdim=True)
        run = (run + cells) * torch.exp(-span * (cells < _BULK_RATE * span).float())
        pressed = (pressure > _BULK_PRESSURE).float().sum(1, keepdim=True)
        run = (run + pressed * _BULK_CELLS).clamp(max=_MOST_COUNTED)
        held = (held * torch.relu(1 - (index - before).abs()) + span).clamp(max=30)
        memory = torch.cat([averages, pressure, sent, run, held, index], 1)

        may_stop, age = self._may_stop(age, span), age.clamp(max=60)
        public = [averages[:, 4:], sent, rate, 10 * held, 10 * age]
        private = [
            averages[:, :4],
            pressure,
            run,
            queue,
            real_rate,
            total.clamp(max=_MOST_COUNTED),
        ]
        pauses = torch.cat([silence, idleness], 1).clamp(max=8)
        usual = (1.5 * (averages[:, 2:3] + queue[:, :1]) - 250).clamp(min=140)
        features = torch.cat(
            [
                current,
                age * 0.05,
                torch.relu(1 - (age - _AGES).abs() / _AGES.clamp(min=2) * 2),
                may_stop,
                torch.log(1 + torch.cat(public + private, 1)) * 0.5 - 2,
                pauses * 0.5,
                use * 2,
                delivery.clamp(max=1),
                (queue / rate).clamp(max=3),
                (usual / _USUAL_RATE).log(),
            ],
            1,
        )

        excess = _excess(real_rate + queue, frame_rate, rate, delivery)
        # Tor backs off before a long queue can form, so full slots alone must raise the rate. It
        # also takes long to recover from one segment below its own rate.
        steady = 1.15 * torch.maximum(real_rate, averages[:, :2])
        wanted = steady + (0.8 * real_rate + queue) * saturated * (delivery > 0.8).float()
        fitting = _cheapest(wanted, excess)
        upload = torch.logical_and(queue[:, 1:] > _UPLOAD_QUEUE, use[:, :1] < 0.25).float()
        urge = (run > _BULK_CELLS).float() * -FORBIDDEN / 2 + 12 * upload * saturated[:, 1:]
        early = 1 - may_stop * (silence >= 0.9).float()
        stop = early * FORBIDDEN + 2 * idleness.clamp(max=20) - 5
        rules = [excess * FORBIDDEN + fitting * urge, stop]
        return Situation(features, current, fitting, torch.cat(rules, 1)), memory

    def logits(self, situation: Situation) -> Tensor:
        """Untrained, this keeps a constant rate unless traffic is heavy, and stops on silence."""
        output = self.network(situation.features)
        each, stop, centre, keep, fit = output.split([len(RATES), 1, 1, 1, 1], dim=1)
        anchor = situation.features[:, -1:]
        prior = _UPLOAD_PRIOR - 2 * (_STEP_FROM_USUAL - (anchor + 2 * centre)).square()
        rates = each + prior + (2 + 4 * keep) * situation.current + 4 * fit * situation.fitting
        return torch.cat([rates, 4 * stop], 1) + situation.rules

    def log_chances(self, situation: Situation) -> Tensor:
        return self.logits(situation).log_softmax(1).clamp(min=NEGLIGIBLE)

    def _may_stop(self, age: Tensor, span: Tensor) -> Tensor:
        if self.stop_spacing == 1:
            return age * 0 + 1
        # The added seconds keep the first permitted ages apart.
        ages = torch.cat([age, age - span], 1) + 5.01
        steps = torch.floor(ages.log() / math.log(self.stop_spacing))
        return (steps[:, :1] - steps[:, 1:]).clamp(max=1)


def _excess(demand: Tensor, frame_rate: Tensor, rate: Tensor, delivery: Tensor) -> Tensor:
    """1 for rates that neither real traffic nor the link's capacity can justify."""
    free = _FREE_RATES * (delivery[:, :1] > 0.7).float()
    kept = torch.minimum(rate, 1.6 * frame_rate).clamp(max=_MOST_KEPT)
    limit = torch.maximum(torch.maximum(3 * demand, kept), free.clamp(min=100)) + 1
    return torch.logical_or(limit[:, :1] < _DOWN_TO_JUSTIFY, limit[:, 1:] < _UP_TO_JUSTIFY).float()


def _cheapest(wanted: Tensor, excess: Tensor) -> Tensor:
    log_wanted = torch.log(1 + wanted)
    lack = torch.relu(log_wanted[:, :1] - _LOG_DOWN) + torch.relu(log_wanted[:, 1:] - _LOG_UP)
    price = 10 * lack + _EXPENSE + 100 * excess
    return torch.le(price, price.amin(1, keepdim=True)).float()
