import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from sadlab.engine import find_binary

pytestmark = [
    pytest.mark.usefixtures("needs_engine"),
    pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's peak memory"),
]

CELLS = 1000


def peak_megabytes(folder, traces):
    """Of lone cells, which need no model."""
    np.savez_compressed(
        folder / "in.npz",
        direction=np.ones(traces * CELLS, np.int8),
        time=np.tile(2 * np.arange(CELLS, dtype=np.float32), traces),
        offsets=CELLS * np.arange(traces + 1),
        label=np.zeros(traces, np.int32),
    )
    command = [find_binary(), "simulate", "in.npz", "out.npz", "--picks=picks.npz"]
    peak = 0
    # A child's rusage begins at its parent's peak, which PyTorch has raised far above this.
    with subprocess.Popen(command, cwd=folder, env={**os.environ, "RAYON_NUM_THREADS": "2"}) as run:
        while run.poll() is None:
            status = Path(f"/proc/{run.pid}/status").read_text().splitlines()
            peak = max([peak, *(int(row.split()[1]) for row in status if "VmHWM" in row)])
            time.sleep(0.02)
    assert run.returncode == 0
    assert len(np.load(folder / "out.npz")["time"]) == traces * CELLS
    return peak / 1000


def test_memory_follows_the_longest_trace_and_not_the_set(tmp_path):
    few, many = (peak_megabytes(tmp_path, traces) for traces in (300, 3000))
    # Holding the set would take 8 bytes a cell, or 22 MB more.
    assert few > 10
    assert many < few + 10
