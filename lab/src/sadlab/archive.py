"""Opens .npz files without running a pickle or trusting the sizes that they claim."""

from __future__ import annotations

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from sadlab.errors import LabError

# In one set, the zero padding of a matrix included. WFlib's largest set has 1.5e9.
MAX_CELLS = 2_000_000_000
MAX_ARRAY_BYTES = 8 * MAX_CELLS


class TraceError(LabError):
    """Traces that cannot be read or used. The message is meant for the user."""


@dataclass(frozen=True)
class Member:
    """One array of an archive, with `data` at its first value."""

    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype[Any]
    data: IO[bytes]
    stored_bytes: int


class Archive:
    """An open .npz file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._zip = zipfile.ZipFile(path)
        except OSError as error:
            raise TraceError(f"{path}: {error.strerror}") from None
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            raise TraceError(f"{path}: not an .npz file, or one that was cut short") from None
        self.names = [name[:-4] for name in self._zip.namelist() if name.endswith(".npy")]

    def __enter__(self) -> Archive:
        return self

    def __exit__(self, *_: object) -> None:
        self._zip.close()

    def __contains__(self, name: str) -> bool:
        return name in self.names

    @contextmanager
    def member(self, name: str) -> Iterator[Member]:
        """Opens an array for reading in pieces, once its header has been checked."""
        if name not in self:
            raise TraceError(f"{self.path}: no array `{name}`; it holds {self.names}")
        try:
            with self._zip.open(f"{name}.npy") as data:
                first = npy.read_magic(data) == (1, 0)
                header = npy.read_array_header_1_0 if first else npy.read_array_header_2_0
                member = Member(*header(data), data, self._zip.getinfo(f"{name}.npy").file_size)
                self._check_size(name, member)
                yield member
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
            raise TraceError(f"{self.path}: array `{name}` is damaged: {error}") from None

    def array(self, name: str, kinds: str = "biuf") -> NDArray[Any]:
        """A whole array, whose type is of one of NumPy's `kinds`."""
        with self.member(name) as member:
            if member.dtype.kind not in kinds:
                raise TraceError(f"{self.path}: array `{name}` holds {member.dtype}, not numbers")
            member.data.seek(0)
            array: NDArray[Any] = npy.read_array(member.data, allow_pickle=False)
            return array

    def _check_size(self, name: str, member: Member) -> None:
        values = math.prod(member.shape)
        if values > MAX_CELLS:
            raise TraceError(
                f"{self.path}: array `{name}` has {values:,} values; the limit is {MAX_CELLS:,}"
            )
        if member.stored_bytes > MAX_ARRAY_BYTES:
            raise TraceError(f"{self.path}: array `{name}` is over {MAX_ARRAY_BYTES:,} bytes")
        if not member.dtype.hasobject and values * member.dtype.itemsize > member.stored_bytes:
            raise ValueError("it is shorter than its header says")
