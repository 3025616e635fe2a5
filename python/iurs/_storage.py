"""Trained models as files: a zip archive of one JSON document and NumPy arrays."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ._atomic import FilePath, replacing
from ._core import __version__

if TYPE_CHECKING:
    from zipfile import ZipFile

    from numpy.typing import NDArray

__all__ = ["load"]

FORMAT_VERSION = 1
_DOCUMENT = "model.json"
_ARRAY = "$array"
# A file can name only these, so that loading never runs code of the file's choosing.
_CLASSES = (
    "ActiveShapeModel",
    "GaussianMixture",
    "PointDistributionModel",
    "PolarPDM",
    "PolynomialPDM",
)


class Saveable:
    """A trained model that ``save`` writes and ``iurs.load`` reads."""

    def _state(self) -> dict[str, Any]:
        """The whole model, as nested dicts and lists of numeric arrays and JSON values."""
        raise NotImplementedError

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        """The model that gave ``state``, in which tuples have become lists. It may be damaged."""
        raise NotImplementedError

    def save(self, path: FilePath) -> None:
        """Write the trained model to one file, which ``iurs.load`` reads back to the same bits.

        If the write fails, a file already at ``path`` stays whole.

        >>> pdm = iurs.PointDistributionModel().fit(iurs.datasets.hand_shapes(20))
        >>> pdm.save("hands.iurs")
        """
        import json
        from zipfile import ZipFile, ZipInfo

        arrays: dict[str, NDArray[Any]] = {}

        def set_aside(value: object) -> object:
            if isinstance(value, np.generic):
                return value.item()
            if not isinstance(value, np.ndarray) or value.dtype.hasobject:
                raise TypeError(f"the model holds {value!r}, which cannot be saved")
            name = f"{len(arrays)}.npy"
            arrays[name] = value
            return {_ARRAY: name}

        document = {
            "format_version": FORMAT_VERSION,
            "written_by": f"iurs {__version__}",
            "class": next(c.__name__ for c in type(self).__mro__ if c.__name__ in _CLASSES),
            "state": self._state(),
        }
        text = json.dumps(document, default=set_aside)
        # A bare ZipInfo carries no date, so equal models give equal files.
        with replacing(path) as file, ZipFile(file, "w") as archive:
            archive.writestr(ZipInfo(_DOCUMENT), text)
            for name, array in arrays.items():
                with archive.open(ZipInfo(name), "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, (1, 0), allow_pickle=False)


def load(path: FilePath) -> Any:
    """The model that ``save`` wrote to ``path``. No code in the file is run.

    A damaged file, a file of another kind and one in a newer format raise ``ValueError``.

    >>> iurs.GaussianMixture(3).fit(iurs.datasets.mixture_1d(random_state=0)).save("mixture.iurs")
    >>> iurs.load("mixture.iurs").means_.shape
    (3, 1)
    """
    import json
    from io import BytesIO
    from pathlib import Path
    from zipfile import ZipFile

    with Path(path).open("rb") as file:
        start = file.read(64)
        if not start.startswith(b"PK") or _DOCUMENT.encode() not in start:
            raise ValueError(
                f"{path} is not an iurs model; give a file written by `iurs train` or model.save"
            )
        content = start + file.read()
    try:
        archive = ZipFile(BytesIO(content))
        text = _member(archive, _DOCUMENT)
        document = json.loads(text)
        if document["format_version"] <= FORMAT_VERSION:
            if document["class"] not in _CLASSES:
                raise ValueError(f"it names an unknown class, {document['class']!r}")
            model_class = getattr(sys.modules["iurs"], document["class"])
            return model_class._from_state(_with_arrays(document["state"], archive))
    except Exception as error:  # whatever a damaged archive or state provokes
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(
            f"{path} is damaged or cut short ({cause}); copy it again, or train the model again"
        ) from error
    raise ValueError(
        f"{path} is in format {document['format_version']}, and iurs {__version__} reads formats "
        f"up to {FORMAT_VERSION}; upgrade iurs"
    )


def _with_arrays(value: Any, archive: ZipFile) -> Any:
    if isinstance(value, list):
        return [_with_arrays(item, archive) for item in value]
    if not isinstance(value, dict):
        return value
    if _ARRAY in value:
        return _array(_member(archive, value[_ARRAY]))
    return {key: _with_arrays(item, archive) for key, item in value.items()}


def _member(archive: ZipFile, name: str) -> bytes:
    """The bytes, checked by their CRC. No member is compressed, so none outgrows the file."""
    if archive.getinfo(name).compress_type:
        raise ValueError(f"{name} is compressed")
    return archive.read(name)


def _array(content: bytes) -> NDArray[Any]:
    """Unlike ``np.load``, this allocates what the file holds and not what its header claims."""
    from io import BytesIO

    stream = BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(stream)
    values = np.frombuffer(content, dtype, offset=stream.tell()).astype(dtype.newbyteorder("="))
    return values.reshape(shape, order="F" if fortran_order else "C")
