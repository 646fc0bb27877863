import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from liptell.core.errors import LiptellError
from liptell.core.settings import SplitSettings
from liptell.datasets.labels import labels, parse_segments
from liptell.datasets.manifest import DATASET, ORIGIN, read_manifest, with_speakers
from liptell.datasets.splits import assign_splits
from liptell.validation.expectations import require_passed
from liptell.validation.manifest import check_manifest

CLEAN = "path,label,speaker,split\nv/a.mp4,real,007,val\nv/b.mp4,fake,na,train\n"
SPLIT = SplitSettings(by="speaker", afresh=False, val=0.2, gate=0, test=0.2, seed=0)


def manifest(folder, text, encoding="utf-8"):
    (folder / "v").mkdir(exist_ok=True)
    for name in "abc":
        (folder / "v" / f"{name}.mp4").write_text("a" if name == "c" else name)
    (folder / "manifest.csv").write_bytes(text.encode(encoding))
    return read_manifest(folder / "manifest.csv")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("/", "\\"),
        "My videos, 2026\n\n" + CLEAN,
        'Path,LABEL,"Speaker",Split\n./v/a.mp4,REAL,007,Validation\n"v/b.mp4",Fake,NA,Train',
    ],
)
def test_a_manifest_as_people_save_it_reads_like_a_clean_one(tmp_path, text):
    clean, saved = (manifest(tmp_path, each).drop(columns=ORIGIN) for each in (CLEAN, text))
    pd.testing.assert_frame_equal(saved, clean)
    assert list(clean["speaker"]) == ["007", "na"]


def test_parquet_reads_like_csv(tmp_path):
    clean = manifest(tmp_path, CLEAN)
    table = pd.read_csv(tmp_path / "manifest.csv", dtype=str).assign(method=None)
    table.to_parquet(tmp_path / "m.parquet")
    read = read_manifest(tmp_path / "m.parquet")
    pd.testing.assert_frame_equal(
        read.drop(columns=ORIGIN), clean.drop(columns=ORIGIN), check_like=True
    )


@pytest.mark.parametrize(
    ("text", "encoding", "message"),
    [
        ("", "utf-8", "no header line"),
        ("file,class\na,b\n", "utf-8", "no header line"),
        ("path,label,Label\n", "utf-8", "`label` twice"),
        ("path,label\nv/a,b.mp4,real\n", "utf-8", "csv:2 has more fields"),
        ('path,label\n"v/a.mp4,real\n', "utf-8", "not valid CSV"),
        ("path,label\né.mp4,real\n", "cp1252", "not UTF-8"),
    ],
)
def test_a_manifest_that_cannot_be_read_says_why(tmp_path, text, encoding, message):
    with pytest.raises(LiptellError, match=message):
        manifest(tmp_path, text, encoding)


@pytest.mark.parametrize("text", ["[[1.2, 1.5], [3, 4]]", "1.2-1.5;3-4", "1.2 - 1.5, 3-4.0"])
def test_segments_in_either_spelling(text):
    assert parse_segments(text) == ((1.2, 1.5), (3, 4))


@pytest.mark.parametrize("text", ["1,2-1,5", "[1, 2]", "1:02-1:05", "-1-2", "all"])
def test_segments_that_could_be_misread_are_refused(text):
    assert parse_segments(text) is None


def test_segments_from_a_parquet_list(tmp_path):
    segments = [[[1.2, 1.5], [3.0, 4.0]], [], None]
    table = pd.DataFrame({"path": list("abc"), "label": "fake", "fake_segments": segments})
    table.to_parquet(tmp_path / "m.parquet")
    read = labels(read_manifest(tmp_path / "m.parquet"))
    assert [label.segments for label in read] == [((1.2, 1.5), (3, 4)), (), ()]


def test_copies_of_a_video_without_a_speaker_share_one(tmp_path):
    table = manifest(tmp_path, "path,label\nv/a.mp4,real\nv/b.mp4,real\nv/c.mp4,real\n")
    a, b, copy_of_a = with_speakers(table)["speaker"]
    assert a == copy_of_a != b


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("", "at least one video"),
        ("v/a.mp4,real\n\nv/gone.mp4,fake", r"every file exists.\n.*csv:4: .*gone.mp4"),
        ("v/a.mp4,real\n./v/a.mp4,fake", r"listed twice.\n.*csv:2.*\n.*csv:3"),
        ("v/a.mp4,real,,ann\nv/c.mp4,real,,bob", r"copies of one video.*\n.*csv:2.*\n.*csv:3"),
        ("v/a.mp4,fake,,,,2-1", r"fake_segments.*\n.*csv:2: '2-1'"),
        ("v/a.mp4,real,,,,1-2", r"only on fakes"),
        ("v/a.mp4,1", r"real or fake.\n.*csv:2: '1'"),
        ("v/a.mp4,", r"real or fake.\n.*csv:2: ''"),
        ("v/a.mp4,real,fake", r"no fake stream.\n.*csv:2"),
        ("v/a.mp4,fake,,x,holdout", r"csv:2: 'holdout'"),
        (
            "v/a.mp4,real,,Ann,train\nv/b.mp4,fake,,ann,test",
            r"two splits.*\n.*csv:2: 'ann'\n.*csv:3",
        ),
    ],
)
def test_validation_names_the_rule_and_the_rows(tmp_path, rows, message):
    table = manifest(tmp_path, "path,label,audio_label,speaker,split,fake_segments\n" + rows)
    with pytest.raises(LiptellError, match=message):
        require_passed(check_manifest(table, SPLIT))


@pytest.mark.parametrize("change", [{"by": "clip"}, {"afresh": True}])
def test_one_speaker_may_span_splits_only_when_asked(tmp_path, change):
    table = manifest(
        tmp_path, "path,label,speaker,split\nv/a.mp4,real,s,train\nv/b.mp4,real,s,test"
    )
    assert all(finding.passed for finding in check_manifest(table, SPLIT.model_copy(update=change)))


def rows(speakers, split="", dataset="set"):
    paths = [f"{i}.mp4" for i in range(len(speakers))]
    return pd.DataFrame({"path": paths, "speaker": speakers, "split": split, DATASET: dataset})


speaker_lists = st.lists(st.integers(0, 30).map(str), min_size=1, max_size=60)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(speaker_lists, speaker_lists)
def test_splits_keep_speakers_apart_and_stay_put_as_data_is_added(first, more):
    before, table = assign_splits(rows(first), SPLIT), rows(more + first)
    after = assign_splits(table, SPLIT)
    assert list(after[len(more) :]) == list(before)
    assert (after.groupby(table["speaker"]).nunique() == 1).all()


def test_splits_have_the_sizes_asked_for():
    shares = assign_splits(rows([str(i) for i in range(5000)]), SPLIT).value_counts(normalize=True)
    assert shares.to_dict() == pytest.approx({"train": 0.6, "val": 0.2, "test": 0.2}, abs=0.02)


def test_a_given_split_holds_for_the_speaker_unless_splitting_afresh():
    names = [str(i) for i in range(30)]
    given_splits = ["train", "val", "test"] * 10
    table = rows(names * 2, given_splits + [""] * 30)
    assert list(assign_splits(table, SPLIT)) == given_splits * 2
    afresh = assign_splits(table, SPLIT.model_copy(update={"afresh": True}))
    assert list(afresh) == list(assign_splits(rows(names * 2), SPLIT))


def test_a_set_without_validation_gives_some_of_its_training_speakers():
    splits = assign_splits(
        rows([str(i) for i in range(100)], ["test"] * 30 + ["train"] * 70), SPLIT
    )
    assert set(splits[:30]) == {"test"}
    assert set(splits[30:]) == {"train", "val"}
