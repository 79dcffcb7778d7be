"""Sets with a file for each load, whose site is in the name of the file or of its folder."""

import logging
import re
import reprlib
from collections.abc import Iterator, Sequence
from itertools import compress
from pathlib import Path
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from sadlab.formats import maybenot, pcap, tables, wang
from sadlab.formats.files import plain_name
from sadlab.formats.labels import numbered, site_of
from sadlab.formats.source import Load, Reading, Source
from sadlab.traces import UNMONITORED, TraceError

# Each has a NAME and a read_load(path, reading).
FORMATS: dict[str, ModuleType] = {
    **dict.fromkeys((".pcap", ".pcapng", ".cap"), pcap),
    **dict.fromkeys((".csv", ".tsv"), tables),
    **dict.fromkeys((".cell", ".txt", ""), wang),
    ".log": maybenot,
}
# Notes and other programs' logs have these too, so a load's name must also have a number.
COMMON_SUFFIXES = (".txt", ".log", "")
SITE_AND_INSTANCE = re.compile(r"(?:([0-9]+)(?:-[0-9]+)*-|(.+)[-_])?[0-9]+")
MAX_FAULTS_SHOWN = 10

File = tuple[int | str, Path]
log = logging.getLogger(__name__)


def format_of(path: Path) -> ModuleType | None:
    plain = plain_name(path)
    suffix = plain.suffix.lower()
    if path.name.startswith((".", "~$")) or not path.is_file():
        return None
    if re.fullmatch(r"\.[a-z]+[-_][0-9]+", suffix):  # As in example.com-7.
        return wang
    if suffix in COMMON_SUFFIXES and not plain.stem[-1].isdecimal():
        return None
    return FORMATS.get(suffix)


def files_in(folder: Path) -> list[File]:
    """Each load's site and file. What is left out is named, in case it is a misnamed trace."""
    entries = sorted(folder.iterdir())
    inner = [
        path
        for entry in entries
        if entry.is_dir() and not entry.name.startswith((".", "__MACOSX"))
        for path in entry.iterdir()
    ]
    nested = [(site_of(path.parent.name), path) for path in inner if format_of(path)]
    loose = [path for path in entries if format_of(path)]
    # A list of sites or a summary may lie beside the loads.
    counted = [path for path in loose if SITE_AND_INSTANCE.fullmatch(_stem(path))]
    if nested and counted:
        first, second = counted[0], nested[0][1]
        raise TraceError(
            f"{folder}: it holds both {_format(first).NAME} and {_format(second).NAME} in folders "
            f"({first.name}, {second.relative_to(folder)}); put each set in a folder of its own"
        )
    files = nested or with_sites(counted or loose)
    by_number = [file for file in files if isinstance(file[0], int)]
    if not nested and len(by_number) > len(files) / 2:
        files = by_number  # Among Wang's names, notes-2.txt is no site.
    used = {path for _, path in files} | {path.parent for _, path in nested}
    strays = [path for path in entries if path not in used]
    strays += [path for path in inner if path.parent in used and path not in used]
    if files and strays:
        names = reprlib.repr(sorted(str(path.relative_to(folder)) for path in strays))
        log.warning("%s: left out %d not named like a trace: %s", folder, len(strays), names)
    return files


def with_sites(paths: Sequence[Path]) -> list[File]:
    """Files of one folder, named SITE-INSTANCE or INDEX, or else all of the folder's own site."""
    names = [SITE_AND_INSTANCE.fullmatch(_stem(path)) for path in paths]
    sites = [site_of(name[1] or name[2] or "unmonitored") if name else "" for name in names]
    if len(set(sites)) == 1 and not _tells_its_site(sites[0], paths[0]):
        return [(site_of(path.resolve().parent.name), path) for path in paths]
    return list(zip(sites, paths, strict=True))


def source(path: Path, files: Sequence[File], reading: Reading) -> Source:
    by_load: dict[tuple[int | str, Path, tuple[int | str, ...]], Path] = {}
    for site, file in files:
        # Twice in a set, a load could be both trained and tested on.
        if (other := by_load.setdefault((site, file.parent, _in_order(file)), file)) != file:
            raise TraceError(f"{other} and {file} name the same load; remove one")
    order = sorted(by_load, key=lambda load: (load[0] == UNMONITORED, _rank(load[0]), load[1:]))
    paths = [by_load[load] for load in order]

    def read(wanted: NDArray[np.bool_]) -> Iterator[Load]:
        return _each_load(list(compress(paths, wanted)), reading)

    return Source(path, numbered([site for site, _, _ in order]), read)


def _tells_its_site(site: int | str, path: Path) -> bool:
    """Not so `visit-1.pcap` or `1.pcap`, but a bare number is Wang's name for unmonitored."""
    if isinstance(site, str):
        return "." in site
    return site != UNMONITORED or _format(path) is wang


def _format(path: Path) -> ModuleType:
    return FORMATS.get(plain_name(path).suffix.lower(), wang)


def _stem(path: Path) -> str:
    plain = plain_name(path)
    return plain.stem if plain.suffix.lower() in FORMATS else plain.name


def _in_order(path: Path) -> tuple[int | str, ...]:
    """A key by which visit-9 comes before visit-10."""
    pieces = re.split(r"([0-9]+)", _stem(path))
    return tuple(int(piece) if at % 2 else piece for at, piece in enumerate(pieces))


def _rank(site: int | str) -> tuple[bool, int | str]:
    return isinstance(site, str), site


def _each_load(paths: Sequence[Path], reading: Reading) -> Iterator[Load]:
    """Broken files are reported together, so that one pass can mend them."""
    faults: list[str] = []
    for path in paths:
        try:
            load = _format(path).read_load(path, reading)
        except TraceError as error:
            faults.append(str(error))
        else:
            yield load
        if len(faults) == MAX_FAULTS_SHOWN:
            faults.append(f"stopped after {MAX_FAULTS_SHOWN} broken files")
            break
    if faults:
        raise TraceError("\n".join(faults))
