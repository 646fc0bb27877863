import gzip
import json

import pytest

from liptell.core.errors import LiptellError
from liptell.datasets.layouts import read_dataset
from liptell.datasets.summary import counts, notes

FAKEAVCELEB = """\
source,target1,target2,method,category,type,race,gender,filename,path
id00001,-,-,real,A,RealVideo-RealAudio,Asian (East),men,1.mp4,x
id00001,fake.mp4,-,rtvc,B,RealVideo-FakeAudio,Asian (East),men,1_fake.mp4,x
id00001,2.mp4,-,faceswap,C,FakeVideo-RealAudio,Asian (East),men,1_2.mp4,x
id00001,id00002,-,faceswap-wav2lip,D,FakeVideo-FakeAudio,Asian (East),men,1_id00002_w.mp4,x
id00001,id00002,-,wav2lip,D,FakeVideo-FakeAudio,Asian (East),men,1_id00002_w.mp4,x
id00001,3,-,fsgan-wav2lip,D,FakeVideo-FakeAudio,Asian (East),men,id00003_id00001_id00004.mp4,x
"""


def write(folder, *videos, **texts):
    for name, text in (dict.fromkeys(videos, "") | texts).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text if isinstance(text, str) else json.dumps(text))
    return folder


def read(path, layout, *columns, **options):
    """The rows, each as its `columns` with a bar between them. Every file must have been found."""
    found = read_dataset(path, **options)
    assert (found.layout, counts(found)["missing_files"]) == (layout, 0)
    return ["|".join(row) for row in found.table[list(columns)].to_numpy()]


@pytest.mark.parametrize("header", ["filename,path", "path,"])
@pytest.mark.parametrize("listed", ["Asian (East)", "Asian_East"])
@pytest.mark.parametrize("on_disk", ["Asian (East)", "Asian_East"])
def test_fakeavceleb(tmp_path, header, listed, on_disk):
    rows = [line.split(",") for line in FAKEAVCELEB.splitlines()[1:]]
    text = FAKEAVCELEB.replace("filename,path", header).replace("Asian (East)", listed)
    write(tmp_path, *(f"{row[5]}/{on_disk}/men/id00001/{row[8]}" for row in rows))
    write(tmp_path, **{"meta_data.csv": text})
    columns = "label", "video_label", "audio_label", "method", "category", "donor"
    assert read(tmp_path, "fakeavceleb", *columns) == [
        "real|real|real|||",
        "fake|real|fake|rtvc|RVFA|",
        "fake|fake|real|faceswap||",
        "fake|fake|fake|wav2lip|FVFA-Wav2Lip|id00002",
        "fake|fake|fake|fsgan-wav2lip|FVFA-FSGAN|id00003;id00004",
    ]
    slices = read(tmp_path / "meta_data.csv", "fakeavceleb", "speaker", "race", "gender", "source")
    assert set(slices) == {"id00001|Asian (East)|men|fakeavceleb"}


@pytest.mark.parametrize("header", ["filename,path", "path,"])
def test_the_real_fakeavceleb_labels(tmp_path, shared, header):
    text = gzip.decompress((shared / "labels/fakeavceleb/meta_data.csv.gz").read_bytes()).decode()
    found = read_dataset(
        write(tmp_path, **{"meta_data.csv": text.replace("filename,path", header)})
    )
    assert list(counts(found).values()) == ["fakeavceleb", 21544, 500, 21044, 500, 21544]
    assert found.table["path"].is_unique
    assert (found.table["category"] == "").sum() == 500 + 4694


@pytest.mark.parametrize(
    ("name", "layout", "videos"),
    [("lavdf", "lavdf", 15), ("dfdc", "dfdc", 5), ("avdeepfake1m", "manifest", 300)],
)
def test_the_other_real_label_files(shared, name, layout, videos):
    shown = counts(read_dataset(shared / "labels" / name, fake_is=1))
    assert shown["layout"] == layout
    assert shown["videos"] == shown["real"] + shown["fake"] == shown["missing_files"] == videos


def test_lavdf(tmp_path):
    real = {"file": "dev/01.mp4", "original": None, "split": "dev", "fake_periods": []}
    real |= {"modify_video": False, "modify_audio": False}
    fake = real | {"file": "dev/02.mp4", "original": "dev/01.mp4", "modify_audio": True}
    records = [real, fake | {"fake_periods": [[1, 1.5]]}]
    write(tmp_path, "dev/01.mp4", "dev/02.mp4", **{"metadata.json": records})
    columns = "label", "video_label", "audio_label", "speaker", "split", "fake_segments"
    assert read(tmp_path, "lavdf", *columns) == [
        "real|real|real|lavdf:01|gate|",
        "fake|real|fake|lavdf:01|gate|[[1, 1.5]]",
    ]


def test_avdeepfake1m(tmp_path):
    real = {"file": "id00001/v/1/real.mp4", "split": "train", "audio_model": None}
    real |= {"fake_segments": [], "audio_fake_segments": [], "visual_fake_segments": []}
    fake = real | {"split": "val", "fake_segments": [[1, 2]], "visual_fake_segments": [[1, 2]]}
    write(tmp_path, *(f"{split}/{real['file']}" for split in ("train", "val")))
    write(tmp_path, **{"train_metadata.json": [real], "val_metadata.json": [fake]})
    columns = "label", "video_label", "audio_label", "speaker", "published_split", "fake_segments"
    assert read(tmp_path, "avdeepfake1m", *columns) == [
        "real|real|real|id00001|train|",
        "fake|fake|real|id00001|val|[[1, 2]]",
    ]


def test_dfdc_keeps_a_fake_with_its_original_in_another_folder(tmp_path):
    labels = {
        "0/metadata.json": {"a.mp4": {"label": "REAL", "split": "train"}},
        "1/metadata.json": {"b.mp4": {"label": "FAKE", "split": "train", "original": "a.mp4"}},
    }
    write(tmp_path, "0/a.mp4", "1/b.mp4", **labels)
    assert read(tmp_path, "dfdc", "label", "video_label", "speaker") == [
        "real||video:dfdc:a",
        "fake||video:dfdc:a",
    ]
    assert "2 videos name no speaker" in next(notes(read_dataset(tmp_path)))


@pytest.mark.parametrize(
    ("layout", "videos"),
    [
        (
            "kodf",
            {
                "dfl/0101/s1/s1_s2_1_0001.mp4": "fake|kodf:s1|kodf:s2|dfl|",
                "original_videos/s2/s2_001.mp4": "real|kodf:s2|||",
            },
        ),
        (
            "lrs3",
            {
                "test/abcdefghij-/00001.mp4": "real|lrs3:abcdefghij-|||test",
                "trainval/Abcdefghij_/50001.mp4": "real|lrs3:abcdefghij_|||train",
            },
        ),
        ("voxceleb2", {"dev/mp4/id00012/abcdefghijk/00001.mp4": "real|id00012|||"}),
        ("folders", {"Fake/x/a.MOV": "fake||||", "real/a.mp4": "real||||"}),
        ("folders", {"test/fake/00001.mp4": "fake||||test", "valid/real/a.mp4": "real||||val"}),
    ],
)
@pytest.mark.parametrize("real", [False, True])
def test_layouts_whose_folders_are_the_labels(tmp_path, layout, videos, real):
    write(tmp_path, *videos, "._a.mp4", ".trash/b.mp4", "notes.txt", **{"metadata.json": {}})
    columns = "label", "speaker", "donor", "method", "split"
    assert read(tmp_path, layout, *columns, real=real) == list(videos.values())


def test_a_linked_folder_is_read(tmp_path):
    write(tmp_path, "set/real/a.mp4", "disk/b.mp4")
    (tmp_path / "set/fake").symlink_to(tmp_path / "disk")
    assert read(tmp_path / "set", "folders", "label") == ["fake", "real"]


def test_videos_are_real_only_when_declared(tmp_path):
    write(tmp_path, "a.mp4", "more/b.mkv", "words.csv")
    for path, videos in ((tmp_path, 2), (tmp_path / "a.mp4", 1)):
        assert read(path, "real", "label", real=True) == ["real"] * videos
        with pytest.raises(LiptellError, match="pass --real"):
            read_dataset(path)
    write(tmp_path, **{"labels.csv": "path,label\na.mp4,fake"})
    assert read(tmp_path, "manifest", "label", real=True) == ["fake"]


@pytest.mark.parametrize(
    ("row", "message"), [("é.mp4,fake", "not UTF-8"), ("a,b.mp4,fake", "more fields")]
)
def test_labels_with_a_fault_are_not_passed_over(tmp_path, row, message):
    write(tmp_path, "a.mp4")
    (tmp_path / "notes.csv").write_text("café", "cp1252")
    (tmp_path / "Labels.CSV").write_text(f"path,label\na.mp4,fake\n{row}", "cp1252")
    with pytest.raises(LiptellError, match=f"Labels.CSV.*{message}"):
        read_dataset(tmp_path, real=True)


@pytest.mark.parametrize(("zero", "one"), [("0", "1"), ("0.0", "1.0"), ("FALSE", "TRUE")])
def test_zero_and_one_mean_what_the_user_says(tmp_path, zero, one):
    text = f"path,label,audio_label\na.mp4,{zero},{zero}\nb.mp4,{one},"
    write(tmp_path, "a.mp4", "b.mp4", **{"labels.csv": text})
    assert read(tmp_path, "manifest", "label", "audio_label", fake_is=1) == ["real|real", "fake|"]
    assert read(tmp_path, "manifest", "label", "audio_label", fake_is=0) == ["fake|fake", "real|"]
    assert next(notes(read_dataset(tmp_path, fake_is=0))) == "Read 0 as fake and 1 as real."
    with pytest.raises(LiptellError, match=r"csv:2 .* --fake-is 1 or --fake-is 0"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"notes.txt": ""}, "no videos"),
        ({"a.csv": "path,label", "b.csv": "path,label"}, "Give the one to read"),
        ({"real/a.mp4": "", "unsure/b.mp4": ""}, "b.mp4 is in neither"),
        ({"caf\udce9.mp4": ""}, "not UTF-8"),
        ({"metadata.json": '[{"fake_periods": ['}, "metadata.json is not its data set's"),
        ({"metadata.json": [{"fake_periods": []}]}, "a record with no 'modify_video'"),
        ({"meta_data.csv": FAKEAVCELEB.splitlines()[0]}, "lists no videos"),
        ({"meta_data.csv.gz": FAKEAVCELEB}, "cannot be unpacked"),
    ],
)
def test_a_set_that_cannot_be_read_says_why(tmp_path, files, message):
    with pytest.raises(LiptellError, match=message):
        read_dataset(write(tmp_path, **files))
