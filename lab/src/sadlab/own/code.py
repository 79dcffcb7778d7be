"""Importing a researcher's code, and saying where it failed."""

import importlib
import importlib.util
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import ModuleType

from sadlab.errors import LabError

# `module:name` or `file.py:name`, and then any parameters.
REFERENCE = re.compile(r"(?P<source>.+\.py|[\w.]+):(?P<name>\w+)(?:,(?P<parameters>.*))?")
LAB = Path(__file__).parents[1]


def load(source: str, name: str) -> object:
    with running(f"importing {source}"):
        module = _import(source)
    if not hasattr(module, name):
        raise LabError(f"{source} has nothing called {name!r}")
    return getattr(module, name)


def _import(source: str) -> ModuleType:
    path = Path(source)
    is_file = path.suffix == ".py"
    if is_file and not path.is_file():
        raise LabError(f"there is no file {source}")
    for folder in map(str, [Path.cwd(), *[path.resolve().parent] * is_file]):
        if folder not in sys.path:
            sys.path.insert(0, folder)
    importlib.invalidate_caches()
    # Bytecode is checked by its source's size and whole second, so it can outlive a quick edit.
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        if not is_file:
            return importlib.import_module(source)
        spec = importlib.util.spec_from_file_location(f"own_{path.stem}", path)
        assert spec and spec.loader
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module
    finally:
        sys.dont_write_bytecode = before


@contextmanager
def running(what: str) -> Iterator[None]:
    """Turns a failure into an error that names the cause, and the line of theirs that met it."""
    try:
        yield
    except LabError:
        raise
    except (Exception, SystemExit) as error:
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if not frame.filename.startswith((str(LAB), str(Path(traceback.__file__).parent), "<"))
        ]
        own = [frame for frame in frames if frame.filename == frames[0].filename]
        place = f" at {own[-1].filename}, line {own[-1].lineno}" if own else ""
        raise LabError(f"{what} failed{place}: {type(error).__name__}: {error}") from error


def is_the_labs(code: object) -> bool:
    if isinstance(code, partial):
        return is_the_labs(code.func)
    return str(getattr(code, "__module__", "")).startswith("sadlab.")


def name_of(code: object) -> str:
    if isinstance(code, partial):
        return name_of(code.func)
    return str(getattr(code, "__name__", type(code).__name__))
