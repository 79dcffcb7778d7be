"""The attacks, by name."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from torch import optim

from sadlab.attacks import channels, inputs, laserbeak, lstm, published, sdae, slim
from sadlab.attacks.base import Attack
from sadlab.attacks.classical import Cumul, Kfp, Knn
from sadlab.attacks.network import Ensemble, Network, Recipe, adamw
from sadlab.attacks.outline import Outline
from sadlab.traces import Traces

Encoder = Callable[[Traces], inputs.Series]
_as_published = partial(Recipe, schedule=lambda _: 1.0, epochs=30, label_smoothing=0.0)


def _df(name: str, needs_times: bool, slim_input: Encoder, published_input: Encoder) -> Network:
    optimizer = partial(optim.Adamax, lr=0.002)
    full = _as_published(published.df, published_input, optimizer, batch=128)
    return Network(name, needs_times, {"slim": Recipe(slim.df, slim_input), "published": full})


def _var_cnn(name: str, needs_times: bool, slim_input: Encoder, full_input: Encoder) -> Network:
    optimizer = partial(optim.Adam, lr=0.001)
    full = _as_published(published.VarCnn, full_input, optimizer, batch=50, epochs=150, patience=5)
    return Network(name, needs_times, {"slim": Recipe(slim.VarCnn, slim_input), "published": full})


_AWF = {
    "slim": Recipe(slim.awf, inputs.directions),
    "published": _as_published(
        published.awf, inputs.directions, partial(optim.RMSprop, lr=0.0008), batch=256
    ),
}
_RF = {
    "slim": Recipe(slim.rf, inputs.log_slot_counts, epochs=12),
    "published": _as_published(
        published.Rf,
        inputs.slot_counts,
        partial(optim.Adam, lr=0.0005, weight_decay=0.001),
        schedule=lambda progress: 0.2**progress,
        batch=200,
    ),
}
RF_ON_VISITS = Network(
    "rf",
    True,
    {**_RF, "slim": replace(_RF["slim"], build=partial(slim.rf, spans=slim.RF_VISIT_SPANS))},
)
_LASERBEAK = {
    "slim": Recipe(laserbeak.slim, channels.per_group),
    "published": Recipe(
        laserbeak.published,
        channels.per_cell,
        partial(optim.AdamW, lr=0.002, weight_decay=0.001),
        laserbeak.warm_cosine,
        batch=64,
        epochs=50,
    ),
}
_sgd = partial(optim.SGD, lr=0.001, momentum=0.9)
_SDAE = {
    "slim": Recipe(
        sdae.slim,
        inputs.directions,
        partial(adamw, rate=0.002),
        batch=64,
        epochs=20,
        pretrain=partial(sdae.pretrain, (1, 1, 1), partial(adamw, rate=0.001)),
    ),
    "published": _as_published(
        sdae.published,
        inputs.directions,
        partial(_sgd, nesterov=True),
        pretrain=partial(sdae.pretrain, (50, 10, 10), _sgd),
    ),
}
_LSTM = {
    "slim": Recipe(lstm.slim, inputs.directions),
    "published": _as_published(
        lstm.published,
        inputs.directions,
        partial(optim.RMSprop, lr=0.001, alpha=0.9),
        batch=256,
        epochs=50,
    ),
}
_TIMED = inputs.directions_and_duration

ATTACKS: dict[str, Attack] = {
    "df": _df("df", False, inputs.directions, inputs.directions),
    # On directions alone, as the SAD paper runs it.
    "var-cnn": _var_cnn("var-cnn", False, inputs.directions, inputs.directions),
    "var-cnn-timed": Ensemble(
        (
            _var_cnn("var-cnn-order", True, _TIMED, _TIMED),
            _var_cnn("var-cnn-gaps", True, inputs.log_gaps, inputs.gaps),
        )
    ),
    "awf": Network("awf", False, _AWF),
    "sdae": Network("sdae", False, _SDAE),
    "lstm": Network("lstm", False, _LSTM),
    "tik-tok": _df("tik-tok", True, inputs.signed_log_times, inputs.signed_times),
    "rf": Network("rf", True, _RF),
    "laserbeak": Network("laserbeak", True, _LASERBEAK),
    "cumul": Cumul(),
    "k-fp": Kfp(),
    "k-nn": Knn(),
    "outline": Outline(),
}
