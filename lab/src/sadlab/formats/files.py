"""Opens a file that may be gzipped."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

from sadlab.traces import TraceError


def plain_name(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


@contextmanager
def opened(path: Path) -> Iterator[BufferedIOBase]:
    try:
        with path.open("rb") if plain_name(path) == path else gzip.open(path) as file:
            yield file
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise TraceError(f"{path}: not a whole gzip file ({error})") from None
    except OSError as error:
        raise TraceError(f"{path}: {error.strerror}") from None


def content_of(path: Path, most_bytes: int) -> bytes:
    pieces: list[bytes] = []
    size = 0
    with opened(path) as file:
        while size <= most_bytes and (piece := file.read(2**20)):
            pieces.append(piece)
            size += len(piece)
    if size > most_bytes:
        raise TraceError(f"{path}: over the limit of {most_bytes >> 20} MiB for one load")
    return b"".join(pieces)
