"""The paper's offline form beside the engine that carries real traffic."""

import tempfile
from pathlib import Path

from sadlab.engine import Engine
from sadlab.report.page import Section, added, percent, table
from sadlab.report.study import TITLES, Study
from sadlab.sad import training
from sadlab.sad.export import export
from sadlab.sad.random_dummies import RandomDummies

HEADING = "The offline form and the live engine"


def offline_and_live(study: Study) -> Section:
    if study.closed.time is None:
        return Section(
            HEADING, ["Not run: the engine needs cell times, and these loads have none."]
        )
    victim, networks, rows = study.unaware("df"), study.preset.networks, []
    attackers = [study.unaware(name) for name in networks]
    rows.append(
        [
            "No defense",
            "0",
            added(0),
            *(percent(a.against(study.plain).accuracy) for a in attackers),
        ]
    )
    for rate in study.preset.live_rates:
        with tempfile.TemporaryDirectory(prefix="sadlab-") as folder:
            submodels = training.train(victim, rate, "live", study.preset.sad_steps)
            export([submodels], Path(folder, "paper"))
            live = Engine("paper", injection_rate=rate, models=Path(folder))
            for title, arena in (
                ("Offline", study.sad(victim, rate)),
                ("**Live**", study.arena(live)),
                ("Live places, random directions", study.arena(RandomDummies(live))),
                ("Live places, all upstream", study.arena(RandomDummies(live, upstream=1.0))),
            ):
                accuracies = [percent(attacker.against(arena).accuracy) for attacker in attackers]
                rows.append([title, f"{rate:g}", f"{arena.overhead.bandwidth:+.1%}", *accuracies])
    method = (
        "Accuracy of attackers who have seen only undefended loads. The submodels are trained "
        "against DF, at a head rate of 1. The live rows run `sad-pt simulate` with the submodels "
        "that `sad-lab train` exports. The two controls take that output and redraw the direction "
        "of every dummy."
    )
    header = ["Form", "Injection rate", "Bandwidth", *(TITLES[name] for name in networks)]
    return Section(HEADING, [method, table(header, rows)])
