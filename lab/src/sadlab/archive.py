"""Reads and writes .npz files, never running a pickle or trusting the sizes that one claims."""

from __future__ import annotations

import math
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from sadlab.errors import LabError

# In memory at once. WFlib's largest set has 1.5e9.
MAX_CELLS = 2_000_000_000
MAX_ARRAY_BYTES = 8 * MAX_CELLS
NUMBERS = "biuf"
READ_BYTES = 2**22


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
                claimed = math.prod(member.shape) * member.dtype.itemsize
                if not member.dtype.hasobject and claimed > member.stored_bytes:
                    raise ValueError("it is shorter than its header says")
                yield member
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
            raise TraceError(f"{self.path}: array `{name}` is damaged: {error}") from None

    def array(self, name: str, kinds: str = NUMBERS) -> NDArray[Any]:
        """A whole array, whose type is of one of NumPy's `kinds`."""
        with self.member(name) as member:
            self._check(name, member, kinds, math.prod(member.shape))
            member.data.seek(0)
            array: NDArray[Any] = npy.read_array(member.data, allow_pickle=False)
            return array

    def pieces(self, name: str, sizes: Iterable[int]) -> Iterator[NDArray[Any]]:
        """An array's numbers as they are stored, so many at a time. It may be of any size."""
        with self.member(name) as member:
            for size in sizes:
                self._check(name, member, NUMBERS, size)
                piece = np.empty(size, member.dtype)
                room = piece.view(np.uint8).data
                for at in range(0, len(room), READ_BYTES):
                    room[at : at + READ_BYTES] = member.data.read(min(READ_BYTES, len(room) - at))
                yield piece

    def _check(self, name: str, member: Member, kinds: str, values: int) -> None:
        if member.dtype.kind not in kinds:
            raise TraceError(f"{self.path}: array `{name}` holds {member.dtype}, not numbers")
        if values > MAX_CELLS:
            raise TraceError(
                f"{self.path}: array `{name}` has {values:,} values; the limit is {MAX_CELLS:,}"
            )
        if values * member.dtype.itemsize > MAX_ARRAY_BYTES:
            raise TraceError(f"{self.path}: array `{name}` is over {MAX_ARRAY_BYTES:,} bytes")


class NewArchive:
    """A compressed .npz file that is being written."""

    def __init__(self, path: Path) -> None:
        self._zip = zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED, compresslevel=1)

    def __enter__(self) -> NewArchive:
        return self

    def __exit__(self, *_: object) -> None:
        self._zip.close()

    def add(self, arrays: Mapping[str, Any]) -> None:
        for name, array in arrays.items():
            with self._zip.open(f"{name}.npy", "w", force_zip64=True) as file:
                npy.write_array(file, np.asarray(array), allow_pickle=False)

    def add_pieces(
        self, name: str, dtype: str, shape: tuple[int, ...], pieces: Iterable[Any]
    ) -> None:
        """Adds an array that is never in memory as a whole."""
        header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
        with self._zip.open(f"{name}.npy", "w", force_zip64=True) as file:
            npy.write_array_header_1_0(file, header)
            for piece in pieces:
                file.write(np.asarray(piece, dtype).tobytes())
