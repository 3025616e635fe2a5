"""Writing a file so that a failure leaves the old one whole."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, TypeAlias

FilePath: TypeAlias = "str | os.PathLike[str]"


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """A new file that takes the place of ``path`` once it is complete and on disk."""
    from pathlib import Path

    given = Path(path)
    if given.exists() and not given.is_file():  # a pipe or a device cannot be replaced
        with given.open("wb") as file:
            yield file
        return
    target = given.resolve()  # a link keeps pointing to the file
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(f"{given} is read-only; choose another name")
    draft = target.with_name(f".{os.urandom(6).hex()}.iurs-draft")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, str(given)) from None
        raise
    finally:
        draft.unlink(missing_ok=True)
