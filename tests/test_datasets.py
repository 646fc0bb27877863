import csv
import io

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from liptell.core.errors import LiptellError
from liptell.core.settings import SplitSettings
from liptell.datasets.labels import labels, parse_segments
from liptell.datasets.manifest import LABELS, ORIGIN, USE, read_manifest, with_speakers
from liptell.validation.expectations import ROWS_KEPT, require_passed
from liptell.validation.manifest import check_manifest

CLEAN = "path,label,speaker,split\nv/a.mp4,real,007,val\nv/b.mp4,fake,na,train\n"
SPLIT = SplitSettings(by="speaker", afresh=False, val=0.2, gate=0, test=0.2, seed=0)


def manifest(folder, text, encoding="utf-8"):
    (folder / "v").mkdir(exist_ok=True)
    for name in "abc":
        (folder / "v" / f"{name}.mp4").write_text("a" if name == "c" else name)
    (folder / "manifest.csv").write_bytes(text.encode(encoding))
    return read_manifest(folder / "manifest.csv").assign(**{USE: "all"})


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


cells = st.text("ab0 ,;|\t\"'é\n", max_size=6).map(str.strip)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    rows=st.lists(st.tuples(st.sampled_from(LABELS), cells), min_size=1, max_size=5),
    separator=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    start=st.sampled_from(["", "\ufeff", "sep=;\n", "Paths, and labels\n\n"]),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    gap=st.sampled_from([[], [[]], [["", "", "", ""]]]),
)
def test_any_mix_of_ways_to_save_gives_back_the_cells(
    tmp_path_factory, rows, separator, ending, quoting, start, case, gap
):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting)
    writer.writerow(map(case, ["note", "path", "label", "audio label"]))
    for i, (label, note) in enumerate(rows):
        writer.writerows([*gap, [note, f"v\\{i}.mp4", case(label), case(label)]])
    folder = tmp_path_factory.mktemp("saved")
    table = manifest(folder, start + text.getvalue())
    assert table[["path", "label", "audio_label", "note"]].to_numpy().tolist() == [
        [f"{folder}/v/{i}.mp4", label, label, note] for i, (label, note) in enumerate(rows)
    ]


def test_parquet_reads_like_csv(tmp_path):
    clean = manifest(tmp_path, CLEAN)
    table = pd.read_csv(tmp_path / "manifest.csv", dtype=str).assign(method=None)
    table.to_parquet(tmp_path / "m.parquet")
    read = read_manifest(tmp_path / "m.parquet").assign(**{USE: "all"})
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


def test_a_speaker_has_one_spelling_and_a_placeholder_names_nobody(tmp_path):
    names = ["Jos\u00e9", "Jose\u0301", "#N/A", "Unknown"]
    table = manifest(tmp_path, "path,label,speaker" + "".join(f"\na,real,{x}" for x in names))
    assert list(table["speaker"]) == ["jos\u00e9", "jos\u00e9", "", ""]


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
        ("v/a.mp4,real,,ann,,,bob", r"no `donor`.\n.*csv:2: 'bob'"),
        (
            "v/a.mp4,real,,ann,gate\nv/b.mp4,fake,,bob,train,,cy; Ann",
            r"held-out `donor`.*\n.*csv:3: 'cy; ann'",
        ),
        ("v/a.mp4,fake,,x,holdout", r"csv:2: 'holdout'"),
        (
            "v/a.mp4,real,,Ann,train\nv/b.mp4,fake,,ann,test",
            r"two splits.*\n.*csv:2: 'ann'\n.*csv:3",
        ),
    ],
)
def test_validation_names_the_rule_and_the_rows(tmp_path, rows, message):
    table = manifest(tmp_path, "path,label,audio_label,speaker,split,fake_segments,donor\n" + rows)
    with pytest.raises(LiptellError, match=message):
        require_passed(check_manifest(table, SPLIT))


@pytest.mark.parametrize("change", [{"by": "clip"}, {"afresh": True}])
def test_one_speaker_may_span_splits_only_when_asked(tmp_path, change):
    table = manifest(
        tmp_path, "path,label,speaker,split\nv/a.mp4,real,s,train\nv/b.mp4,real,s,test"
    )
    assert all(finding.passed for finding in check_manifest(table, SPLIT.model_copy(update=change)))


def failures(table, min_class_share=0):
    return [found for found in check_manifest(table, SPLIT, min_class_share) if not found.passed]


def test_files_that_differ_only_at_one_end_are_not_copies(tmp_path):
    for name, ending in {"x": b"1", "y": b"2", "z": b"1"}.items():
        (tmp_path / name).write_bytes(bytes(50_000) + ending)
    (finding,) = failures(manifest(tmp_path, "path,label\nx,real\ny,fake\nz,fake"))
    assert [row[-2] for row in finding.rows] == ["x", "z"]


def test_the_splits_of_a_set_with_one_purpose_are_not_judged(tmp_path):
    text = "path,label,speaker,split\nv/a.mp4,real,s,train\nv/b.mp4,real,s,test\nv/c.mp4,real,s,x"
    assert not failures(manifest(tmp_path, text).assign(**{USE: ["all", "test", "pretrain"]}))


@pytest.mark.parametrize(
    ("last", "use", "passes"),
    [("real", "all", True), ("fake", "test", True), ("fake", "train", False)],
)
def test_class_balance_is_of_what_is_learned_from(tmp_path, last, use, passes):
    (tmp_path / "d.mp4").write_text("d")
    table = manifest(tmp_path, f"path,label\nv/a.mp4,real\nv/b.mp4,real\nd.mp4,{last}")
    broken = failures(table.assign(**{USE: ["all", "all", use]}), min_class_share=0.4)
    assert ["2 real and 1 fake" in found.rule for found in broken] == ([] if passes else [True])


def test_a_finding_keeps_the_first_rows_and_counts_them_all(tmp_path):
    table = manifest(tmp_path, "path,label\n" + "".join(f"{i}.mp4,real\n" for i in range(1500)))
    (finding,) = failures(table)
    assert (finding.count, len(finding.rows)) == (1500, ROWS_KEPT)
    assert table[ORIGIN].iloc[-1].endswith("csv:1501")
    with pytest.raises(LiptellError, match="and 1490 more"):
        require_passed([finding])
