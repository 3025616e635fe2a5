"""Readers, writers, saved models and commands, beside the scripts that people write instead."""

import contextlib
import io
import json
import tempfile
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from PIL import Image

import iurs
from harness import Case
from iurs.cli import main
from iurs.io import read_dataset, read_image, read_landmarks, read_table, write_landmarks

_ROOT = tempfile.TemporaryDirectory()
SHAPES = (30, 1000, 10_000)
ROWS = (1000, 50_000, 500_000)


def new_path(name):
    return Path(tempfile.mkdtemp(dir=_ROOT.name), name)


def hands(count):
    return iurs.datasets.hand_shapes(count, 7).round(5)


def table(rows):
    points = iurs.datasets.line(0.4, rows, random_state=7)
    np.savetxt(path := new_path("points.csv"), points, "%.6f", ",", header="x,y", comments="")
    return path


def plain_table(path):
    return np.loadtxt(path, delimiter=",", skiprows=1)


def plain_tps(path):
    rows = [line for line in path.read_text().splitlines() if "=" not in line]
    return np.loadtxt(rows).reshape(-1, 57, 2)


def plain_wide(path):
    return np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(1, 115))


def plain_coco(path):
    return np.array([entry["keypoints"] for entry in json.loads(path.read_text())["annotations"]])


def plain_slicer(path):
    markups = json.loads(path.read_text())["markups"]
    return np.array([[point["position"] for point in m["controlPoints"]] for m in markups])


def plain_dlib(path):
    boxes = ElementTree.parse(path).iter("box")
    return np.array([[part.get("exact", "0 0").split() for part in box] for box in boxes], float)


def reading(suffix, plain, count):
    write_landmarks(path := new_path(f"hands{suffix}"), hands(count))
    return partial(read_landmarks, path), partial(plain, path)


def reading_long(count):
    shape, landmark = np.indices((count, 57)).reshape(2, -1)
    rows, path = np.c_[shape, landmark, hands(count).reshape(-1, 2)], new_path("long.csv")
    np.savetxt(path, rows, "%d,%d,%.5f,%.5f", header="shape,landmark,x,y", comments="")
    return partial(read_landmarks, path), partial(plain_table, path)


def reading_stream(header, count):
    path = new_path("hands.txt")
    text = header.format(count)
    np.savetxt(path, hands(count).reshape(-1, 2), "%.5f", header=text, comments="")
    return partial(read_landmarks, path), partial(np.loadtxt, path, skiprows=text.count("\n") + 1)


def reading_folder(count):
    folder = new_path("")
    write_landmarks(folder, hands(count), format="ibug")

    def plain():
        return np.array([np.loadtxt(f, skiprows=3, comments="}") for f in folder.iterdir()]) - 1

    return partial(read_landmarks, folder), plain


def reading_table(rows):
    path = table(rows)
    return lambda: read_table(path).numbers(), partial(plain_table, path)


def writing(suffix, count):
    shapes, path = iurs.datasets.hand_shapes(count, 7), new_path(f"hands{suffix}")
    rows = shapes.reshape(count, -1) if suffix == ".csv" else shapes.reshape(-1, 2)
    return partial(write_landmarks, path, shapes), partial(np.savetxt, path, rows)


def photographs(count, size=256):
    images, shapes = iurs.datasets.hands(count, 7, size=size)
    folder, names = new_path(""), [f"{index}.jpg" for index in range(count)]
    for image, name in zip(images, names):
        Image.fromarray(image).save(folder / name)
    write_landmarks(folder / "marked.tps", iurs.io.Landmarks(shapes, images=names).flipped(size))
    return folder


def plain_image(path):
    with Image.open(path) as image:
        return np.array(image)


def reading_image(size):
    path = photographs(1, size) / "0.jpg"
    return partial(read_image, path), partial(plain_image, path)


def reading_dataset(count):
    folder = photographs(count)

    def plain():
        return plain_tps(folder / "marked.tps"), [*map(plain_image, folder.glob("*.jpg"))]

    return lambda: list(read_dataset(folder / "marked.tps", folder).images), plain


def storing(loads, count):
    model = iurs.PointDistributionModel().fit(hands(count))
    arrays = {name: getattr(model, name) for name in ("mean_", "components_", "aligned_")}
    path, other = new_path("model.iurs"), new_path("model.npz")
    saves = partial(model.save, path), partial(np.savez, other, **arrays)
    for save in saves:
        save()
    return (partial(iurs.load, path), lambda: dict(np.load(other))) if loads else saves


def command(*arguments):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        assert main([*map(str, arguments), "--force"]) == 0


def ransac_command(rows):
    from skimage.measure import LineModelND, ransac

    path = table(rows)

    def peer():
        return ransac(plain_table(path), LineModelND, 2, 3, stop_probability=0.999, rng=0)

    return partial(command, "ransac", "line", path, "-t", 3), peer


def mixture_command(rows):
    from sklearn.mixture import GaussianMixture

    points, path = iurs.datasets.mixture_2d(random_state=7, n_points=rows), new_path("sizes.csv")
    np.savetxt(path, points, "%.6f", ",", header="x,y", comments="")
    peer = GaussianMixture(2, tol=1e-8, max_iter=1000, random_state=0)
    return partial(command, "mixture", path, "-k", 2), lambda: peer.fit(plain_table(path))


def shapes_command(count):
    write_landmarks(path := new_path("hands.tps"), hands(count))

    def plain():
        shapes = plain_tps(path) @ [1, 1j]
        shapes -= shapes.mean(axis=1, keepdims=True)
        shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
        mean = np.linalg.eigh(shapes.T @ shapes.conj())[1][:, -1]
        aligned = (shapes / (shapes @ mean.conj())[:, None]).view(float)
        return np.linalg.svd(aligned - aligned.mean(axis=0), full_matrices=False)

    return partial(command, "shapes", path), plain


def searching(name, count):
    """A command that trains or locates, beside a plain script on the library."""
    folder = photographs(count)
    marked, model = folder / "marked.tps", new_path("model.iurs")
    images, shapes = read_dataset(marked, folder)

    def train(part=slice(None)):
        return iurs.ActiveShapeModel(random_state=0).fit(images[part], shapes[part])

    def locate(trained, part=slice(None)):
        return [trained.locate(image) for image in images[part]]

    def evaluate():
        return [locate(train(slice(k, None, 2)), slice(1 - k, None, 2)) for k in (0, 1)]

    if name == "train":
        return partial(command, name, marked, folder, "-o", model), lambda: train().save(model)
    if name == "evaluate":
        return partial(command, name, marked, folder, "--folds", 2), evaluate
    train(slice(20)).save(model)
    own = partial(command, name, model, folder, "-o", new_path("all.tps"))
    return own, lambda: locate(iurs.load(model))


def cases():
    for name, suffix, plain, peer, sizes in [
        ("TPS", ".tps", plain_tps, "np.loadtxt", SHAPES),
        ("wide CSV", ".csv", plain_wide, "np.loadtxt", SHAPES),
        ("COCO", ".json", plain_coco, "json and NumPy", SHAPES),
        ("Slicer", ".mrk.json", plain_slicer, "json and NumPy", (1, 100, 1000)),
        ("dlib XML", ".xml", plain_dlib, "ElementTree and NumPy", (30, 300, 3000)),
    ]:
        yield Case(f"read_landmarks {name}", sizes, partial(reading, suffix, plain), peer)
        yield Case(f"write_landmarks {name}", sizes, partial(writing, suffix), "np.savetxt")
    for name, header in [
        ("NTS", "1 {} 114 0 DIM=2"),
        ("Morphologika", "[individuals]\n{}\n[landmarks]\n57\n[dimensions]\n2\n[rawpoints]"),
    ]:
        yield Case(f"read_landmarks {name}", SHAPES, partial(reading_stream, header), "np.loadtxt")
    yield Case("read_landmarks long CSV", SHAPES, reading_long, "np.loadtxt")
    yield Case("read_landmarks .pts folder", (10, 100, 1000), reading_folder, "np.loadtxt")
    yield Case("read_table", ROWS, reading_table, "np.loadtxt")
    yield Case("read_image", (256, 1000, 3200), reading_image, "Pillow")
    yield Case("read_dataset", (5, 30, 300), reading_dataset, "Pillow and np.loadtxt")
    yield Case("save", SHAPES, partial(storing, False), "np.savez")
    yield Case("load", SHAPES, partial(storing, True), "np.load")
    yield Case("iurs ransac", ROWS, ransac_command, "np.loadtxt and scikit-image")
    yield Case("iurs mixture", (1000, 20_000, 200_000), mixture_command, "np.loadtxt and sklearn")
    yield Case("iurs shapes", SHAPES, shapes_command, "NumPy")
    for name, sizes in [
        ("train", (4, 10, 100)),
        ("evaluate", (4, 10, 100)),
        ("locate", (4, 30, 300)),
    ]:
        yield Case(f"iurs {name}", sizes, partial(searching, name), "a script on iurs")
