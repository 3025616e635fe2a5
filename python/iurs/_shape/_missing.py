"""Missing landmarks: filling them during training, and the noise that the posterior assumes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .._arguments import Floats
from .._core import shape as core
from .._errors import ConvergenceWarning, warn
from ._alignment import align
from ._inputs import gaps_of
from ._parts import Parts, principal_parts

if TYPE_CHECKING:
    from numpy.typing import NDArray

MAX_ROUNDS = 1000
# The posterior uses this many modes at most; the rest count as noise.
POSTERIOR_MODES = 300


def fill_training_set(shapes: Floats, scale: bool, jobs: int | None) -> tuple[Floats, bool]:
    """The shapes with their gaps filled from each other, and whether the filling came to rest.

    This is regularised iterative PCA (Josse and Husson, 2012). The model of each round is kept
    well short of the rank, or every shape would explain its own filling.
    """
    rule = "tangent" if scale else "rigid"
    mean = align(shapes, None, rule, "unit", jobs, 0).mean  # warns of mirrors, which filling blurs
    parts, noise = Parts(mean, np.zeros((0, *mean.shape)), np.zeros(0), scale), 0.0
    rank, last = min(len(shapes), mean.size, 150) // 3, None
    # The modes have seen the shapes that they fill, so their residuals understate the noise.
    inflation = 4 / (1 - gaps_of(shapes).mean()) ** 3
    for _ in range(MAX_ROUNDS):
        filled, _ = core.complete(parts, shapes, noise, False, jobs)
        aligned, *_ = core.align_to_mean(filled, None, rule, True, jobs, None)
        parts, total = principal_parts(aligned, rank, scale, jobs)
        rank = min(rank, int(np.searchsorted(parts.variances.cumsum(), 0.995 * total)) + 1)
        parts = parts.first(rank)
        spare = max(mean.size - parts.pose_freedom() - rank, 1)
        noise = inflation * max(total - parts.variances.sum(), 1e-9 * total) / spare
        scores = core.project(parts, aligned, jobs)
        reach = np.linalg.norm(scores, axis=1)  # free of the frame, which may turn between rounds
        if last is not None and np.linalg.norm(reach - last) <= 1e-4 * np.linalg.norm(reach):
            return filled, True
        last = reach
    warn(
        f"the estimates of the missing landmarks still move after {MAX_ROUNDS} rounds; "
        "leave out the shapes or the landmarks with the most gaps",
        ConvergenceWarning,
    )
    return filled, False


def unseen_variance(
    aligned: Floats, gaps: NDArray[np.bool_], scale: bool, jobs: int | None
) -> float:
    """The variance that aligned shapes lack because their ``gaps`` hold best guesses.

    It is the mean posterior variance of a shape, less the part that alignment takes out.
    """
    parts, total = principal_parts(aligned, POSTERIOR_MODES, bool(scale), jobs)
    parts = parts.first(modes_above_noise(parts, total, len(aligned)))
    left = max(total - parts.variances.sum(), 0.0)
    noise = held_out_noise(parts, core.project(parts, aligned, jobs), left)
    partial, dim = np.where(gaps[..., None], np.nan, aligned), aligned.shape[2]
    _, entries = core.complete(parts, partial, noise, True, jobs)
    variance = np.einsum("kii->", entries.reshape(-1, dim, dim)) / len(aligned)
    variance *= 1 - parts.pose_freedom() / parts.mean.size
    # The posterior itself rests on a variance that is short by as much.
    return float(variance * (1 + variance / (total + variance))) if total else 0.0


def held_out_noise(parts: Parts, scores: Floats, unexplained: float) -> float:
    """The variance of a coordinate beyond the modes that best predicts each shape from the others.

    Leaving a shape out takes a matrix of rank one from the covariance, so its likelihood under the
    others has a closed form. ``unexplained`` is the training variance outside the modes.
    """
    count, rank = scores.shape
    free = parts.mean.size - parts.pose_freedom()
    typical = (parts.variances.sum() + unexplained) / max(free, 1)
    if count < 3 or rank == 0:
        return float(typical)
    # If the modes span everything, the noise only has to keep the equations well-posed.
    least = 0.05 * parts.variances[-1] if rank >= free else 0
    noises = np.maximum(typical * np.logspace(-8, 0, 49), least)
    spreads = parts.variances[:, None] * (count - 1) / (count - 2) + noises
    gain = count / (count - 1)
    squares = scores**2 @ (1 / spreads)
    rest = np.maximum(1 - gain * squares / (count - 2), 1e-15)
    loss = (gain**2 * squares / rest + np.log(rest)).mean(axis=0) + np.log(spreads).sum(axis=0)
    loss += max(free - rank, 0) * np.log(noises) + unexplained / noises
    return float(noises[loss.argmin()])


def modes_above_noise(parts: Parts, total: float, count: int) -> int:
    """How many modes to keep, if after a few the rest look like equal noise on every coordinate.

    The largest variance that such noise gives is known (Marchenko and Pastur, 1967).
    """
    variances = parts.variances[: count // 10]
    free = np.maximum(parts.mean.size - parts.pose_freedom() - np.arange(len(variances)), 1)
    noises = (total - variances.cumsum() + variances) / free
    plain = (variances < noises * (1 + np.sqrt(free / max(count - 1, 1))) ** 2) & (free > 20)
    return int(plain.argmax()) if plain.any() else len(parts.variances)
