"""Figures. Each function draws on a matplotlib ``ax``, or on a new one, and returns it."""

from ._edges import *  # noqa: F403
from ._locate import *  # noqa: F403
from ._mixture import *  # noqa: F403
from ._ransac import *  # noqa: F403
from ._shape import *  # noqa: F403
