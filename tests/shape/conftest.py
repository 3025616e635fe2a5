import json

import numpy as np
import pytest


@pytest.fixture(scope="session")
def published(data):
    """Reference values by file name, with the file's ``points``."""
    sets = json.loads((data / "shapes/reference.json").read_text())["sets"]
    for name, known in sets.items():
        columns = range(2, 2 + known["dim"])
        rows = np.loadtxt(data / "shapes" / name, delimiter=",", skiprows=1, usecols=columns)
        known["points"] = rows.reshape(known["shapes"], known["landmarks"], known["dim"])
    return sets


@pytest.fixture(scope="session")
def real_hands(published):
    return published["imm_hands/hands.csv"]["points"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)
