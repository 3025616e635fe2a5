from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .._arguments import Floats
from .._progress import Report
from .._shape._parts import Link, Parts

__all__ = [
    "align_to_mean",
    "align_to_target",
    "complete",
    "distance_variances",
    "generate",
    "learn",
    "normal",
    "place",
    "place_landmarks",
    "project",
    "reconstruct",
    "survey",
    "trace",
    "transform",
    "unroll",
]

def align_to_target(
    sources: Floats,
    target: Floats,
    weights: Floats | None,
    scale: bool,
    reflection: bool,
    n_jobs: int | None,
) -> tuple[Floats, Floats, list[int]]: ...
def align_to_mean(
    shapes: Floats,
    weights: Floats | None,
    projection: str,
    unit_frame: bool,
    n_jobs: int | None,
    progress: Report | None,
) -> tuple[Floats, Floats, Floats, list[int], int, bool, bool]: ...
def place(points: Floats, scale: float, rotation: Floats, translation: Floats) -> Floats: ...
def distance_variances(shapes: Floats, n_jobs: int | None) -> Floats: ...
def trace(mask: NDArray[np.uint8]) -> Floats: ...
def place_landmarks(
    contours: Sequence[Floats], count: int, n_jobs: int | None, progress: Report | None
) -> Floats: ...
def learn(
    aligned: Floats, keep: float, n_jobs: int | None
) -> tuple[Floats, Floats, Floats, float]: ...
def unroll(
    aligned: Floats, links: Sequence[Link], n_jobs: int | None
) -> tuple[Floats, list[float]]: ...
def survey(shapes: Floats, reference: Floats, n_jobs: int | None) -> tuple[bool, list[int]]: ...
def normal(shape: tuple[int, int], limit: float, seed: int) -> Floats: ...
def project(parts: Parts, aligned: Floats, n_jobs: int | None) -> Floats: ...
def transform(
    parts: Parts,
    shapes: Floats,
    reference: Floats,
    weights: Floats | None,
    projection: str,
    n_jobs: int | None,
) -> Floats: ...
def generate(parts: Parts, parameters: Floats, n_jobs: int | None) -> Floats: ...
def reconstruct(parts: Parts, shapes: Floats, limit: float, n_jobs: int | None) -> Floats: ...
def complete(
    parts: Parts, shapes: Floats, noise: float, uncertainty: bool, n_jobs: int | None
) -> tuple[Floats, Floats]: ...
