"""Fitting a shape model to edges and to masks, with nothing learned about appearance."""

from ._fitters import fit_edges, fit_mask

__all__ = ["fit_edges", "fit_mask"]
