"""Nothing of the user's is overwritten, and a file that is written keeps all but its content."""

import io
import json
import os
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from made_up import record, store
from test_own_data import call

import bench_pacvb as bp
from bench_pacvb._support.atomic import write_atomically
from bench_pacvb._support.compilation_cache import trim
from bench_pacvb.data.reading.predictions import is_predictions
from bench_pacvb.report import folder as report_folder
from bench_pacvb.report.folder import ReportFolder
from bench_pacvb.runner import references as rebuild
from bench_pacvb.runner.store import Store

RELEASED = Path(__file__).parent / "formats/1"
FIT = "fit", "train.csv", "--lam", 50, "--save"
PREDICT = "predict", "model.npz", "new.csv", "--out"
REPORT = "report", "--suite", "study.toml", "--jobs", 0, "--out", "."
posix = pytest.mark.skipif(os.name != "posix", reason="needs modes, links and pipes")


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copyfile(RELEASED / "files/classes.csv.npz", "model.npz")
    shutil.copyfile(RELEASED / "files/new.csv", "new.csv")
    Path("train.csv").write_text("x,y\n" + "".join(f"{x % 9 - 4.5},{x % 2}\n" for x in range(60)))
    write_suite("train.csv")


@pytest.fixture
def no_work(monkeypatch):
    predicting = "saving.saved_posterior.SavedPosterior.predict_file"
    for name in (
        "interfaces.files.fit_file.fit_file",
        predicting,
        "runner.references.bundled_problems",
    ):
        monkeypatch.setattr(f"bench_pacvb.{name}", lambda *_: pytest.fail("the work began"))


@pytest.fixture
def posterior():
    return bp.fit(bp.problem("aggregation", np.eye(3), None), "exact")


def write_suite(data):
    Path("study.toml").write_text(
        'backends = ["gibbs"]\nbaselines = ["constant"]\nfigures = []\n'
        f'cases = [{{ problem = "classification", data = "{data}" }}]'
    )


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def refused(*arguments):
    before = everything()
    message = call(*arguments, status=2)
    assert everything() == before
    return message


@pytest.mark.parametrize("command", [FIT, PREDICT, ("references", "--out")], ids=lambda c: c[0])
def test_another_file_is_refused_before_the_work(command, no_work):
    np.savez("arrays.npz", description=np.arange(3))
    Path("list.json").write_text('[{"hash": 1}]')
    for name in ("arrays.npz", "list.json", "study.toml"):
        assert "pass --force" in refused(*command, name)
    Path("list.json").chmod(0o444)
    assert "list.json is read-only" in refused(*command, "list.json", "--force")
    for name in (".", "absent/file"):
        assert "a file in a folder that exists" in refused(*command, name, "--force")


@posix
def test_no_name_of_an_input_is_written_even_by_force(no_work):
    Path("soft").symlink_to("train.csv")
    Path("hard").hardlink_to("train.csv")
    for arguments in [
        (*FIT, "soft"),
        (*FIT, "hard"),
        (*FIT, "new.csv", "--test", "new.csv"),
        (*PREDICT, "new.csv"),
        (*PREDICT, Path("model.npz").resolve()),
    ]:
        assert "would replace an input" in refused(*arguments, "--force")


def test_our_own_outputs_are_replaced_and_any_other_by_force():
    assert "pass --force" in refused(*PREDICT, "train.csv")
    call(*PREDICT, "study.toml", "--force")
    call(*PREDICT, "study.toml")
    assert Path("study.toml").read_text() == call(*PREDICT[:-1])
    call(*FIT, "model.npz")
    call(*FIT, "new.csv", "--force")
    assert bp.load("model.npz").mean.tolist() == bp.load("new.csv").mean.tolist()


@pytest.mark.parametrize(
    "text",
    [
        "line,score\n1,3\n2,5\n",
        "line,score\n2,0.5\n1,0.25\n",
        "line,score\nJubilee,0.5\n",
        "line,score\n1,0.5,checked\n",
        "line,score,note\n1,0.5,checked\n",
        "line,score\r\n1,0.5\r\n",
    ],
)
def test_a_table_that_only_resembles_predictions_is_the_users(text):
    Path("table.csv").write_bytes(text.encode())
    assert not is_predictions(None, Path("table.csv"))


def test_save_replaces_only_a_posterior_or_an_empty_file(posterior):
    with pytest.raises(FileExistsError, match="force=True"):
        bp.save(posterior, "train.csv")
    Path("empty").touch()
    for name, force in ("model.npz", False), ("empty", False), ("train.csv", True):
        bp.save(posterior, name, force=force)
        assert bp.load(name).mean.tolist() == posterior.mean.tolist()
    Path("model.npz").chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        bp.save(posterior, "model.npz")


@posix
def test_a_write_keeps_the_mode_and_owner_and_follows_links():
    file, link, new = Path("train.csv"), Path("link"), Path("n" * 255)
    file.chmod(0o604)
    if os.geteuid() == 0:
        os.chown(file, 12, 34)
    before = file.stat()
    link.symlink_to(file)
    Path("dangling").symlink_to(new)
    umask = os.umask(0o027)
    try:
        write_atomically(link, b"one")
        write_atomically(Path("dangling"), b"two")
    finally:
        os.umask(umask)
    after = file.stat()
    assert (link.is_symlink(), file.read_bytes(), new.read_bytes()) == (True, b"one", b"two")
    assert (after.st_uid, after.st_gid) == (before.st_uid, before.st_gid)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (file, new)] == [0o604, 0o640]


@posix
def test_a_posterior_passes_through_a_pipe(posterior):
    os.mkfifo("pipe")
    with ThreadPoolExecutor() as pool:
        saving = pool.submit(bp.save, posterior, "pipe")
        assert bp.load("pipe").mean.tolist() == posterior.mean.tolist()
        saving.result()
    assert Path("pipe").is_fifo()


@posix
def test_standard_output_is_added_to_and_holds_nothing_else(capfdbinary):
    os.write(1, b"earlier\n")
    call(*PREDICT, "/dev/stdout")
    assert capfdbinary.readouterr().out.decode() == "earlier\n" + call(*PREDICT[:-1])
    assert call(*FIT, "/dev/stdout") == ""
    assert "description" in np.load(io.BytesIO(capfdbinary.readouterr().out))


@posix
def test_references_are_resumed_from_their_file_and_piped_once(monkeypatch, capfd):
    problems = [(lam, bp.problem("aggregation", np.eye(3), None, lam=lam)) for lam in (1, 2)]
    monkeypatch.setattr(rebuild, "bundled_problems", lambda: problems)
    monkeypatch.setattr(rebuild, "reference_key", lambda problem: str(problem.lam))
    entry = {"log_z": -1, "log_z_error": 0, "predictive": []}
    monkeypatch.setattr(rebuild, "long_runs", lambda *_: entry)
    call("references", "--out", "/dev/stdout")
    piped = json.loads(capfd.readouterr().out)
    call("references", "--out", "new.csv", "--force")
    entry["log_z"] = -2
    call("references", "--out", "new.csv", "--missing")
    assert json.loads(Path("new.csv").read_text()) == piped
    assert [each["name"] for each in piped] == [1, 2]


@pytest.mark.parametrize(
    "name",
    ["index.html", "results.csv", ".drawn", "tables/study-cases.tex", "figures/study-risk.png"],
)
def test_a_report_stops_before_its_cells_at_a_file_of_the_users(name):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("mine")
    assert f"{Path(name)} is in the way" in refused(*REPORT)


@pytest.mark.parametrize("name", ["tables", "suites"])
def test_a_report_stops_at_a_file_where_it_needs_a_folder(name):
    Path(name).write_text("mine")
    assert "not a folder" in refused(*REPORT, "--force")


def test_a_report_never_replaces_its_data():
    Path("train.csv").rename("results.csv")
    write_suite("results.csv")
    assert "results.csv would replace an input" in refused(*REPORT, "--force")


def test_a_report_replaces_its_own_files_until_the_user_changes_them():
    Path("index.html").write_text("mine")
    call(*REPORT, "--force")
    call(*REPORT)
    drawn = everything()
    for path in map(Path, ("index.html", "results.csv", "tables/study-cases.tex")):
        path.write_bytes(drawn[path] + b"my note")
        assert "pass --force" in refused(*REPORT)
        assert "pass --force" in refused("report", "--no-run", "--out", ".")
        path.write_bytes(drawn[path].replace(b"\n", b"\r\n"))
    call(*REPORT)
    assert everything() == drawn
    Path("results.csv").chmod(0o444)
    assert "read-only" in refused(*REPORT, "--force")


def test_a_released_report_does_not_claim_a_page_that_the_user_put_there():
    shutil.copytree(RELEASED / "report", "old")
    Path("old/index.html").write_text("<!doctype html><p>Our results, made with bench-pacvb 0.1.0")
    assert "index.html is in the way" in refused("report", "--no-run", "--out", "old")


def test_only_leftovers_that_are_as_they_were_drawn_are_removed():
    paths = [Path(f"tables/s-{name}.csv") for name in ("plain", "edited", "locked", "read")]
    ReportFolder(Path()).replace({path.as_posix(): b"drawn" for path in paths})
    paths[1].write_text("edited")
    paths[2].chmod(0o444)
    ReportFolder(Path(), force=True, inputs=[paths[3]]).replace({})
    assert [path.exists() for path in paths] == [False, True, True, True]
    with pytest.raises(FileExistsError):
        ReportFolder(Path()).replace({"index.html": b"new", "tables/s-edited.csv": b"new"})
    assert not Path("index.html").exists()


def test_an_interrupted_report_is_still_ours(monkeypatch):
    folder, names = ReportFolder(Path()), ("results.csv", "index.html")
    folder.replace(dict.fromkeys(names, b"first"))

    def interrupted(path, content):
        if path.name == "index.html":
            raise KeyboardInterrupt
        write_atomically(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(report_folder, "write_atomically", interrupted)
        with pytest.raises(KeyboardInterrupt):
            folder.replace(dict.fromkeys(names, b"second"))
    assert [Path(name).read_bytes() for name in names] == [b"second", b"first"]
    folder.replace(dict.fromkeys(names, b"third"))
    assert Path("index.html").read_bytes() == b"third"


def test_packing_leaves_the_files_that_the_user_named():
    records = Store(store(Path(), [record("smc")]))
    (loose,) = records.directory.iterdir()
    shutil.copyfile(loose, records.directory / "for-the-paper.json")
    records.pack()
    assert [path.name for path in records.directory.glob("*.json")] == ["for-the-paper.json"]


def test_trimming_the_cache_leaves_the_users_files():
    Path("add-in.xla").write_text("mine")
    Path("program-cache").write_text("compiled")
    before = everything().keys()
    trim(Path(), most_bytes=0)
    assert before - everything().keys() == {Path("program-cache")}
