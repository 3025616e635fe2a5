"""Landmark files, tables and images."""

from ._dataset import Dataset, read_dataset
from ._images import read_image
from ._landmarks import Landmarks
from ._read import read_landmarks
from ._table import Table, read_table
from ._write import write_landmarks

__all__ = [
    "Dataset",
    "Landmarks",
    "Table",
    "read_dataset",
    "read_image",
    "read_landmarks",
    "read_table",
    "write_landmarks",
]
