"""The strings of symbols that `sad-pt simulate --picks` writes."""

from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# The codes below 0. The others are indices into the menu's segments.
STOP, CLIENT_START, BRIDGE_START, CLIENT_LONE, BRIDGE_LONE = -1, -2, -3, -4, -5
SPECIAL_CODES = 5
# Seconds to which a path tells the times that no menu fixes.
RESOLUTIONS = (4, 1, 0.25, 0.05)
_END_OF_CODES = -SPECIAL_CODES - 1

MenuPath = tuple[int, ...]


class Picks(NamedTuple):
    """One load's picks, episode starts and lone frames."""

    code: NDArray[np.int64]
    time: NDArray[np.float32]
    # Frames a second down and up after each code. The negative ones index it from the end.
    rates_by_code: NDArray[np.float32]

    def since(self, start: float) -> "Picks":
        """From the last symbol before `start` on, on a clock that begins there."""
        first = max(0, int(np.searchsorted(self.time, start)) - 1)
        time = (self.time[first:] - np.float32(start)).clip(min=0)
        return Picks(self.code[first:], time, self.rates_by_code)

    def rates(self) -> NDArray[np.float32]:
        """Frames a second down and up after each symbol."""
        return self.rates_by_code[self.code]

    def totals(self) -> NDArray[np.float32]:
        """Frames sent down and up before each symbol."""
        sent = np.cumsum(self.rates()[:-1] * np.diff(self.time)[:, None], axis=0)
        return np.concatenate([np.zeros((1, 2), np.float32), sent])

    def path(self) -> MenuPath:
        """The codes, and then the gaps before restarts and lone frames, ever more finely.

        So a shorter prefix forgets fine times first, then coarse ones, and then the last picks.
        """
        code, time = self.code.tolist(), self.time.tolist()
        # A load that begins within an episode also shows how far into a segment it did.
        gaps = [
            time[at] - time[at - 1]
            for at in range(1, len(code))
            if code[at] < STOP or (at == 1 and code[0] >= 0)
        ]
        return (*code, _END_OF_CODES, *(int(gap / step) for step in RESOLUTIONS for gap in gaps))


def read_picks_file(path: Path) -> list[Picks]:
    with np.load(path) as file:
        code, time, offsets = file["symbol"].astype(np.int64), file["time"], file["offsets"]
        if "down" in file:
            rates, opening = np.column_stack([file["down"], file["up"]]), int(file["opening"][0])
        else:
            # Release 0.1.0 wrote no rates, so a pick's number stands in for them.
            rates, opening = np.arange(1, code.max(initial=0) + 2).repeat(2).reshape(-1, 2), 0
    by_code = np.concatenate([rates, np.zeros((SPECIAL_CODES, 2))], dtype=np.float32)
    by_code[[CLIENT_START, BRIDGE_START]] = rates[opening]
    return [Picks(code[a:b], time[a:b], by_code) for a, b in pairwise(offsets.tolist())]
