import json
import os
import resource
import shutil

import pandas as pd
import pytest
from commands import call
from dvc.repo import Repo

from liptell.cli.data import add, show, speakers
from liptell.cli.pipeline import run
from liptell.core import layout
from liptell.core.errors import LiptellError
from liptell.core.settings import read_params
from liptell.stages import manifest
from liptell.workspace.create import create_workspace
from liptell.workspace.speakers import require_speakers

SIZE = 100_000

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:dvc")


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    create_workspace(tmp_path / "w", "small")
    monkeypatch.chdir(tmp_path / "w")
    return tmp_path / "w"


@pytest.fixture
def videos(tmp_path):
    for name in ("real/a.mp4", "fake/b\\c.mp4"):
        (tmp_path / "set" / name).parent.mkdir(parents=True)
        (tmp_path / "set" / name).write_bytes(name[0].encode() * SIZE)
    return tmp_path / "set"


def stored(workspace):
    """The first byte of each separate copy of a video, in the workspace and its cache."""
    files = (file for file in workspace.rglob("*") if file.stat().st_size >= SIZE)
    return sorted({file.stat().st_ino: file.read_bytes()[:1] for file in files}.values())


def joined():
    layout.ARTIFACTS.mkdir(exist_ok=True)
    manifest.run(read_params())
    table = pd.read_parquet(layout.MANIFEST)
    assert all(map(os.path.isfile, table["path"]))
    return table


def test_a_video_is_stored_once_and_its_original_is_left_alone(workspace, videos):
    original, config = videos / "real/a.mp4", (workspace / ".dvc/config").read_text()
    mode = original.stat().st_mode
    done = call("liptell", "data", "add", videos, "--use", "test", cwd=workspace)
    assert "gate.need_speakers" in done.stderr
    assert (original.stat().st_mode, original.stat().st_nlink) == (mode, 1)
    assert (workspace / ".dvc/config").read_text() == config
    original.write_bytes(b"x" * SIZE)
    assert stored(workspace) == [b"f", b"r"]

    listed = read_params().datasets["set"].manifest
    assert (listed.stat().st_mode, listed.stat().st_nlink) == (mode, 1)
    listed.write_text(listed.read_text().replace(",real,", ",real,ann"))
    with Repo() as repo:
        assert {"data/set.dvc", "data/set.csv.dvc"} <= {s.addressing for s in repo.index.stages}
        repo.reproduce(["data/set.dvc", "data/set.csv.dvc"])
    assert stored(workspace) == [b"f", b"r"]
    assert joined()[["label", "speaker", "_use"]].iloc[1].tolist() == ["real", "ann", "test"]


def test_a_run_stops_at_once_until_the_speakers_are_named(workspace, tmp_path, capsys):
    for name in ("real/Ann/x_1.mp4", "fake/ann/2.mp4", "fake/bob/y_3.mp4"):
        (tmp_path / "set" / name).parent.mkdir(parents=True)
        (tmp_path / "set" / name).write_text(name)
    add(str(tmp_path / "set"))
    with pytest.raises(LiptellError, match="data speakers set --from folder"):
        run()
    with pytest.raises(LiptellError, match=r"data/set/fake/ann/2\.mp4 does not have a name"):
        speakers("set", "prefix")
    speakers("set", "folder")
    assert "2 speakers, such as ann, bob. 1 have both" in capsys.readouterr().out
    require_speakers(workspace, read_params())
    assert list(joined()["speaker"]) == ["ann", "bob", "ann"]


def test_voxceleb2_is_kept_for_pretraining(workspace, tmp_path):
    (folder := tmp_path / "vox/dev/mp4/id00012/abcdefghijk").mkdir(parents=True)
    (folder / "00001.mp4").write_text("1")
    add(str(tmp_path / "vox"))
    assert read_params().datasets["vox"].use == "pretrain"


def test_videos_that_are_already_in_the_workspace_stay_the_users_own(workspace, videos):
    (videos / "fake/b\\c.mp4").rename(videos / "fake/b.mp4")
    original = videos.rename(workspace / "data/set") / "real/a.mp4"
    mode = original.stat().st_mode
    add("data/set")
    assert (original.stat().st_mode, original.stat().st_nlink) == (mode, 1)
    assert len(joined()) == 2


def test_videos_behind_a_link_that_dvc_does_not_follow_are_not_trained_on(workspace, videos):
    (videos / "fake/b\\c.mp4").rename(videos / "fake/b.mp4")
    (workspace / "data/set").mkdir()
    (videos / "real").rename(workspace / "data/set/real")
    (workspace / "data/set/fake").symlink_to(videos / "fake")
    add("data/set")
    assert "nfiles: 1\n" in (workspace / "data/set.dvc").read_text()
    with pytest.raises(LiptellError, match="data/set/fake, in the data set 'set', is a link"):
        joined()


def test_an_add_that_runs_out_of_room_can_be_repeated(workspace, videos, tmp_path):
    (videos / "real/z.mp4").write_bytes(b"z" * 100 * SIZE)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50 * SIZE, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            add(str(videos))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not read_params().datasets
    with pytest.raises(LiptellError, match="already a data set"):
        add(str(shutil.copytree(videos, tmp_path / "another/set")))

    (videos / "real/a.mp4").write_bytes(b"n" * SIZE)
    add(str(videos))
    assert stored(workspace) == [b"f", b"n", b"z"]
    assert len(joined()) == 3


def test_a_manifest_cannot_write_outside_its_sets_folder(workspace, videos, tmp_path):
    (tmp_path / "params.yaml").write_text("p")
    (tmp_path / "set/real/m.csv").write_text("path,label\n..\\..\\params.yaml,0\nx/../a.mp4,1")
    add(str(videos / "real/m.csv"), name="mine", fake_is=0)
    table = joined()
    assert list(table["label"]) == ["fake", "real"]
    assert table["path"].str.startswith("data/mine/").all()
    with pytest.raises(LiptellError, match="--name"):
        add(str(videos), name="../up")


def test_labels_without_their_videos_are_not_added(workspace, videos):
    (videos / "manifest.csv").write_text("path,label\ngone.mp4,real")
    with pytest.raises(LiptellError, match="None of the videos"):
        add(str(videos))


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "---\n" + text.replace("\n", "  \n").rstrip(),
    ],
)
def test_params_as_people_save_it_gains_the_set_and_nothing_else(workspace, videos, save):
    before = read_params()
    layout.PARAMS.write_bytes(save(layout.PARAMS.read_text()).encode())
    add(str(videos))
    after = read_params()
    assert list(after.datasets) == ["set"]
    assert after.model_copy(update={"datasets": {}}) == before


@pytest.mark.pipeline
def test_a_set_in_s3(workspace, videos, s3, capsys, monkeypatch):
    s3.pipe({"videos/set/real/a.mp4": b"r" * SIZE, "videos/set/fake/b.mp4": b"f" * SIZE})
    show("s3://videos/set/", as_json=True)
    assert list(json.loads(capsys.readouterr().out).values()) == ["folders", 2, 1, 1, 0, 0]
    add("s3://videos/set")
    s3.pipe("videos/set/labels.txt", b"path,label\nreal/a.mp4,real")
    add("s3://videos/set/labels.txt", name="listed")
    assert list(joined()["_dataset"]) == ["set", "set", "listed"]
    assert stored(workspace) == [b"f", b"r"]

    s3.pipe("videos/local/manifest.csv", f"path,label\n{videos}/real/a.mp4,real".encode())
    with pytest.raises(LiptellError, match="not in S3"):
        add("s3://videos/local")
    with pytest.raises(LiptellError, match="s3://videos/nothing does not exist"):
        add("s3://videos/nothing")
    with pytest.raises(LiptellError, match=r"s3://no-bucket/set: .*bucket does not exist"):
        add("s3://no-bucket/set")

    odd = ["real/a b+c%20é.mp4", "real/[1]*?#.mp4", "fake/d.mp4"]
    for key in ("real", "fake/", *odd):  # the first two are how some tools mark a folder
        s3.call_s3("put_object", Bucket="videos", Key=f"odd/{key}", Body=key.encode())
    add("s3://videos/odd")
    assert [(workspace / "data/odd" / key).read_text() for key in odd] == odd
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(LiptellError, match="Cannot copy from s3://videos/set"):
        show("s3://videos/set")
