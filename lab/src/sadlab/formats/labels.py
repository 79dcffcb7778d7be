"""Sites as other tools store them: by number or by name."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sadlab.formats.source import Sites
from sadlab.traces import UNMONITORED, TraceError

NUMBER = re.compile(r"(-1|[0-9]{1,9})(?:[.,]0+)?")


def parse_labels(stored: NDArray[Any], loads: int, where: str) -> Sites:
    """From an array of numbers or of names."""
    if stored.ndim == 2 and stored.shape[1] == 1:
        stored = stored[:, 0]
    if stored.ndim != 1:
        raise TraceError(
            f"{where}: the labels have shape {stored.shape}; give one per trace "
            "(multi-tab and one-hot labels are not supported)"
        )
    if len(stored) != loads:
        raise TraceError(f"{where}: {len(stored)} labels for {loads} traces")
    if stored.dtype.kind == "O":
        if not all(isinstance(label, str | bytes | int | float | np.generic) for label in stored):
            raise TraceError(f"{where}: each label must be one number or one name")
        names = stored.tolist()
        if all(isinstance(name, str) for name in names):
            return sites_of(names)
        stored = np.array(names)
    if stored.dtype.kind == "S":
        stored = np.char.decode(stored, errors="backslashreplace")
    if stored.dtype.kind == "U":
        return sites_of(stored.tolist())
    if stored.dtype.kind not in "biuf":
        raise TraceError(f"{where}: each label must be one number or one name")
    valid = (stored >= UNMONITORED) & (stored < 2**31) & (stored == np.rint(stored))
    if not valid.all():
        row = np.argmin(valid)
        raise TraceError(f"{where}, row {row}: {stored[row]} is neither a site's number nor -1")
    return Sites(stored.astype(np.int32), {})


def site_of(text: str) -> int | str:
    """A number, if the text is one or says unmonitored, and else a name."""
    if number := NUMBER.fullmatch(text):
        return int(number[1])
    # macOS decomposes the accents in a file's name.
    return UNMONITORED if text.lower() == "unmonitored" else unicodedata.normalize("NFC", text)


def sites_of(texts: Sequence[str]) -> Sites:
    sites = {text: site_of(text) for text in set(texts)}
    return numbered([sites[text] for text in texts])


def numbered(sites: Sequence[int | str]) -> Sites:
    """Numbers stay, and names follow the highest in sorted order, so no two sites merge."""
    distinct = set(sites)
    first = max((site for site in distinct if isinstance(site, int)), default=UNMONITORED) + 1
    names = dict(enumerate(sorted(site for site in distinct if isinstance(site, str)), first))
    labels: dict[int | str, int] = {name: label for label, name in names.items()}
    return Sites(np.array([labels.get(site, site) for site in sites], np.int32), names)


def joined(parts: Sequence[Sites]) -> Sites:
    """One numbering, in which a name is the same site wherever it appears."""
    if len(parts) == 1:
        return parts[0]
    return numbered(
        [part.names.get(label, label) for part in parts for label in part.label.tolist()]
    )


def without_gaps(sites: Sites) -> Sites:
    """Sites renumbered from 0 in their order, as other tools expect. Unmonitored stays -1."""
    monitored = sites.label != UNMONITORED
    label = sites.label.copy()
    before, label[monitored] = np.unique(label[monitored], return_inverse=True)
    names = {new: sites.names[old] for new, old in enumerate(before.tolist()) if old in sites.names}
    return Sites(label, names)
