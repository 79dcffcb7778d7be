"""The paper's Table 5: how long the submodels take."""

from functools import partial
from time import perf_counter

import numpy as np
import torch

from sadlab import store
from sadlab.report.page import Section, added, table
from sadlab.report.published_figures import MILLISECONDS
from sadlab.report.study import Study
from sadlab.sad import segments, training

LOADS = 200


def generation_time(study: Study) -> Section:
    rows = []
    for overhead in study.preset.overheads:
        stem = store.entry(study.cache, "timing", study.unaware("df").stem.name, overhead)
        ours = store.remembered(stem, partial(_measure, study, overhead))
        cells = [f"{ours['median']:.3f}", f"{ours['segment']:.3f}", f"{ours['load']:.1f}"]
        paper = [f"{each:.2f}" for each in MILLISECONDS[overhead]]
        rows.append([added(overhead), *cells, f"{ours['segments']:.0f}", *paper])
    method = (
        "Wall-clock milliseconds in PyTorch on the CPU, one call per segment as in the paper, over "
        f"up to {LOADS} test loads. The paper's means are from a GPU, with 93 segments a load."
    )
    header = ["Overhead", "Segment, median", "Segment, mean", "Load, mean", "Segments a load"]
    header += ["Paper: segment", "Paper: load"]
    return Section("Generation time (Table 5)", [method, table(header, rows)])


@torch.no_grad()
def _measure(study: Study, rate: float) -> dict[str, float]:
    submodels = training.train(study.unaware("df"), rate, "offline", study.preset.sad_steps).cpu()
    members = {member.segment: member for member in submodels.members}
    random = np.random.default_rng(0)
    loads = study.closed.select(random.permutation(study.plain.split.test)[:LOADS])
    cut = segments.offline(loads, 1.0, random)
    times = []
    for size, directions in zip(cut.size.tolist(), cut.directions, strict=True):
        start = perf_counter()
        members[size](torch.from_numpy(directions[None, -size:]).float())
        times.append(1000 * (perf_counter() - start))
    return {
        "median": float(np.median(times)),
        "segment": float(np.mean(times)),
        "load": sum(times) / len(loads),
        "segments": len(times) / len(loads),
    }
