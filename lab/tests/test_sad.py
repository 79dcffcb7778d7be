import hashlib
import json
import tomllib
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch

from sadlab.arena import Arena, Attacker, undefended
from sadlab.attacks.base import Budget
from sadlab.engine import Engine
from sadlab.errors import LabError
from sadlab.sad import segments, training
from sadlab.sad.export import export
from sadlab.sad.random_dummies import RandomDummies
from sadlab.sad.submodels import Offline, Submodels, dummies_after
from sadlab.traces import Traces, offsets_of


def untrained(rate, **options):
    torch.manual_seed(1)
    return Submodels(rate, **options)


def test_dummy_counts_round_half_up():
    assert [dummies_after(30, 0.15), dummies_after(50, 0.05), dummies_after(70, 0.4)] == [5, 3, 28]


@pytest.mark.parametrize("head_rate", [0.5, 1.0])
def test_the_offline_form_keeps_real_cells_and_pads_only_the_head(head_rate, make_loads):
    loads = make_loads(visits=100)
    defended = Offline(untrained(0.4), head_rate)(loads, 0)
    assert defended.direction[defended.real].tolist() == loads.direction.tolist()
    assert (~defended.real).sum() / len(loads.direction) == pytest.approx(0.4 * head_rate, abs=0.04)
    for load, length in enumerate(loads.lengths):
        real = defended.real[defended.span(load)]
        assert np.cumsum(real)[~real].max(initial=0) <= length * head_rate


def test_offline_segments_are_the_cells_before_their_dummies(loads):
    cut = segments.offline(loads, 1.0, np.random.default_rng(0))
    for load, size, directions, at in zip(
        cut.load, cut.size, cut.directions, cut.up_at, strict=True
    ):
        cells = loads.direction[max(at - size, loads.offsets[load]) : at].tolist()
        assert directions[-size:].tolist() == [0] * (size - len(cells)) + cells


def test_random_dummies_keep_places_and_real_cells(loads):
    defense = Offline(untrained(0.4))
    chosen, redrawn = defense(loads, 0), RandomDummies(defense)(loads, 0)
    assert redrawn.real.tolist() == chosen.real.tolist()
    assert redrawn.direction[redrawn.real].tolist() == loads.direction.tolist()
    assert redrawn.direction[~redrawn.real].mean() == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize("form", ["offline", "live"])
def test_training_lowers_the_attackers_confidence_in_the_true_site(form, loads, tmp_path):
    victim = Attacker(Arena(loads, undefended, tmp_path), "df", Budget(epochs=30))

    def loss(steps):
        submodels = training.train(victim, 0.3, form, steps)
        # Over several draws of the cuts, each placed as in training.
        cut = (
            segments.live if form == "live" else lambda at, random: segments.offline(at, 1, random)
        )
        test, losses = victim.arena.test, []
        for seed in range(16):
            padded = submodels(test, cut(test, np.random.default_rng(seed)))
            direction = padded.directions.detach().numpy().astype(np.int8)
            scores = victim.classifier(
                Traces(direction, None, offsets_of(padded.lengths), test.label)
            )
            losses.append(-np.log(scores[np.arange(16), test.label // 3]).mean())
        return np.mean(losses)

    assert loss(steps=150) > loss(steps=1) + 0.1


def test_exported_models_agree_with_pytorch_and_their_manifest(tmp_path):
    submodels = untrained(0.4)
    export([submodels], tmp_path)
    entries = tomllib.loads((tmp_path / "manifest.toml").read_text())["submodel"]
    references = json.loads((tmp_path / "reference.json").read_text())
    for member, entry, reference in zip(submodels.members, entries, references, strict=True):
        content = (tmp_path / entry["file"]).read_bytes()
        assert hashlib.sha256(content).hexdigest() == entry["sha256"]
        inputs = np.float32(reference["input"])
        (output,) = onnxruntime.InferenceSession(content).run(None, {"directions": inputs})
        assert output.shape == (4, entry["dummies"])
        assert output.tolist() == member(torch.from_numpy(inputs)).tolist() == reference["output"]


def test_training_places_dummies_as_the_engine_does(needs_engine, loads, tmp_path):
    # Pauses that end an episode, and replies close enough to cross requests on the link.
    time = loads.time.copy()
    time[: loads.offsets[20]] *= 12
    time[loads.offsets[20] : loads.offsets[40]] /= 8
    loads = replace(loads, time=time)
    # With one segment length, neither side leaves anything to chance.
    submodels = untrained(0.4, sizes=(40,))
    with torch.no_grad():
        submodels.members[0].first.weight *= 10
    export([submodels], tmp_path / "paper")
    live = Engine("paper", injection_rate=0.4, models=tmp_path)(loads, 0)
    copy = submodels(loads, segments.live(loads, np.random.default_rng(0), [40]))
    assert copy.lengths.tolist() == live.lengths.tolist()
    assert copy.directions.tolist() == live.direction.tolist()


def test_the_simulators_refusal_reaches_the_user(needs_engine, loads):
    with pytest.raises(LabError, match=r"simulate failed.*unknown profile"):
        Engine("nonsense")(loads, 0)
