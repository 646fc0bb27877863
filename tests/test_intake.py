"""What an unattended run takes in, and what it leaves alone. No video is decoded here."""

import os
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import pytest
from commands import call
from dvc.repo import Repo
from workspaces import GIT_USER, commit, edit

from liptell.cli.data import add
from liptell.cli.log import delete
from liptell.core import layout
from liptell.core.errors import LiptellError, TransientError
from liptell.core.settings import read_params
from liptell.monitoring.log import PredictionLog
from liptell.monitoring.records import Feedback, new_id
from liptell.stages import manifest
from liptell.workspace import intake
from liptell.workspace.create import create_workspace
from liptell.workspace.intake import take_in
from liptell.workspace.pipeline import open_repo
from liptell.workspace.remote import pull

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:dvc")

HEADER = "path,label,speaker\n"


@pytest.fixture
def root(tmp_path, monkeypatch):
    create_workspace(tmp_path / "w", "small")
    call("git", "commit", "--allow-empty", "-m", "Start", cwd=tmp_path / "w", **GIT_USER)
    (tmp_path / "inbox").mkdir()
    monkeypatch.setenv("LIPTELL_INBOX", str(tmp_path / "inbox"))
    monkeypatch.chdir(tmp_path / "w")
    return tmp_path / "w"


def batch(name, rows, header=HEADER):
    """Each file holds its own name."""
    folder = Path("..", "inbox", name)
    folder.mkdir(exist_ok=True)
    (folder / "manifest.csv").write_text(header + "\n".join(rows))
    for row in rows:
        (folder / row.split(",")[0]).write_text(row.split(",")[0])
    return folder


def labels():
    """As the pipeline sees them, by each video's content. DVC has all of it."""
    with open_repo(Path.cwd()) as repo:
        assert not any(stage.changed() for stage in repo.index.stages if stage.is_data_source)
    layout.ARTIFACTS.mkdir(exist_ok=True)
    manifest.run(read_params())
    table = pd.read_parquet(layout.MANIFEST)
    return dict(
        zip((Path(path).read_text() for path in table["path"]), table["label"], strict=True)
    )


def test_a_video_is_taken_once_and_a_correction_stands_until_its_source_changes(root):
    folder = batch("monday", ["a.mp4,real,ann", "b.mp4,fake,bob"])
    assert take_in(root).taken == {"inbox/monday": 2}
    first = Path("data/intake.dvc").read_text()
    assert take_in(root) == intake.Intake()
    assert labels() == {"a.mp4": "real", "b.mp4": "fake"}

    edit(layout.INTAKE_MANIFEST, {"fake,bob": "real,bob"})
    pull(root, unattended=False)
    batch("monday", ["a.mp4,fake,ann", "b.mp4,fake,bob", "c.mp4,fake,cy"])
    assert take_in(root).taken == {"inbox/monday": 2}
    (folder / "c.mp4").unlink()
    assert take_in(root) == intake.Intake()
    assert labels() == {"a.mp4": "fake", "b.mp4": "real", "c.mp4": "fake"}
    assert Path("data/intake.dvc").read_text() != first
    pull(root, unattended=True)  # its own changes are no one's unfinished work
    assert call("git", "diff", "--name-only").stdout == ""
    shutil.rmtree(layout.INTAKE)
    with pytest.raises(LiptellError, match="dvc pull"):
        take_in(root)


def test_a_bad_batch_is_left_out_and_holds_up_no_other(root):
    batch("good", ["a.mp4,real,ann"])
    batch("label", ["b.mp4,maybe,bob"])
    batch("nameless", ["c.mp4,real,"])
    batch("relabelled", ["a.mp4,fake,ann"])
    batch("split", ["d.mp4,real,di,test"], "path,label,speaker,split\n")
    batch("outside", ["../../e.mp4,real,ed"])
    (batch("uploading", ["f.mp4,real,flo"]) / "f.mp4").unlink()
    batch(".hidden", ["g.mp4,real,gus"])
    Path("../inbox/stray.mp4").touch()
    refused = take_in(root).refused
    for name, why in {
        "inbox/label": "inbox/label/manifest.csv:2: 'maybe'",
        "inbox/nameless": "names no speaker",
        "inbox/relabelled": "copies of one video agree",
        "inbox/split": "liptell data add",
        "inbox/outside": "outside its batch",
        "inbox/uploading": "not there yet",
        "inbox/stray.mp4": "not in a batch",
    }.items():
        assert why in refused.pop(name)
    assert not refused
    assert labels() == {"a.mp4": "real"}
    batch("uploading", ["f.mp4,real,flo"])
    assert take_in(root).taken == {"inbox/uploading": 1}

    shutil.rmtree("../inbox")
    with pytest.raises(TransientError, match="not a folder"):
        take_in(root)


def feedback(name, label, approved=True, kept=True, id_=None, named=True):
    """On a video that holds its speaker's name."""
    log, id_, video = PredictionLog(), id_ or new_id(), Path("..", name)
    video.write_text(name)
    if kept:
        log.add_video(id_, video)
    at, speaker = datetime.now(UTC), name if named else None
    log.add(Feedback(id=id_, at=at, label=label, approved=approved, speaker=speaker))
    return id_


def test_faulty_feedback_is_named_and_holds_up_no_other(root):
    batch("back\\slash", ["ann,real,ann"])
    contrary, nameless = feedback("ann", "fake"), feedback("bob", "real", named=False)
    disputed = [feedback("cy", label) for label in ("real", "fake")]
    feedback("di", "fake")
    result = take_in(root)
    assert result.taken["feedback"] == 1
    assert labels() == {"ann": "real", "di": "fake"}
    assert "names no speaker" in result.refused[f"feedback/{nameless}"]
    assert all(id_ in "".join(result.refused.values()) for id_ in (contrary, *disputed))
    for _ in ("fetched", "remembered"):
        again = take_in(root)
        assert (again.taken, list(again.refused)) == ({}, list(result.refused))
    feedback("cy", "real", id_=disputed[1])
    assert set(take_in(root).refused) == {f"feedback/{nameless}", f"feedback/{contrary}"}
    assert labels() == {"ann": "real", "cy": "real", "di": "fake"}


def test_feedback_is_taken_only_if_approved_and_kept(root):
    log = PredictionLog()
    id_ = feedback("ann", "real", approved=True)
    feedback("bob", "fake", approved=False)
    feedback("cy", "fake", approved=True, kept=False)
    assert take_in(root).taken == {"feedback": 1}
    feedback("ann", "fake", approved=False, id_=id_)
    assert not take_in(root).taken
    assert labels() == {"ann": "real"}
    feedback("ann", "fake", approved=True, id_=id_)
    take_in(root)
    assert labels() == {"ann": "fake"}

    expired = feedback("di", "real", approved=True)
    take_in(root)
    log.delete(id_)  # as the service does
    log.prune(days=-1)
    assert (take_in(root).removed, labels()) == (1, {"di": "real"})
    delete(expired)
    assert (take_in(root).removed, labels()) == (1, {})
    assert not any(layout.INTAKE_FEEDBACK.iterdir())
    assert take_in(root) == intake.Intake()


def test_a_refused_batch_is_fetched_again_only_if_it_or_its_rival_has_changed(root):
    batch("good", ["a.mp4,real,ann"])
    video = batch("relabelled", ["a.mp4,fake,ann"]) / "a.mp4"
    first = take_in(root).refused
    written = video.stat()
    video.write_text("other")  # which would pass, if it were looked at
    os.utime(video, ns=(written.st_atime_ns, written.st_mtime_ns))
    batch("unrelated", ["long.mp4,real,bob"])
    assert take_in(root).refused == first != {}
    video.write_text("a.mp4")
    assert take_in(root).refused == first
    edit(layout.INTAKE_MANIFEST, {"real,ann": "fake,ann"})
    assert take_in(root).taken == {"inbox/relabelled": 1}


@pytest.mark.parametrize("step", ["write_manifest", "write_json", "dvc_add"])
def test_an_interrupted_intake_is_finished_by_the_next_run(root, monkeypatch, step):
    batch("monday", ["a.mp4,real,ann"])
    take_in(root)
    batch("tuesday", ["b.mp4,fake,bob"])

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(intake, step, interrupt)
        with pytest.raises(KeyboardInterrupt):
            take_in(root)
    pull(root, unattended=True)
    take_in(root)
    assert labels() == {"a.mp4": "real", "b.mp4": "fake"}


def test_an_unattended_run_stops_at_unfinished_work_and_changes_none_of_it(root):
    add(str(batch("own", ["a.mp4,real,ann", "b.mp4,real,bob"])))
    Path("notes.txt").touch()
    with pytest.raises(LiptellError, match=r"data/own.csv.dvc, data/own.dvc, params.yaml, and"):
        pull(root, unattended=True)
    pull(root, unattended=False)
    pull(root, unattended=True)
    edit(layout.PARAMS, {"seed: 0": "seed: 1"})
    with pytest.raises(LiptellError, match=r"changed params.yaml"):
        pull(root, unattended=True)
    commit(root)
    pull(root, unattended=True)

    # git sees neither of these.
    edit(Path("data/own.csv"), {"real,bob": "fake,bob"})
    Path("data/own/a.mp4").unlink()
    with pytest.raises(LiptellError, match=r"changed data/own(.csv)?, data/own"):
        pull(root, unattended=True)
    assert "fake,bob" in Path("data/own.csv").read_text()
    assert not Path("data/own/a.mp4").exists()


def test_data_follows_the_commit_if_no_one_has_touched_it(root):
    add(str(batch("own", ["a.mp4,real,ann"])))
    commit(root)
    edit(Path("data/own.csv"), {"real": "fake"})
    pull(root, unattended=False)
    commit(root)
    assert labels() == {"a.mp4": "fake"}
    call("git", "checkout", "HEAD~")
    shutil.rmtree("data/own")
    pull(root, unattended=True)
    assert labels() == {"a.mp4": "real"}


def test_a_damaged_object_in_the_remote_is_never_checked_out(root, tmp_path):
    add(str(batch("own", ["a.mp4,real,ann"])))
    with Repo(config={"remote": {"store": {"url": str(tmp_path / "store")}}}) as repo:
        repo.push(["data/own.dvc", "data/own.csv.dvc"], remote="store")
    with open(".dvc/config", "a") as settings:
        settings.write(f"    remote = store\n['remote \"store\"']\n    url = {tmp_path}/store\n")
    commit(root)
    (video,) = (file for file in tmp_path.glob("store/*/*/*/*") if file.read_text() == "a.mp4")
    video.chmod(0o644)
    video.write_text("a.m")
    for folder in ("data/own", ".dvc/cache"):
        shutil.rmtree(folder)
    Path("data/own.csv").unlink()
    pull(root, unattended=True)
    assert not Path("data/own/a.mp4").exists()
    video.write_text("a.mp4")
    pull(root, unattended=True)
    assert labels() == {"a.mp4": "real"}


@pytest.mark.pipeline
def test_an_inbox_in_s3_with_more_than_a_page_of_objects(root, s3, monkeypatch):
    monkeypatch.setenv("LIPTELL_INBOX", "s3://videos/inbox")
    assert take_in(root) == intake.Intake()
    s3.pipe({f"videos/inbox/a/{number}.txt": b"" for number in range(1010)})
    for name, rows in {"a": "x.mp4,real,ann\ny.mp4,fake,bob", "b": "x.mp4,maybe,cy"}.items():
        s3.pipe(f"videos/inbox/{name}/manifest.csv", (HEADER + rows).encode())
        s3.pipe({f"videos/inbox/{name}/{x}.mp4": f"{name}{x}".encode() for x in "xy"})
    result = take_in(root)
    assert "s3://videos/inbox/b/manifest.csv:2" in result.refused["inbox/b"]
    assert labels() == {"ax": "real", "ay": "fake"}
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-secret")
    with pytest.raises(TransientError, match="s3://videos/inbox") as caught:
        take_in(root)
    assert "not-the-secret" not in str(caught.value)


def test_an_intake_that_failed_while_fetching_excuses_no_later_edit(root, monkeypatch):
    batch("monday", ["a.mp4,real,ann"])
    take_in(root)
    pull(root, unattended=True)
    batch("tuesday", ["b.mp4,fake,bob"])
    with monkeypatch.context() as patch:
        patch.setattr(intake, "_validate", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            take_in(root)
    edit(layout.INTAKE_MANIFEST, {"ann": "anne"})
    with pytest.raises(LiptellError, match=r"changed data/intake\.csv"):
        pull(root, unattended=True)
