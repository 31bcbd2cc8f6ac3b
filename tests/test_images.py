import gzip
import struct
from urllib.error import URLError

import numpy as np
import pytest

import bench_pacvb as bp
from bench_pacvb.data import images
from bench_pacvb.data.dataset import AbsentData, content_hash, load_dataset
from bench_pacvb.runner.cell import Cell
from bench_pacvb.runner.splitting import split_cell

RNG = np.random.default_rng(0)
PIXELS, LABELS = RNG.integers(0, 256, (50, 28, 28)), np.arange(50) % 10
TRAINING_IMAGES = "train-images-idx3-ubyte"


def idx(array):
    header = struct.pack(f">{array.ndim + 1}i", 2048 + array.ndim, *array.shape)
    return header + bytes(array.ravel().tolist())


def write(folder, pack=bytes, rename=str, **others):
    folder.mkdir(parents=True, exist_ok=True)
    for part, rows in {"train": slice(40), "t10k": slice(40, None)}.items():
        for name, array in {"images-idx3": PIXELS, "labels-idx1": LABELS}.items():
            content = others.get(f"{part}_{name[:6]}", idx(array[rows]))
            (folder / rename(f"{part}-{name}-ubyte")).write_bytes(pack(content))
    return str(folder)


@pytest.fixture(autouse=True)
def a_machine_with_no_copy_and_no_network(tmp_path, monkeypatch):
    def offline(**_):
        raise URLError("no route")

    monkeypatch.setattr(images, "_SYSTEM_FOLDER", tmp_path / "system")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "user"))
    monkeypatch.setattr("sklearn.datasets.fetch_openml", offline)


def test_pixels_are_pooled_and_mapped_by_the_fixed_rule(tmp_path):
    folder = write(tmp_path)
    whole = load_dataset("mnist", {"folder": folder})
    np.testing.assert_allclose(
        whole.inputs.reshape(-1, 28, 28), 3 * (PIXELS / 255 - 0.3), atol=1e-6
    )
    small = load_dataset("mnist", {"folder": folder, "pool": 2, "rows": 7, "test_rows": 3})
    kept = [*range(7), 40, 41, 42]
    means = sum(PIXELS[kept, down::2, right::2] for down in (0, 1) for right in (0, 1)) / 4
    np.testing.assert_allclose(small.inputs.reshape(-1, 14, 14), 3 * (means / 255 - 0.3), atol=1e-6)
    assert (small.labels.tolist(), small.test_rows) == (LABELS[kept].tolist(), 3)
    with pytest.raises(ValueError, match="pool must divide 28"):
        load_dataset("mnist", {"folder": folder, "pool": 3})


@pytest.mark.parametrize(
    ("pack", "rename"),
    [
        (gzip.compress, "{}.gz".format),
        (bytes, "{}.gz".format),
        (bytes, lambda name: name.replace("-idx", ".idx")),
    ],
)
def test_files_as_people_keep_them_are_found_and_read_alike(tmp_path, pack, rename):
    plain = load_dataset("fashion-mnist", {"folder": write(tmp_path / "plain")})
    write(tmp_path / "system" / "fashion-mnist", pack, rename)
    assert content_hash(load_dataset("fashion-mnist")) == content_hash(plain)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"train_images": idx(PIXELS[:40])[:-1]}, "train-images.*cut short"),
        ({"train_images": gzip.compress(idx(PIXELS[:40]))[:-4]}, "cut short or damaged"),
        ({"train_images": idx(PIXELS[:40]) + b"more"}, "goes on after the 40 rows"),
        ({"train_images": b"<html>403 Forbidden</html>"}, "not an IDX file of images"),
        ({"train_images": idx(PIXELS[:40, :8, :8])}, r"shape \(8, 8\)"),
        ({"train_images": struct.pack(">4i", 2051, 2**30, 28, 28)}, "from 1 to 60,000"),
        ({"t10k_labels": b""}, "not an IDX file of labels"),
        ({"t10k_labels": idx(LABELS[:9])}, "10 images, and .* 9 labels"),
        ({"t10k_labels": idx(LABELS[:10] + 17)}, "the label 26"),
        ({"rename": "old-{}".format}, f"needs the file {TRAINING_IMAGES}"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_wrong_file_is_named(tmp_path, changes, message):
    with pytest.raises(ValueError, match=message):
        load_dataset("mnist", {"folder": write(tmp_path, **changes)})


def test_openml_is_asked_once_and_one_set_does_not_pass_for_the_other(tmp_path, monkeypatch):
    assert "no route" in load_dataset("fashion-mnist").reason
    asked = []

    def fetch_openml(data_id, return_X_y, as_frame):
        asked.append(data_id)
        table = np.zeros((10_040, 784), np.int64)
        table[:50] = PIXELS.reshape(50, -1)
        return table, (np.arange(10_040) % 10).astype(str).astype(object)

    monkeypatch.setattr("sklearn.datasets.fetch_openml", fetch_openml)
    monkeypatch.setattr(images, "_TRAINING_ROWS", 40)
    assert isinstance(load_dataset("fashion-mnist", {"download": False}), AbsentData)
    from_files = content_hash(load_dataset("fashion-mnist", {"folder": write(tmp_path / "own")}))
    for _ in range(2):
        assert content_hash(load_dataset("fashion-mnist", {"test_rows": 10})) == from_files
    assert asked == [40996]
    with pytest.raises(ValueError, match="another data set than mnist"):
        load_dataset("mnist", {"folder": str(tmp_path / "user/bench-pacvb/fashion-mnist")})
    with pytest.raises(ValueError, match="does not end with the published test images"):
        load_dataset("mnist")


def test_every_seed_keeps_a_published_test_set_and_only_an_informed_prior_costs_rows():
    X = RNG.normal(size=(50, 2))
    data = bp.Dataset(X, X[:, 0] > 0, is_prepared=True, test_rows=10)

    def split(seed=0, tune=None, **case):
        case = {"problem": "classification", "data": "own", "prior_fraction": 0.5, **case}
        method = {"name": "vb-diagonal", "tune": tune}
        return split_cell(Cell(case=case, method=method, seed=seed, data_hash=""), data)

    plain, informed = split(), split(1, {"by": "bound", "informed": True})
    for each in (plain, informed):
        np.testing.assert_array_equal(each.test.examples()[0], X[40:])
    assert (plain.train.size, informed.train.size, informed.prior.size) == (40, 20, 20)
    both = np.concatenate([each.examples()[0][:, 0] for each in (informed.train, informed.prior)])
    assert sorted(both) == sorted(X[:40, 0])
    with pytest.raises(ValueError, match="published test set"):
        split(test_fraction=0.5)
