"""Many images, threads and interruption."""

import _thread
import copy
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import iurs


def same(fits, others):
    return np.array_equal([fit.shape for fit in fits], [fit.shape for fit in others])


def test_many_equals_one_by_one_on_any_threads(model, hands):
    images, starts = [*hands[0]] * 3, [*hands[1][:29] + 3, None] * 3
    expected = list(map(model.locate, images, starts))
    threaded = copy.copy(model)
    threaded.n_jobs = 3
    assert same(threaded.locate_many(iter(images), iter(starts)), expected)
    with ThreadPoolExecutor(3) as pool:
        assert same(pool.map(model.locate, images, starts), expected)
    assert model.locate_many([]) == []


def test_an_endless_video_in_one_buffer(model, hands):
    def video():
        frame = np.empty_like(hands[0][0])
        for image in itertools.cycle(hands[0]):
            frame[:] = image
            yield frame

    fits = itertools.islice(model.locate_iter(video()), 5)
    assert same(fits, model.locate_many(hands[0][:5]))


@pytest.mark.parametrize("bad", [np.full((9, 9), np.nan), np.zeros(3)])
def test_the_fits_before_a_bad_image_are_not_lost(model, hands, bad):
    fits = model.locate_iter([*hands[0][:3], bad, hands[0][3]])
    assert same(itertools.islice(fits, 3), model.locate_many(hands[0][:3]))
    with pytest.raises(ValueError, match=r"images\[3\]"):
        next(fits)


@pytest.mark.parametrize("count", [2, 4])
def test_starts_must_match_the_images(model, hands, count):
    with pytest.raises(ValueError, match="one for each image"):
        model.locate_many(hands[0][:3], hands[1][:count])


def test_progress_is_shown(hands, capsys):
    model = iurs.ActiveShapeModel(verbose=2).fit(hands[0][:2], hands[1][:2])
    model.locate_many(hands[0][:3])
    shown = capsys.readouterr().err
    assert all(line in shown for line in ("reading 2/2", "training 7/7", "locating 3/3"))


def test_ctrl_c_ends_a_long_scan(model):
    noise = np.random.default_rng(0).integers(0, 255, (3000, 3000), dtype=np.uint8)
    everything = iurs.PoseBounds(scale=(0.01, 0.3), angle=(-np.pi, np.pi))
    threading.Timer(0.1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        model.locate(noise, bounds=everything)
