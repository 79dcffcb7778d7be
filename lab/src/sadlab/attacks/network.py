"""Training and running the attacks that are neural networks."""

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR
from tqdm import tqdm

from sadlab.attacks.base import Classifier, Lesson, Scores
from sadlab.attacks.inputs import DEVICE, Series
from sadlab.learning import Learner, learn
from sadlab.store import replacing
from sadlab.traces import Traces

Optimizer = torch.optim.Optimizer
# A small set gets more epochs, or its attacker would stop before it has learned.
FEWEST_STEPS = 600


def one_cycle(progress: float) -> float:
    return min(0.04 + progress / 0.15, (1 - progress) / 0.85)


def adamw(parameters: Iterator[nn.Parameter], rate: float = 0.006) -> Optimizer:
    return torch.optim.AdamW(parameters, rate, weight_decay=0.05, fused=True)


@dataclass(frozen=True)
class Recipe:
    """One size of one network. The defaults are the slim networks' training."""

    build: Callable[[int, int], nn.Module]
    encode: Callable[[Traces], Series]
    optimizer: Callable[[Iterator[nn.Parameter]], Optimizer] = adamw
    # The factor on the learning rate, by the share of the training that is done.
    schedule: Callable[[float], float] = one_cycle
    batch: int = 32
    epochs: int = 10
    label_smoothing: float = 0.1
    # Epochs without a gain on validation before the rate drops; twice as many end the training.
    patience: int | None = None
    # Prepares a new network on the training loads, without their labels.
    pretrain: Callable[[nn.Module, Series], None] | None = None


@dataclass(frozen=True)
class Model:
    """A trained network."""

    module: nn.Module
    encode: Callable[[Traces], Series]

    def __call__(self, traces: Traces) -> Scores:
        return self.score(self.encode(traces))

    @torch.no_grad()
    def score(self, series: Series) -> Scores:
        self.module.eval()
        batches = np.array_split(np.arange(len(series)), -(-len(series) // 32))
        logits = torch.cat([self.module(series.batch(rows)) for rows in batches])
        return logits.softmax(dim=1).cpu().numpy()


@dataclass(frozen=True)
class Network:
    name: str
    needs_times: bool
    recipes: Mapping[str, Recipe]

    def fit(self, lesson: Lesson) -> Model:
        """Trains, resumes or loads the network, and keeps its best epoch on validation."""
        recipe = self.recipes[lesson.budget.size]
        torch.set_flush_denormal(True)
        torch.manual_seed(lesson.seed)
        validation = recipe.encode(lesson.validation)
        length = int(np.percentile(np.diff(validation.offsets), 99))
        module = recipe.build(lesson.classes, length).to(DEVICE)
        module.to(memory_format=torch.channels_last)
        model = Model(module, recipe.encode)
        path = lesson.checkpoint.with_suffix(f".{self.name}.pt")
        if not path.exists():
            if lesson.warm_start is not None:
                _adopt(module, _load(lesson.warm_start.with_suffix(f".{self.name}.pt")))
            _save(_Training(self.name, model, recipe, lesson, validation).run(), path)
            path.with_suffix(".resume").unlink()
        module.load_state_dict(_load(path))
        return model


@dataclass(frozen=True)
class Ensemble:
    """Networks trained apart, whose scores are averaged."""

    members: tuple[Network, ...]
    needs_times: bool = True

    def fit(self, lesson: Lesson) -> Classifier:
        models = [member.fit(lesson) for member in self.members]
        return lambda traces: np.stack([model(traces) for model in models]).mean(axis=0)


class _Training:
    def __init__(self, name: str, model: Model, recipe: Recipe, lesson: Lesson, validation: Series):
        self.name, self.model, self.recipe, self.lesson = name, model, recipe, lesson
        self.validation = validation
        self.encoded: dict[int, Series] = {}
        self.targets = torch.from_numpy(lesson.training_targets).to(DEVICE)
        self.steps = max(1, len(self.targets) // recipe.batch)
        self.epochs = lesson.budget.epochs or max(recipe.epochs, FEWEST_STEPS // self.steps)
        self.optimizer = recipe.optimizer(model.module.parameters())
        self.drops = 0
        self.scheduler = LambdaLR(self.optimizer, lambda step: self._rate(step))

    def _rate(self, step: int) -> float:
        drop: float = max(0.1 ** (self.drops / 2), 0.01)
        return drop * self.recipe.schedule(step / (self.steps * self.epochs))

    def run(self) -> dict[str, Tensor]:
        path = self.lesson.checkpoint.with_suffix(f".{self.name}.resume")
        parts: dict[str, Any] = {
            "module": self.model.module,
            "optimizer": self.optimizer,
            "scheduler": self.scheduler,
        }
        state: dict[str, Any] = {"epoch": 0, "accuracy": -1.0, "stale": 0, "drops": 0}
        if path.exists():
            state = _load(path)
            self.drops = state["drops"]
            for name, part in parts.items():
                part.load_state_dict(state[name])
        elif self.recipe.pretrain and self.lesson.warm_start is None:
            self.recipe.pretrain(self.model.module, self._series(0))
        patience = self.recipe.patience or self.epochs
        epochs = range(state["epoch"], self.epochs)
        bar = tqdm(epochs, self.name, self.epochs, False, initial=epochs.start, disable=None)
        for epoch in bar:
            if state["stale"] >= 2 * patience:
                break
            self._epoch(epoch)
            accuracy = self.lesson.accuracy(self.model.score(self.validation))
            bar.set_postfix_str(f"validation {accuracy:.1%}")
            state["stale"] = 0 if accuracy > state["accuracy"] else state["stale"] + 1
            if accuracy >= state["accuracy"]:
                state.update(accuracy=accuracy, best=copy.deepcopy(self.model.module.state_dict()))
            self.drops += state["stale"] == patience
            state.update({name: part.state_dict() for name, part in parts.items()})
            state.update(epoch=epoch + 1, drops=self.drops)
            _save(state, path)
        best: dict[str, Tensor] = state["best"]
        return best

    def _epoch(self, epoch: int) -> None:
        series = self._series(epoch)
        # Seeded by epoch, so that a resumed run ends where an unbroken one does.
        torch.manual_seed(self.lesson.seed + epoch)
        order = np.random.default_rng(self.lesson.seed + epoch).permutation(len(series))
        self.model.module.train()

        def loss(rows: NDArray[np.int64]) -> Tensor:
            return nn.functional.cross_entropy(
                self.model.module(series.batch(rows)),
                self.targets[rows],
                label_smoothing=self.recipe.label_smoothing,
            )

        learn(np.array_split(order, self.steps), Learner(loss, self.optimizer, self.scheduler))

    def _series(self, epoch: int) -> Series:
        copies = self.lesson.budget.copies
        if copies is None:
            return self._encode(epoch)
        if epoch % copies not in self.encoded:
            self.encoded[epoch % copies] = self._encode(epoch % copies)
        return self.encoded[epoch % copies]

    def _encode(self, number: int) -> Series:
        parts = [self.recipe.encode(batch) for batch in self.lesson.training(number)]
        return parts[0] if len(parts) == 1 else Series.concatenate(parts)


def _adopt(module: nn.Module, weights: dict[str, Tensor]) -> None:
    """Takes every weight that fits. A published network's dense layer follows its input length."""
    own = module.state_dict()
    fitting = {name: value for name, value in weights.items() if value.shape == own[name].shape}
    module.load_state_dict(own | fitting)


def _load(path: Path) -> dict[str, Any]:
    state: dict[str, Any] = torch.load(path, map_location=DEVICE, weights_only=True)
    return state


def _save(state: dict[str, Any], path: Path) -> None:
    with replacing(path) as partial:
        torch.save(state, partial)
