"""Joints: checking and ordering given ones, and finding them from the shapes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from .. import _arguments
from .._arguments import Floats
from .._core import shape as core
from ._missing import fill_training_set
from ._parts import Link, principal_parts

Joint: TypeAlias = tuple[int, int, tuple[int, ...]]

MAX_AUTO_LANDMARKS = 2000
# Candidates are compared on this many shapes.
JUDGED_SHAPES = 200
# A joint must lower the log of the squared error by this much.
JOINT_COST = 0.03


def checked_joints(joints: Iterable[Any]) -> list[Joint]:
    """The joints as plain tuples of ints."""
    try:
        triples = [(pivot, reference, tuple(members)) for pivot, reference, members in joints]
    except (TypeError, ValueError):
        raise TypeError(
            f"joints is {joints!r}; give 'auto' or a list of (pivot, reference, members)"
        ) from None

    def index(value: Any) -> int:
        return _arguments.integer(value, "a landmark in joints")

    return [(index(pivot), index(to), tuple(map(index, members))) for pivot, to, members in triples]


def to_links(joints: list[Joint], landmarks: int) -> tuple[Link, ...]:
    """A link for each member, after those that place its pivot and its reference."""
    waiting: set[int] = set()
    for pivot, reference, members in joints:
        if max(pivot, reference, *members) >= landmarks or pivot == reference:
            raise ValueError(
                f"joints holds {(pivot, reference, members)}; give a pivot, another landmark as "
                f"the reference, and members, all from 0 to {landmarks - 1}"
            )
        for member in members:
            if member in waiting:
                raise ValueError(
                    f"joints name landmark {member} as a member twice; in a chain, list it under "
                    "the last joint that moves it"
                )
            waiting.add(member)
    links: list[Link] = []
    while joints:
        ready = [joint for joint in joints if waiting.isdisjoint(joint[:2])]
        if not ready:
            raise ValueError(
                f"joints {joints} move their own pivots or references; start each chain at "
                "landmarks that are members of no joint"
            )
        links += [(member, pivot, to) for pivot, to, members in ready for member in members]
        waiting.difference_update(member for member, _, _ in links)
        joints = [joint for joint in joints if joint not in ready]
    return tuple(links)


def to_joints(links: tuple[Link, ...]) -> list[Joint]:
    """The inverse of ``to_links``."""
    groups: dict[tuple[int, int], list[int]] = {}
    for member, pivot, reference in links:
        groups.setdefault((pivot, reference), []).append(member)
    return [(pivot, reference, tuple(members)) for (pivot, reference), members in groups.items()]


def without_members(
    weights: Floats | None, links: tuple[Link, ...], landmarks: int
) -> Floats | None:
    """The weights that align shapes on the landmarks that no joint moves."""
    if not links or (weights is not None and len(weights) != landmarks):
        return weights
    fixed = np.ones(landmarks)
    fixed[[member for member, _, _ in links]] = 0
    return fixed if weights is None else fixed * weights


def find_joints(shapes: Floats, scale: bool, jobs: int | None) -> tuple[Link, ...]:
    """The joints under which few modes describe the shapes best; none if none help.

    Landmarks of one rigid part keep their distances. Each tolerance for "keep" gives a skeleton,
    and the skeletons are compared by the error of their models.
    """
    if shapes.shape[1] > MAX_AUTO_LANDMARKS:
        raise ValueError(
            f"shapes has {shapes.shape[1]:,} landmarks; joints='auto' takes "
            f"{MAX_AUTO_LANDMARKS:,} at most, so list the joints"
        )
    if np.isnan(shapes).any():
        shapes, _ = fill_training_set(shapes, scale, jobs)
    aligned, mean, errors, *_ = core.align_to_mean(
        shapes, None, "none" if scale else "rigid", True, jobs, None
    )
    if len(shapes) < 3 or len(mean) < 3:
        return ()
    aligned = aligned[np.argsort(errors)[:: -(-len(shapes) // JUDGED_SHAPES)]]
    if scale:
        aligned /= _part_sizes(aligned, mean)[:, None, None]
    stretch = np.sqrt(core.distance_variances(aligned, jobs))
    lengths = np.linalg.norm(mean[:, None] - mean, axis=2)
    if stretch.max() < 1e-9 * lengths.max():
        return ()
    least = max(np.quantile(stretch[stretch > 0], 0.02), 1e-3 * stretch.max())
    tolerances = np.geomspace(least, 0.7 * stretch.max(), 24)
    skeletons = [(), *(_skeleton(stretch, lengths, tolerance) for tolerance in tolerances)]
    return min(dict.fromkeys(skeletons), key=lambda links: _cost(aligned, links, scale, jobs))


def _part_sizes(aligned: Floats, mean: Floats) -> Floats:
    """Each shape's size by the distances that no swing changes. Its overall size does change."""
    chosen = np.linspace(0, len(mean) - 1, min(len(mean), 40)).astype(int)
    first, second = (chosen[ends] for ends in np.triu_indices(len(chosen), 1))
    logs = np.log(np.linalg.norm(aligned[:, first] - aligned[:, second], axis=2) + 1e-9)
    logs -= logs.mean(axis=0)
    sizes = np.median(logs, axis=1)
    for _ in range(10):
        weights = 1 / (((logs - sizes[:, None]) ** 2).mean(axis=0) + 1e-8)
        sizes = logs @ weights / weights.sum()
    return np.exp(sizes)  # type: ignore[no-any-return]


def _skeleton(stretch: Floats, lengths: Floats, tolerance: float) -> tuple[Link, ...]:
    """The largest rigid part, and joint after joint the parts that hang on it."""
    rigid = stretch <= tolerance
    body = np.ones(len(rigid), bool)
    partners = rigid.sum(axis=1) - stretch.sum(axis=1) / (2 * stretch.sum())  # ties: the steadier
    while partners[loosest := np.where(body, partners, np.inf).argmin()] < body.sum() - 0.75:
        body[loosest] = False
        partners -= rigid[loosest]
    if body.sum() < 2:
        return ()
    # Each placed landmark knows the part that it belongs to, in which to choose a reference.
    parts = dict.fromkeys(np.flatnonzero(body).tolist(), np.flatnonzero(body))
    links: list[Link] = []
    free = ~body
    while free.any():
        pivots = np.array(list(parts))
        holds = rigid[pivots] & free & (lengths[pivots] > 2 * tolerance)
        support = (holds * (1 - 0.5 * stretch[pivots] / tolerance)).sum(axis=1)
        if not support.any():
            break
        pivot, members = int(pivots[support.argmax()]), np.flatnonzero(holds[support.argmax()])
        reference = int(parts[pivot][lengths[pivot, parts[pivot]].argmax()])
        links += [(member, pivot, reference) for member in members.tolist()]
        parts |= dict.fromkeys(members.tolist(), np.append(members, pivot))
        free[members] = False
    return tuple(links)


def _cost(shapes: Floats, links: tuple[Link, ...], scale: bool, jobs: int | None) -> float:
    """The mean log of the squared error with 1, 2 and 4 modes, plus a price for each joint."""
    weights = without_members(None, links, shapes.shape[1])
    try:
        aligned, *_ = core.align_to_mean(
            shapes, weights, "tangent" if scale else "rigid", True, jobs, None
        )
        parts, _ = principal_parts(aligned, 4, scale, jobs, links)
    except ValueError:  # a body too small to align on
        return np.inf
    floor, logs = 1e-6 * shapes.var(axis=0).sum() * len(shapes), []
    for count in (1, 2, 4):
        rebuilt = core.reconstruct(parts.first(count), shapes, np.inf, jobs)
        logs.append(np.log(((rebuilt - shapes) ** 2).sum() + floor))
    return float(np.mean(logs)) + JOINT_COST * len(to_joints(links))
