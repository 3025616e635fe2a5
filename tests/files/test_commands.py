"""The commands, run as a user runs them."""

import contextlib
import json
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import iurs
from iurs.cli import main
from iurs.io import read_dataset, read_landmarks, read_table, write_landmarks

COMMANDS = ["demo", "train", "evaluate", "locate", "shapes", "ransac", "mixture"]


@pytest.fixture(scope="module")
def practice(tmp_path_factory):
    """The sample files and a model of them."""
    folder = tmp_path_factory.mktemp("practice")
    with contextlib.chdir(folder):
        assert main(["demo", "--sample", "-o", "."]) == 0
        assert main(["train", "marked.tps", "photos", "-o", "hands.iurs"]) == 0
    return folder


@pytest.fixture
def run(practice, tmp_path, monkeypatch, capsys):
    """Runs a command in a copy of the sample files, checks its status, and gives its output."""
    shutil.copytree(practice, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def command(line, status=0):
        capsys.readouterr()
        assert main(shlex.split(line)) == status, capsys.readouterr()
        printed = capsys.readouterr()
        return json.loads(printed.out) if "--json" in line else printed

    return command


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_has_an_example(capsys, command):
    assert main([*command.split(), "--help"]) == 0
    assert f"  iurs {command}" in capsys.readouterr().out.partition("Example")[2]


def test_help_imports_nothing_heavy():
    code = "import sys, iurs.cli; iurs.cli.main(['--help']); print(*sys.modules, file=sys.stderr)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "typer" in modules.split()
    assert not {"matplotlib", "PIL", "rich.console", "iurs.io"} & set(modules.split())


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("ransac line points.csv", 2, "--threshold"),
        ("ransac lien points.csv -t 1", 2, "'line'"),
        ("ransac line absent.csv -t 1", 1, "absent.csv: no such file"),
        ("ransac plane points.csv -t 1", 1, "plane takes 3 columns"),
        ("ransac line points.csv -t 1 --columns x,w", 1, "choose from x, y"),
        ("ransac line points.csv -t -1", 1, "threshold"),
        ("ransac line points.csv -t 1 --min-inliers 900", 1, "--min-inliers is 900"),
        ("ransac essential points.csv -t 1", 1, "--camera"),
        ("ransac line points.csv -t 1 -o photos/../points.csv --force", 1, "is an input"),
        ("ransac line points.csv -t 1 -o sizes.csv", 1, "exists"),
        ("ransac line points.csv -t 1 --plot a.doc", 1, ".png"),
        ("mixture sizes.csv -k none", 1, "-k is"),
        ("mixture sizes.csv -k 5000", 1, "5000"),
        ("mixture photos/hand01.jpg --plot photos/hand01.jpg --force", 1, "is an input"),
        ("mixture photos/hand01.jpg --plot a.png -o a.png", 1, "two results"),
        ("shapes marked.tps -o marked.tps --force", 1, "is an input"),
        ("shapes marked.tps --by sex", 1, "--by"),
        ("shapes points.csv", 1, "1 shape"),
        ("shapes photos", 1, "no landmark files"),
        ("train photos marked.tps -o a.iurs", 1, "no landmark files"),
        ("train marked.tps . -o a.iurs", 1, "30 of 30 shapes have no image"),
        ("train marked.tps photos -o hands.iurs", 1, "exists"),
        ("train marked.tps photos -o marked.tps --force", 1, "is an input"),
        ("train marked.tps photos -o a.iurs --plot photos/hand50.jpg --force", 1, "is an input"),
        ("locate marked.tps photos -o a.tps", 1, "not an iurs model"),
        ("locate hands.iurs photos -o marked.tps", 1, "exists"),
        ("locate hands.iurs photos -o marked.tps --force", 1, "never replaced"),
        ("locate hands.iurs photos -o a.tps --scale 0,05", 2, ". Write decimals with a point"),
        ("locate hands.iurs photos -o marked.tps/a.tps", 1, "not a folder"),
        ("locate hands.iurs photos -o a.tps --overlays photos --force", 1, "another folder"),
        ("demo --sample -o .", 1, "exists"),
    ],
)
def test_an_error_is_one_line_and_changes_nothing(run, tmp_path, line, status, message):
    before = contents(tmp_path)
    printed = run(line, status)
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert message in printed.err
    assert contents(tmp_path) == before


def test_ransac_finds_the_line_and_marks_the_rows(run):
    result = run("ransac line points.csv -t 3 --json -o marked.csv --plot line.svg")
    run_x, rise = result["parameters"]["direction"]
    assert rise / run_x == pytest.approx(0.3, abs=0.01)
    table = read_table("marked.csv")
    assert_array_equal(table.numbers(["x", "y"]), read_table("points.csv").numbers())
    residual, inlier = table.numbers(["residual", "inlier"]).T
    assert_array_equal(residual <= 3, inlier)
    assert inlier.sum() == result["n_inliers"]


def test_a_european_table_with_gaps_keeps_its_rows_and_its_form(run, saved):
    rows = [f"{i};=A{i};{2 * i + 1},5;{i}" for i in range(20)]
    saved("\n".join(["Run 7", "id;note;Y;X", *rows, "20;;;20"]), "run.csv")
    printed = run("ransac linear run.csv -t 0.1 -o out.csv")
    assert "line 23: left out 1 row" in printed.err
    assert "intercept  1.5" in printed.out
    with open("out.csv") as file:  # noqa: PTH123
        lines = file.read().splitlines()
    assert lines[0] == "id;note;Y;X;residual;inlier"
    assert lines[1].startswith("0;'=A0;1,5;0;")
    assert lines[-1] == "20;;;20;NA;NA"


@pytest.mark.parametrize("model", ["translation", "rigid", "similarity", "affine", "homography"])
def test_matches_are_found_by_their_headings(run, model):
    x, y = np.random.default_rng(0).uniform(0, 99, (2, 30))
    np.savetxt("m.csv", np.c_[x, x + 3, y, y - 4, x * y], delimiter=",", header="x1,x2,y1,y2,score")
    matrix = run(f"ransac {model} m.csv -t 0.1 --json")["parameters"]["matrix"]
    assert_allclose(matrix, [[1, 0, 3], [0, 1, -4], [0, 0, 1]], atol=1e-6)
    assert "matrix" in run(f"ransac {model} m.csv -t 0.1").out


def test_row_numbers_are_no_coordinate(run):
    x = np.random.default_rng(0).uniform(0, 9, 20)
    np.savetxt("numbered.txt", np.c_[range(20), x, 2 * x])
    assert run("ransac line numbered.txt -t 0.1 --json")["columns"] == ["column 2", "column 3"]
    np.savetxt("series.txt", np.c_[range(20), range(0, 40, 2)])
    assert run("ransac line series.txt -t 0.1 --json")["n_inliers"] == 20


def test_cameras_and_several_structures(run):
    world = np.random.default_rng(0).uniform([-1, -1, 4], [1, 1, 8], (40, 3))
    np.savetxt("pose.txt", np.c_[world, 500 * world[:, :2] / world[:, 2:] + (320, 240)])
    pose = run("ransac absolute-pose pose.txt -t 1 --camera 500 500 320 240 --json --plot p.png")
    assert_allclose(pose["parameters"]["rotation"], np.eye(3), atol=1e-6)
    ring = np.exp(1j * np.arange(60))
    rings = np.r_[10 * ring, 4 * ring[:40] + 30]
    np.savetxt("rings.txt", np.c_[rings.real, rings.imag])
    found = run("ransac circle rings.txt -t 0.01 --all --radius 1 20 --json --plot c.png")["models"]
    assert_allclose([model["parameters"]["radius"] for model in found], [10, 4])


def test_mixture_of_a_table(run):
    result = run("mixture sizes.csv --json -o labelled.csv")
    assert_allclose(sorted(result["means"]), iurs.datasets.MIXTURE_2D.means + 50, atol=1.5)
    labels = read_table("labelled.csv").numbers(["component"]).astype(int).ravel()
    assert_allclose(np.bincount(labels)[1:] / 1000, result["weights"], atol=0.03)


def test_mixture_of_a_histogram_leaves_identifiers_out(run, saved):
    saved("id,level,n\n1,0,1\n2,1,2\n3,2,1\n4,10,3\n5,11,6\n6,12,3\n", "histogram.csv")
    result = run("mixture histogram.csv -k 2 --counts n --json --plot h.png")
    assert_allclose(sorted(result["means"]), [[1], [11]])
    assert_allclose(result["deviations"], np.sqrt(0.5), rtol=1e-3)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_mixture_segments_an_image(run, dtype):
    truth = np.arange(90 * 60).reshape(90, 60) // 1800
    Image.fromarray((truth * (np.iinfo(dtype).max // 2)).astype(dtype)).save("bands.png")
    run("mixture bands.png -k 3 -o segments.png")
    with Image.open("segments.png") as segments:
        pairs = set(zip(np.asarray(segments).ravel().tolist(), truth.ravel().tolist()))
    assert sorted(label for label, _ in pairs) == [1, 2, 3]


def test_shapes_agrees_with_the_library(run):
    points = read_landmarks("marked.tps").points
    result = run("shapes marked.tps --modes 3 --json -o scores.csv")
    model = iurs.PointDistributionModel(3, frame="unit").fit(points)
    assert_allclose(result["explained_variance"], model.explained_variance_)
    assert_allclose(result["distances"], iurs.generalized_procrustes(points).distances)
    written = read_landmarks("scores.csv")
    assert_allclose(written.points.mean(axis=0), result["mean"], atol=1e-12)
    assert_array_equal(read_table("scores.csv").numbers(["PC1", "PC2", "PC3"]), result["scores"])
    assert written.names == result["names"]


def test_shapes_names_the_odd_specimens(run):
    landmarks = read_landmarks("marked.tps")
    landmarks.points[4, :, 0] *= -1
    landmarks.points[7, 3] = np.nan
    landmarks.scales[:10] = 0.5
    write_landmarks("odd.tps", landmarks)
    printed = run("shapes odd.tps -o sizes2.csv")
    assert "warning: hand05: a mirror image" in printed.err
    assert "1 missing landmark" in printed.out
    sizes = read_table("sizes2.csv").numbers(["centroid_size"]).ravel()
    assert np.isfinite(sizes).tolist() == [True] * 10 + [False] * 20


def test_train_notices_landmarks_that_are_upside_down(run):
    assert "upside" not in run("train marked.tps photos -o a.iurs --search profile").err
    write_landmarks("up.csv", read_landmarks("marked.tps"))
    assert "upside down" in run("train up.csv photos -o b.iurs --search profile").err
    assert "upside down" in run("evaluate up.csv photos --model a.iurs").err
    run("train up.csv photos -o c.iurs --search profile --y-up")
    assert_array_equal(iurs.load("c.iurs").mean_, iurs.load("a.iurs").mean_)
    assert_array_equal(iurs.io.read_image("c.png"), iurs.io.read_image("a.png"))


def test_all_in_one_folder(run, monkeypatch):
    monkeypatch.chdir("photos")
    for force in ("", "--force"):
        run(f"train ../marked.tps . -o here.iurs --search profile {force}")
    assert run("locate here.iurs . -o all.csv --json")["n_images"] == 50


@pytest.mark.parametrize("search", ["cascade", "profile"])
def test_training_on_curves_skeletons_and_gaps(run, search):
    marked = read_landmarks("marked.tps").select(slice(8))
    curves = [[shape[3:12], shape[14:23]] for shape in marked.points]
    write_landmarks("curves.tps", marked, points=marked.points[:, [0, 56]], curves=curves)
    line = f"photos --search {search} --json --force -o a.iurs"
    assert run(f"train curves.tps {line} --curves")["n_landmarks"] == 20
    marked.points[2, 5] = np.nan
    star = [iurs.Contour([0, tip]) for tip in (7, 18, 28)]
    write_landmarks("star.json", marked.flipped(256), contours=star)
    assert run(f"train star.json {line}")["n_shapes"] == 8


def test_mixture_warns_by_heading(run, saved):
    saved("a,year\n" + "".join(f"{i * i},2024\n" for i in range(30)), "flat.csv")
    assert "columns year are constant" in run("mixture flat.csv -k 1").err


def test_evaluate_names_a_wrongly_marked_image(run):
    landmarks = read_landmarks("marked.tps")
    landmarks.points[11, 20] += 60
    write_landmarks("slip.tps", landmarks.select(slice(16)))
    result = run("evaluate slip.tps photos --model hands.iurs --json")
    worst = max(result["images"], key=lambda entry: entry["error_pixels"])
    assert (worst["image"], worst["worst_landmark"]) == ("hand12.jpg", 21)
    crossed = run("evaluate slip.tps photos --folds 2 --json -o errors.csv")
    assert result["median_error_pixels"] < crossed["median_error_pixels"] < 2
    assert len(read_table("errors.csv")) == 16


@pytest.mark.parametrize("suffix", ["tps", "csv", "json", "xml"])
def test_located_landmarks_lie_on_the_hands(run, suffix):
    photos = " ".join(f"photos/hand{number}.jpg" for number in range(31, 35))
    run(f"locate hands.iurs {photos} -o found.{suffix}")
    found = read_dataset(f"found.{suffix}", "photos").shapes
    assert np.linalg.norm(found - iurs.datasets.hand_shapes(34, 0)[30:], axis=2).mean() < 1.5


def test_locate_goes_on_past_bad_images(run, tmp_path):
    (tmp_path / "photos/hand02.jpg").write_bytes(b"\xff\xd8\xff\xe0 cut short")
    result = run("locate hands.iurs photos -o all.tps --overlays checks --json -j 3", 1)
    assert [name[-10:] for name in result["unreadable"]] == ["hand02.jpg"]
    assert [entry["image"] for entry in result["doubtful"]] == ["hand48.jpg"]
    assert len(read_landmarks("all.tps")) == len(list((tmp_path / "checks").iterdir())) == 49
    assert "1 doubtful fit" in run("shapes all.tps").out
    assert run("shapes all.tps --skip-doubtful --json")["n_shapes"] == 48
    run("locate hands.iurs photos -o one.tps -j 1", 1)
    assert (tmp_path / "one.tps").read_bytes() == (tmp_path / "all.tps").read_bytes()


def test_images_of_one_name_stay_apart(run, tmp_path):
    for side, number in (("left", 31), ("right", 32)):
        (tmp_path / side).mkdir()
        shutil.copy(f"photos/hand{number}.jpg", f"{side}/a.jpg")
    run("locate hands.iurs left right left/a.jpg -o both.csv --overlays checks --scale 0.1")
    landmarks = read_landmarks("both.csv")
    assert (landmarks.images, landmarks.scales[1]) == (["left/a.jpg", "right/a.jpg"], 0.1)
    assert len(list((tmp_path / "checks").iterdir())) == 2


@pytest.mark.parametrize("suffix", ["tps", "csv", "json", "xml"])
def test_every_result_keeps_its_doubts_its_scale_and_its_corrections(run, tmp_path, suffix):
    out = tmp_path / f"found.{suffix}"
    photos = " ".join(f"photos/hand{number}.jpg" for number in range(46, 50))
    for _ in range(2):
        run(f"locate hands.iurs {photos} -o {out.name} --scale 0.05 --force")
    assert list(tmp_path.glob("found*")) == [out]
    landmarks = read_landmarks(out)
    assert landmarks.scales.tolist() == [0.05] * 4
    printed = run(f"shapes {out.name} --skip-doubtful")
    assert printed.out.startswith("3 shapes")
    assert "Left out 1 doubtful fit: hand48" in printed.out

    landmarks.points[2, 0] += 0.25
    write_landmarks(out, landmarks)
    for content in (out.read_bytes(), out.read_bytes()[:-900]):
        out.write_bytes(content)
        run(f"locate hands.iurs {photos} -o {out.name} --force", 1)
        assert out.read_bytes() == content


def test_an_interrupted_run_keeps_the_earlier_result(run, tmp_path, monkeypatch):
    run("locate hands.iurs photos -o all.tps")
    earlier = (tmp_path / "all.tps").read_bytes()
    monkeypatch.setattr("iurs.cli._locate._stopping", lambda: contextlib.nullcontext(stop))
    (stop := threading.Event()).set()
    assert "wrote all.partial.tps" in run("locate hands.iurs photos -o all.tps --force", 130).out
    assert (tmp_path / "all.tps").read_bytes() == earlier
    assert read_landmarks("all.partial.tps").images == ["hand01.jpg"]


def test_shapes_warns_of_repeats_and_of_absent_marks(run):
    assert "none is skipped" in run("shapes marked.tps --skip-doubtful").err
    write_landmarks("again.tps", read_landmarks("marked.tps").select(slice(2)), names=["0", "1"])
    assert "2 names more than once (hand01, hand02)" in run("shapes marked.tps again.tps").err


@pytest.mark.parametrize("heading", ["name", "Specimen number", "SampleID", "catalog_no."])
def test_identifiers_are_not_fitted(run, saved, heading):
    rows = "".join(f"{1000 + i * i},{i},{2 * i}\n" for i in range(20))
    saved(f"{heading},length,ray number\n{rows}", "fish.csv")
    assert run("ransac line fish.csv -t 1 --json")["columns"] == ["length", "ray number"]


def test_messages_name_the_image(run):
    marked = read_landmarks("marked.tps")
    write_landmarks("mm.tps", marked, points=marked.points / 500, names=list(map(str, range(30))))
    assert "error: hand01.jpg is" in run("train mm.tps photos -o mm.iurs", 1).err


def test_no_result_replaces_nothing(run, saved):
    path = saved("precious", "all.tps")
    run("locate hands.iurs absent.jpg -o all.tps --force", 1)
    assert path.read_text() == "precious"


@pytest.mark.skipif(sys.platform == "win32", reason="signals and links")
def test_finished_results_survive_ctrl_c(practice, tmp_path):
    for number in range(3000):
        (tmp_path / f"{number}.jpg").symlink_to(practice / "photos/hand31.jpg")
    out = tmp_path / "all.json"
    process = subprocess.Popen(
        [sys.executable, "-m", "iurs", "locate", practice / "hands.iurs", tmp_path, "-o", out],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not out.exists() and process.poll() is None:
        time.sleep(0.005)
    process.send_signal(signal.SIGINT)
    printed, complaints = process.communicate()
    assert process.returncode == 130
    assert "Traceback" not in complaints
    assert f"Interrupted. Located {len(read_landmarks(out)):,} of 3,000" in printed


def test_the_demo_redraws_only_its_own_figures(run, tmp_path):
    printed = run("demo").out
    assert "10 of 10 fits are flagged ok" in printed
    figures = sorted((tmp_path / "iurs-demo").iterdir())
    assert len(figures) == 5
    figures[-1].write_text("precious")
    assert f"{figures[-1].name} exists" in run("demo", 1).err


def test_wings_from_marked_photographs_to_analysis(run, data):
    wings = read_landmarks(data / "formats/tps/mlmorph_wings.tps")
    folder = data / "images/wings"
    write_landmarks("forty.tps", wings.select(slice(40)))
    assert "warning" not in run(f"train forty.tps {folder} -o wings.iurs").err
    others = " ".join(str(folder / name) for name in wings.images[40:])
    run(f"locate wings.iurs {others} -o others.tps")
    truth = wings.points[40:]
    errors = np.linalg.norm(read_landmarks("others.tps").points - truth, axis=2).mean(axis=1)
    assert (errors / np.linalg.norm(np.ptp(truth, axis=1), axis=1)).mean() < 0.005
    assert run("shapes others.tps --json")["n_shapes"] == 18
