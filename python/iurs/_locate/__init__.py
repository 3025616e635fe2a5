"""Finding a shape in an image: what all fitters share, and the learned searches."""

from ._edge_map import edge_map
from ._fit import SearchStep, ShapeFit
from ._model import ActiveShapeModel
from ._options import Contour, PoseBounds

__all__ = ["ActiveShapeModel", "Contour", "PoseBounds", "SearchStep", "ShapeFit", "edge_map"]
