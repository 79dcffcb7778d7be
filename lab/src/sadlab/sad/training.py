"""Training submodels to raise a frozen attacker's cross-entropy."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from sadlab import store
from sadlab.arena import Attacker
from sadlab.attacks.inputs import DEVICE, Batch
from sadlab.attacks.network import Model
from sadlab.errors import LabError
from sadlab.learning import Learner, learn
from sadlab.sad import segments
from sadlab.sad.submodels import Submodels
from sadlab.traces import UNMONITORED, Traces

Form = Literal["offline", "live"]
BATCH = 32
LEARNING_RATE = 0.01
SATURATION_PRICE = 0.1


def form_for_engine(traces: Traces) -> Form:
    return "offline" if traces.time is None else "live"


def train(victim: Attacker, injection_rate: float, form: Form, steps: int) -> Submodels:
    """Submodels for one injection rate, from the victim's training loads. Reused once made."""
    torch.manual_seed(victim.arena.seed_of(0))
    submodels = Submodels(injection_rate).to(DEVICE)
    stem = store.entry(victim.arena.cache, "sad", victim.stem.name, injection_rate, form, steps)
    path = stem.with_suffix(".pt")
    if not path.exists():
        _optimise(submodels, victim, form, steps)
        with store.replacing(path) as partial:
            torch.save(submodels.state_dict(), partial)
    submodels.load_state_dict(torch.load(path, map_location=DEVICE, weights_only=True))
    return submodels


def _optimise(submodels: Submodels, victim: Attacker, form: Form, steps: int) -> None:
    model = victim.classifier
    if not isinstance(model, Model):
        raise LabError(f"{victim.attack} is not a network, so it gives no gradient to train on")
    attacker = model.module.eval().requires_grad_(False)
    traces, pool = victim.arena.traces, victim.arena.split.train
    pool = pool[traces.label[pool] != UNMONITORED]
    random = np.random.default_rng(victim.arena.seed_of(0))
    optimizer = torch.optim.Adam(submodels.parameters(), LEARNING_RATE, fused=True)
    scheduler = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.05, steps)

    def loss(_step: int) -> Tensor:
        loads = traces.select(random.choice(pool, BATCH))
        cut = segments.live(loads, random) if form == "live" else segments.offline(loads, 1, random)
        padded = submodels(loads, cut)
        seconds = torch.zeros(BATCH, device=DEVICE)
        logits = attacker(Batch(padded.directions[:, None], padded.lengths.tolist(), seconds))
        targets = torch.from_numpy(np.searchsorted(victim.arena.sites, loads.label)).to(DEVICE)
        # Where tanh is flat no gradient passes, and an early wrong sign would stay for good.
        saturation = (padded.leanings.abs() - 1).relu().square().mean().nan_to_num()
        penalty: Tensor = SATURATION_PRICE * saturation
        return penalty - nn.functional.cross_entropy(logits, targets)

    title = f"SAD {submodels.injection_rate:g}"
    learn(range(steps), Learner(loss, optimizer, scheduler), title=title)
