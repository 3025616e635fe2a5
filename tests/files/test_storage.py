"""Saved models."""

import json
import os
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import iurs
from files.saved_models.make import KINDS, answers, trained

FIXTURES = Path(__file__).parent / "saved_models"
model_of = cache(trained)
reusing_the_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def rewrite(source, target, change):
    """Copy a model file through ``change(name, content)``, with valid checksums."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))


def with_document(source, target, **entries):
    def change(name, content):
        return json.dumps(json.loads(content) | entries) if name == "model.json" else content

    rewrite(source, target, change)


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_model_gives_the_same_bits(tmp_path, kind):
    model_of(kind).save(first := tmp_path / "first")
    loaded = iurs.load(first)
    assert type(loaded) is type(model_of(kind))
    assert_array_equal(answers(loaded), answers(model_of(kind)))
    loaded.save(second := tmp_path / "second")
    assert first.read_bytes() == second.read_bytes()


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.iurs")), ids=lambda path: path.stem)
def test_models_of_earlier_releases_open(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    tolerance = 0.05 if "search" in path.stem else 1e-8  # a search is in single precision
    assert_allclose(answers(iurs.load(path)), expected, atol=tolerance)


def test_numpy_opens_the_file_without_pickle(tmp_path):
    model_of("mixture").save(path := tmp_path / "model")
    with np.load(path, allow_pickle=False) as archive:
        assert json.loads(archive["model.json"])["format_version"] == 1
        assert archive["0"].size


def test_files_that_are_not_models_of_this_release(tmp_path):
    model_of("mixture").save(whole := tmp_path / "whole")
    path = tmp_path / "other.npz"
    for make, message in [
        (lambda: with_document(whole, path, format_version=2), "format 2.*upgrade iurs"),
        (lambda: with_document(whole, path, **{"class": "load"}), "unknown class"),
        (lambda: with_document(whole, path, state={}), "damaged"),
        (lambda: path.write_bytes(whole.read_bytes()[:-30]), "cut short"),
        (lambda: path.write_bytes(b""), "not an iurs model"),
        (lambda: np.savez(path, a=[1]), "not an iurs model"),
    ]:
        make()
        with pytest.raises(ValueError, match=f"other.npz .*{message}"):
            iurs.load(path)


def test_a_failed_write_leaves_the_old_file_whole(saved, tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    path = saved("precious", "model.iurs")
    with pytest.raises(ValueError, match="not"):
        iurs.PointDistributionModel().save(path)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*model\.iurs"):
        model_of("mixture").save(path)
    assert path.read_text() == "precious"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.name == "nt", reason="links need privileges on Windows")
def test_saving_keeps_links_and_permissions(saved, tmp_path):
    (target := saved("old")).chmod(0o640)
    (link := tmp_path / "link").symlink_to(target)
    model_of("mixture").save(link)
    assert link.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o640
    assert iurs.load(target).n_components_ == 2


@reusing_the_folder
@given(place=st.integers(0, 10**6), bit=st.integers(0, 7))
def test_a_flipped_bit_is_refused_or_harmless(tmp_path, place, bit):
    model_of("mixture").save(path := tmp_path / "model")
    content = bytearray(path.read_bytes())
    content[place % len(content)] ^= 1 << bit
    path.write_bytes(content)
    try:
        loaded = iurs.load(path)
    except ValueError as error:
        assert "model" in str(error)
    else:
        assert_array_equal(answers(loaded), answers(model_of("mixture")))


def leaves(value, path=()):
    if isinstance(value, dict | list) and value:
        for key in value if isinstance(value, dict) else range(min(len(value), 2)):
            yield from leaves(value[key], (*path, key))
    else:
        yield path


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", KINDS)
@reusing_the_folder
@given(drawn=st.data())
def test_a_changed_state_is_refused_or_usable(tmp_path, kind, drawn):
    """Past the checksums: one value is replaced, perhaps by another of the file's arrays."""
    if not (whole := tmp_path / "whole").exists():
        model_of(kind).save(whole)
    with zipfile.ZipFile(whole) as archive:
        state, members = json.loads(archive.read("model.json"))["state"], archive.namelist()
    *keys, last = drawn.draw(st.sampled_from(list(leaves(state))))
    parent = state
    for key in keys:
        parent = parent[key]
    values = members if last == "$array" else [None, -1, 0, 10**12, 1e300, np.nan, "x", []]
    parent[last] = drawn.draw(st.sampled_from(values))
    with_document(whole, changed := tmp_path / "changed", state=state)
    try:
        result = answers(iurs.load(changed))
    except (ValueError, TypeError) as error:
        assert str(error)
    else:
        assert np.isfinite(result).all()
