"""Loads pickled lists and NumPy arrays without running anything that the file names.

Not even NumPy's own constructors are offered to the file, since they can be told to read raw
bytes as pointers. The few names that arrays need lead to the stand-ins below.
"""

import pickle
import re
import reprlib
from typing import IO, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from sadlab.traces import TraceError

MAX_PICKLE_BYTES = 8 * 2**30
PLAIN_TYPE = re.compile(r"[biufSUO][0-9]{1,4}")
# With no dictionary or set, a file can neither set attributes nor have anything hashed.
_REFUSED_OPCODES = pickle.DICT + pickle.EMPTY_DICT + pickle.EMPTY_SET + pickle.FROZENSET


def load(file: IO[bytes], size: int, where: str) -> NDArray[Any]:
    """The pickled array, or a pickled list as an array of objects."""
    if size > MAX_PICKLE_BYTES:
        raise TraceError(f"{where}: over the limit of {MAX_PICKLE_BYTES >> 30} GiB for a pickle")
    try:
        # Python 2 wrote an array's bytes as text, and latin1 gives them back.
        loaded = _Unpickler(file, encoding="latin1").load()
        array = _objects(loaded) if isinstance(loaded, list | tuple) else _unwrap(loaded)
    except _Refused as error:
        raise TraceError(f"{where}: refused, as it holds {error}, not plain arrays") from None
    except Exception as error:  # A damaged pickle can raise almost anything.
        cause = f"{type(error).__name__}: {str(error)[:80]!r}"
        raise TraceError(f"{where}: not a pickle, or a damaged one ({cause})") from None
    if not isinstance(array, np.ndarray) or array.ndim == 0:
        raise TraceError(f"{where}: it holds neither a list nor an array")
    return array


def is_number(value: object) -> bool:
    """For an item of a pickled row."""
    return isinstance(value, float) or (isinstance(value, int) and abs(value) <= 2**63)


class _Refused(Exception):
    pass


class _Type:
    """Stands in for `numpy.dtype`."""

    def __init__(self, code: str, *_: object) -> None:
        if not PLAIN_TYPE.fullmatch(code):
            raise _Refused(f"the type {reprlib.repr(code)}")
        self.dtype = np.dtype("O" if code[0] == "O" else code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array:
    """Stands in for `numpy.ndarray`."""

    def __init__(self, *_: object) -> None:
        self.values: NDArray[Any] = np.empty(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, kind, fortran_order, data = state[-4:]
        if kind.dtype.hasobject:
            self.values = _objects(data).reshape(shape)
        else:
            self.values = _from_buffer(data, kind, shape, "F" if fortran_order else "C")


def _from_buffer(data: str | bytes, kind: _Type, shape: Any, order: Any) -> NDArray[Any]:
    raw = _latin1(data) if isinstance(data, str) else data
    # `frombuffer` refuses a type that holds objects.
    array: NDArray[Any] = np.frombuffer(raw, kind.dtype).reshape(shape, order=order)
    return array


def _scalar(kind: _Type, data: str | bytes) -> object:
    return _from_buffer(data, kind, 1, "C")[0].item()


def _latin1(text: str, *_: object) -> bytes:
    return text.encode("latin1")


def _unwrap(item: object) -> object:
    return item.values if isinstance(item, _Array) else item


def _objects(items: list[object] | tuple[object, ...]) -> NDArray[np.object_]:
    return np.fromiter(map(_unwrap, items), object, len(items))


_STAND_INS: dict[tuple[str, str], object] = {
    ("numpy", "ndarray"): _Array,
    ("numpy", "dtype"): _Type,
    ("numpy.core.multiarray", "_reconstruct"): _Array,
    ("numpy.core.multiarray", "scalar"): _scalar,
    ("numpy.core.numeric", "_frombuffer"): _from_buffer,
    ("_codecs", "encode"): _latin1,
}


def _refuse_opcode(_: object) -> None:
    raise _Refused("a dictionary or a set")


# The unpickler written in Python: the one in C allocates whatever size the file claims.
class _Unpickler(pickle._Unpickler):
    dispatch: ClassVar[dict[int, Any]] = {
        **pickle._Unpickler.dispatch,
        **dict.fromkeys(_REFUSED_OPCODES, _refuse_opcode),
        # The same layout, read without first allocating the claimed length.
        pickle.BYTEARRAY8[0]: pickle._Unpickler.dispatch[pickle.BINBYTES8[0]],
    }

    def find_class(self, module: str, name: str) -> object:
        key = module.replace("numpy._core.", "numpy.core."), name
        if key not in _STAND_INS:
            raise _Refused(f"a call to {reprlib.repr(f'{module}.{name}')}")
        return _STAND_INS[key]
