"""Fixtures for the tests of files and commands."""

import pytest


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file, and gives its path."""

    def save(content, name="file.txt"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save
