"""Published defenses that ours are compared with. See docs/baselines.md."""

from sadlab.defenses.adaptive_tamaraw import ADAPTIVE_TAMARAW
from sadlab.defenses.baseline import Baseline, Defense
from sadlab.defenses.cs_buflo import CS_BUFLO
from sadlab.defenses.dfd import dfd
from sadlab.defenses.fixed_rate import LIVE_TAMARAW, buflo, constant_rate, tamaraw
from sadlab.defenses.front import FRONT, front
from sadlab.defenses.maybenot import READY_MADE
from sadlab.defenses.mockingbird import MOCKINGBIRD
from sadlab.defenses.palette import PALETTE, PALETTE_ANY_SITE
from sadlab.defenses.regulator import HEAVY, LIGHT, REGULATOR, regulator
from sadlab.defenses.rival import Rival
from sadlab.defenses.walkie_talkie import walkie_talkie
from sadlab.defenses.wf_gan import WF_GAN
from sadlab.defenses.wtf_pad import wtf_pad

__all__ = [
    "BASELINES",
    "RIVALS",
    "Baseline",
    "Defense",
    "buflo",
    "constant_rate",
    "dfd",
    "front",
    "regulator",
    "tamaraw",
    "walkie_talkie",
    "wtf_pad",
]

BASELINES: dict[str, Baseline] = {
    "dfd": dfd(),
    "wtf-pad": wtf_pad(),
    "walkie-talkie": walkie_talkie(),
    "buflo": buflo(),
    "tamaraw": tamaraw(),
    "tamaraw-idle": constant_rate(120),
    "front": front(),
    "regulator-light": regulator(LIGHT),
    "regulator-heavy": regulator(HEAVY),
}

# Families whose parameters may follow their name, as in `NAME,k=10`.
RIVALS: dict[str, Rival] = {
    "palette": PALETTE,
    "palette-any-site": PALETTE_ANY_SITE,
    "adaptive-tamaraw": ADAPTIVE_TAMARAW,
    "tamaraw-idle": LIVE_TAMARAW,
    "regulator": REGULATOR,
    "cs-buflo": CS_BUFLO,
    "front": FRONT,
    "wf-gan": WF_GAN,
    "mockingbird": MOCKINGBIRD,
    **READY_MADE,
}
