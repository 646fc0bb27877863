"""The public data sets, as they are distributed.

A reader gives rows with paths relative to the set's folder. VoxCeleb2 ids are kept bare, because
they are the same people in every set cut from it; other names get their set's prefix.

A set's own split goes in `split` only if it keeps speakers apart and has a labelled test part.
Otherwise it is kept as the slice `published_split`, and the speakers are shared out as usual.
"""

import json
import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

from liptell.core.errors import LiptellError
from liptell.datasets.manifest import DONOR, LABELS, ORIGIN, UNNAMED
from liptell.datasets.splits import draw
from liptell.datasets.tables import read_table

CATEGORIES = {
    ("RealVideo-FakeAudio", "rtvc"): "RVFA",
    ("FakeVideo-RealAudio", "wav2lip"): "FVRA-Wav2Lip",
    ("FakeVideo-FakeAudio", "faceswap-wav2lip"): "FVFA-FaceSwap",
    ("FakeVideo-FakeAudio", "fsgan-wav2lip"): "FVFA-FSGAN",
    ("FakeVideo-FakeAudio", "wav2lip"): "FVFA-Wav2Lip",
}
"""The five kinds of FakeAVCeleb fake that the AVFF paper leaves out in turn."""
MODIFICATIONS = {
    (False, False): "",
    (True, False): "visual_modified",
    (False, True): "audio_modified",
    (True, True): "both_modified",
}

KODF = (
    r"(?:original_videos/(?=(?P<own>[^/]+)/(?P=own)_)|(?P<method>audio-driven|dffs|dfl|fo|fsgan)"
    r"/[^/]+/)(?P<subject>[^/]+)/(?P<name>[^/]+)\.mp4"
)
LRS3 = r"(?P<part>pretrain|trainval|test)/(?P<talk>[\w-]{11})/\d{5}\.mp4"
VOXCELEB2 = r"(?:(?P<part>dev|test)/)?(?:mp4/)?(?P<id>id\d{5})/[\w-]{11}/\d{5}\.mp4"

Row = dict[str, str]


def fakeavceleb(file: Path) -> pd.DataFrame:
    listed = read_table(file, ("source", "method", "type", "race", "gender", "path"))
    # In the shipped header `path` is over the file's name. The folder that follows has a prefix
    # that is not on disk, so it is rebuilt from the other columns.
    listed["name"] = listed.get("filename", listed["path"])
    listed["race"] = listed["race"].str.replace(r"_(\w+)", r" (\1)", regex=True)
    # 22 files are listed as both faceswap-wav2lip and wav2lip. Their names show no swap.
    listed = listed.sort_values("method", key=lambda methods: methods != "wav2lip", kind="stable")
    listed = listed.drop_duplicates(["type", "source", "name"]).sort_index()
    folders = {
        (kind, race): _race_folder(file.parent, f"{kind}/{race}")
        for kind, race in set(zip(listed["type"], listed["race"], strict=True))
    }
    rows = [
        {
            "path": f"{folders[row.type, row.race]}/{row.gender}/{row.source}/{row.name}",
            **_labels("FakeVideo" in row.type, "FakeAudio" in row.type),
            "speaker": row.source,
            # The `target` columns hold pieces of the name, and miss some of the people in it.
            DONOR: ";".join(sorted(set(re.findall(r"id\d{5}", row.name)) - {row.source})),
            "method": "" if row.method == "real" else row.method,
            "category": CATEGORIES.get((row.type, row.method), ""),
            "race": row.race,
            "gender": row.gender,
            ORIGIN: f"{file}:{row.Index}",
        }
        for row in listed.itertuples()
    ]
    return pd.DataFrame(rows, dtype=str)


def lavdf(file: Path) -> pd.DataFrame:
    def row(record: Any) -> Row:
        streams = record["modify_video"], record["modify_audio"]
        group = "lavdf:" + PurePosixPath(record["original"] or record["file"]).stem
        # A group is not a person, so a gate split cut from train would share its people with it.
        gate = record["split"] == "dev" and draw(group, 0) < 0.5
        return {
            "path": record["file"],
            **_labels(*streams),
            "speaker": group,
            "method": MODIFICATIONS[streams],
            "split": "gate" if gate else record["split"],
            "fake_segments": _segments(record["fake_periods"]),
        }

    return _from_json(file, row)


def avdeepfake1m(file: Path) -> pd.DataFrame:
    def row(record: Any) -> Row:
        streams = bool(record["visual_fake_segments"]), bool(record["audio_fake_segments"])
        return {
            "path": f"{record['split']}/{record['file']}",
            **_labels(*streams),
            "speaker": record["file"].partition("/")[0],
            "method": MODIFICATIONS[streams],
            "fake_segments": _segments(record["fake_segments"]),
            "audio_model": record["audio_model"] or "",
            "published_split": record["split"],
        }

    return _from_json(file, row)


def dfdc(file: Path) -> pd.DataFrame:
    def row(item: Any) -> Row:
        name, record = item
        return {
            "path": name,
            "label": record["label"],
            # This keeps a fake with its original. It names nobody: an actor is in many originals.
            "speaker": f"{UNNAMED}dfdc:{PurePosixPath(record.get('original') or name).stem}",
            "published_split": record["split"],
        }

    return _from_json(file, row)


def kodf(parts: pd.DataFrame) -> pd.DataFrame:
    """`parts` has the groups of `KODF` for each video; so too for the next two readers."""
    fake = parts["method"] != ""
    subjects = set(parts["subject"])
    donors = [
        ";".join(
            f"kodf:{word}" for word in name.split("_")[:-1] if word != own and word in subjects
        )
        for name, own in zip(parts["name"], parts["subject"], strict=True)
    ]
    label = fake.map({False: "real", True: "fake"})
    return pd.DataFrame(
        {
            "label": label,
            "video_label": label,
            "audio_label": label.mask(fake, ""),  # the set does not say
            "speaker": "kodf:" + parts["subject"],
            DONOR: donors,
            "method": parts["method"],
        }
    )


def lrs3(parts: pd.DataFrame) -> pd.DataFrame:
    split = parts["part"].where(parts["part"] == "test", "train")
    return pd.DataFrame(
        {**_labels(False, False), "speaker": "lrs3:" + parts["talk"], "split": split}
    )


def voxceleb2(parts: pd.DataFrame) -> pd.DataFrame:
    # As `split`, its `dev` would keep nearly everyone in the sets cut from it out of the test.
    return pd.DataFrame(
        {**_labels(False, False), "speaker": parts["id"], "published_split": parts["part"]}
    )


def _labels(video: bool, audio: bool) -> Row:
    return {
        "label": LABELS[video or audio],
        "video_label": LABELS[video],
        "audio_label": LABELS[audio],
    }


def _segments(spans: list[list[float]]) -> str:
    return json.dumps(spans) if spans else ""


def _race_folder(home: Path, name: str) -> str:
    """Some copies have `Asian (East)` on disk, and others `Asian_East`."""
    return name if (home / name).is_dir() else name.replace(" (", "_").removesuffix(")")


def _from_json(file: Path, row: Callable[[Any], Row]) -> pd.DataFrame:
    """A row for each element of a list, or each item of an object."""
    try:
        records = json.loads(file.read_bytes())
        rows = [
            row(record) | {ORIGIN: f"{file}:record {number}"}
            for number, record in enumerate(
                records.items() if isinstance(records, dict) else records, 1
            )
        ]
    except KeyError as error:
        raise LiptellError(f"{file} has a record with no {error}.") from None
    except (AttributeError, TypeError, ValueError) as error:
        raise LiptellError(f"{file} is not its data set's label file: {error}") from None
    return pd.DataFrame(rows, dtype=str)
