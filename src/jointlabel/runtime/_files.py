"""Writing a file so that it is either whole or absent."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that replaces ``path`` only if the block ends without an error."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise ValueError(f"Cannot write {path}: it is a folder or a device. Name a file.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: its folder does not exist.")
    # The name keeps its ending, since some writers choose the format from it.
    scratch = target.with_name(f".{secrets.token_hex(4)}.{target.name[-100:]}")
    try:
        scratch.touch(exist_ok=False)
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(scratch)):
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise
    finally:
        if scratch.exists():
            scratch.unlink()
