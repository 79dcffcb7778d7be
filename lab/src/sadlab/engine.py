"""The product's own profiles as defenses, through `sad-pt simulate`."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from sadlab.errors import LabError
from sadlab.store import scratch
from sadlab.traces import Traces

CHECKOUT = Path(__file__).resolve().parents[3]


def find_binary() -> str:
    """$SAD_PT, else this checkout's release or debug build, else the one on PATH."""
    if named := os.environ.get("SAD_PT"):
        if found := shutil.which(named):
            return found
        raise LabError(f"SAD_PT is {named!r}, which is not a program")
    for candidate in (
        CHECKOUT / "target/release/sad-pt",
        CHECKOUT / "target/debug/sad-pt",
        "sad-pt",
    ):
        if found := shutil.which(candidate):
            return found
    raise LabError("sad-pt was not found: run `cargo build --release`, or set SAD_PT to its path")


@dataclass(frozen=True)
class Engine:
    """A defense. Whatever is left at None gets the product's default."""

    profile: str | None = None
    level: str | None = None
    injection_rate: float | None = None
    head_rate: float | None = None
    link_rtt: float | None = None
    circuit_rtt: float | None = None
    models: Path | None = None
    picks: Path | None = None

    @property
    def has_picks(self) -> bool:
        return self.profile != "paper"

    def __call__(self, traces: Traces, seed: int) -> Traces:
        traces.require_time("sad-pt simulate")
        with scratch() as folder:
            plain, defended = folder / "plain.npz", folder / "defended.npz"
            traces.save(plain)
            self.simulate(plain, defended, seed)
            return Traces.load(defended)

    def simulate(self, source: Path, defended: Path | None, seed: int, *other_flags: str) -> str:
        """Runs the command on a file of traces or of pages, and returns what it printed."""
        flags = [
            f"--{name.replace('_', '-')}={value}"
            for name, value in {**vars(self), "seed": seed}.items()
            if value is not None
        ]
        files = [str(path) for path in (source, defended) if path]
        command = [find_binary(), "simulate", *files, *flags, *other_flags]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise LabError(f"sad-pt simulate failed ({done.returncode}): {done.stderr.strip()}")
        return done.stdout
