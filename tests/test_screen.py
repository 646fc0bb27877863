import json

import cv2
import numpy as np
import pandas as pd
import pytest
from samples import preset

from liptell.core import layout
from liptell.core.errors import LiptellError
from liptell.forge.demo.performance import perform
from liptell.media.decode import open_recording
from liptell.media.encode import write_mp4
from liptell.media.fingerprints import Thumbnails, sound_fingerprint
from liptell.stages import screen
from liptell.validation.duplicates import alike, leaks


def fingerprints(path):
    thumbnails = Thumbnails()
    with open_recording(path, 1) as recording:
        for (start, end), picture in recording.pictures():
            thumbnails((start - 0.005, end - 0.005), picture)
        marks = thumbnails.fingerprint(), sound_fingerprint(recording.audio())
    return {"video_fingerprint": marks[0].tobytes(), "audio_fingerprint": marks[1].tobytes()}


def table_of(splits):
    """Of the videos that are the keys."""
    return pd.DataFrame(
        {"path": path.stem, "split": split, **fingerprints(path)} for path, split in splits.items()
    )


def test_copies_of_the_picture_or_of_the_sound_are_found_and_other_takes_are_not(tmp_path):
    (frames, sound), *others = (perform(0, take, "") for take in range(6))
    smaller = [cv2.resize(frame, (128, 128), interpolation=cv2.INTER_AREA) for frame in frames]
    videos = {
        "original": (frames, sound),
        "redubbed": (smaller[3:], others[0][1], 23),
        "refaced": (others[1][0], 0.5 * sound[1920:], 23, 32_000),
        "another": others[2],
        "silent": (others[3][0], 0 * sound),
    }
    for name, content in {**videos, "mute": (others[4][0], 0 * sound)}.items():
        write_mp4(tmp_path / f"{name}.mp4", *content)
    splits = dict.fromkeys(tmp_path.iterdir(), "test")
    table = table_of(splits | {tmp_path / "original.mp4": "train", tmp_path / "mute.mp4": "train"})
    assert leaks(table.set_index(table["path"])).to_dict() == {
        "redubbed": "repeats the picture of original (train)",
        "refaced": "repeats the sound of original (train)",
    }


def test_sentences_of_one_speaker_in_one_studio_are_not_copies(shared):
    paths = sorted((shared / "grid" / "videos").iterdir())[:24]  # which begin with the same words
    assert leaks(table_of(dict(zip(paths, ["train", "test"] * 12, strict=True)))).empty


def test_marks_that_differ_a_little_are_grouped_among_many_that_do_not():
    rng = np.random.default_rng(0)
    marks = rng.integers(256, size=(30_000, 32), dtype=np.uint8)
    copies = marks[:200] ^ np.packbits(rng.random((200, 256)) < 0.07, axis=1)
    groups = alike(np.vstack([marks, copies]))
    assert (groups[:200] == groups[-200:]).all()
    assert len(set(groups)) == len(marks)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Screens 40 videos: the first 8 real, and the splits taking turns."""
    monkeypatch.chdir(tmp_path)

    def run(failed=(), copies=(), **facts):
        layout.ARTIFACTS.mkdir(), layout.REPORTS.mkdir()
        paths = pd.Series([f"{i}.mp4" for i in range(40)])
        table = pd.DataFrame({"path": paths, "_origin": "manifest.csv", "_why": "drawn"})
        labels, splits = ["real"] * 8 + ["fake"] * 32, ["train", "val", "gate", "test"] * 10
        table.assign(label=labels, split=splits).to_parquet(layout.ASSIGNED)
        sounds = [np.random.default_rng(dict(copies).get(i, i)).bytes(32) for i in range(40)]
        sound = {"face_coverage": 1.0, "speech_coverage": 0.9, "video_fingerprint": b""} | facts
        read = table[["path"]].assign(**sound, audio_fingerprint=sounds).drop(index=list(failed))
        read.to_parquet(layout.FACTS)
        table.loc[list(failed)].assign(message="it is empty").to_csv(layout.FAILURES)
        screen.run(preset("small"))
        return pd.read_parquet(layout.SPLITS)

    return run


def test_the_later_split_loses_a_copy_and_copies_within_a_split_stay(run):
    splits = run(failed=[20], copies={1: 0, 7: 6, 12: 8, 15: 11})
    assert splits[splits["split"] == "unused"]["_why"].to_dict() == {
        1: "repeats the sound of 0.mp4 (train)",
        7: "repeats the sound of 6.mp4 (gate)",
    }
    assert list(splits) == list(pd.read_parquet(layout.ASSIGNED))
    findings = json.loads(layout.SCREENING.read_text())
    assert [finding["count"] for finding in findings if "repeat" in finding["rule"]] == [2]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"failed": range(10, 20)}, "all videos fail.*10 of 40"),
        ({"failed": range(3)}, r"real videos fail.*3 of 8 do.\n.*0.mp4: it is empty"),
        ({"failed": range(8)}, "each class is at least 1.0%"),
        ({"face_coverage": 0.3}, "face covers at least 50%.*30%"),
        ({"speech_coverage": 0.3}, "speech covers at least 50%.*30%"),
        ({"copies": dict.fromkeys(range(20), 0)}, "repeat another split's.*15 of 30"),
    ],
)
def test_data_past_a_limit_stops_the_run(run, fault, message):
    with pytest.raises(LiptellError, match=message):
        run(**fault)
    assert not layout.SPLITS.exists()
