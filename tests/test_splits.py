import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import preset

from liptell.core import layout
from liptell.core.errors import LiptellError
from liptell.core.settings import SplitSettings
from liptell.datasets import splits
from liptell.datasets.layouts import read_dataset
from liptell.datasets.manifest import DATASET, DONOR, USE
from liptell.datasets.splits import HELD_OUT, UNUSED, WHY, assign_splits, draw
from liptell.stages import split as stage

SPLIT = SplitSettings(by="speaker", afresh=False, val=0.2, gate=0.15, test=0.2, seed=0)
NAMES = [str(i) for i in range(100)]


def rows(speakers, split="", use="all", label="real", donor=""):
    columns = {"speaker": speakers, "split": split, "label": label, DONOR: donor}
    return pd.DataFrame(columns | {DATASET: use, USE: use})


def joined(*tables):
    table = pd.concat(tables, ignore_index=True)
    return table.assign(path=table.index.astype(str))


def assigned(*tables, min_gate=0, **change):
    return assign_splits(joined(*tables), SPLIT.model_copy(update=change), min_gate)


def someone_in(split):
    return assigned(rows(NAMES)).query("split == @split")["speaker"].iloc[0]


people = st.integers(0, 20).map(str)
sets = st.builds(
    lambda videos, use: rows(
        [speaker for speaker, _ in videos],
        use=use,
        label=["fake" if donors else "real" for _, donors in videos],
        donor=[";".join(donors) for _, donors in videos],
    ),
    st.lists(st.tuples(people, st.lists(people, max_size=2)), min_size=1, max_size=15),
    st.sampled_from(["all", "pretrain", "train", "test"]),
)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(sets, min_size=1, max_size=3), st.integers(0, 2))
def test_nobody_is_in_two_splits_or_lends_to_training_while_held_out(tables, min_gate):
    table = assigned(*tables, min_gate=min_gate)
    assert list(table["split"] == UNUSED) == list(table[WHY] != "")
    used = table[table["split"] != UNUSED].replace({"split": {"pretrain": "train"}})
    assert (used.groupby("speaker")["split"].nunique() == 1).all()
    lenders = set(";".join(used[DONOR][used["split"] == "train"]).split(";"))
    assert not lenders & set(used["speaker"][used["split"] != "train"])
    assert set(table["split"][table[USE] == "test"]) <= {"test"}


@settings(max_examples=20, deadline=None, derandomize=True)
@given(sets)
def test_more_data_moves_nobody_to_another_split(more):
    before, after = assigned(rows(NAMES))["split"], assigned(rows(NAMES), more)["split"][:100]
    tested = pd.Series(NAMES).isin(more["speaker"][more[USE] == "test"])
    assert list(after) == list(before.mask(tested & (before != "test"), UNUSED))


def test_splits_have_the_sizes_asked_for_and_the_gate_comes_out_of_train():
    table = rows([str(i) for i in range(5000)])
    split = assigned(table)["split"]
    shares = {"train": 0.45, "val": 0.2, "gate": 0.15, "test": 0.2}
    assert split.value_counts(normalize=True).to_dict() == pytest.approx(shares, abs=0.02)
    assert list(assigned(table, gate=0)["split"]) == list(split.replace("gate", "train"))
    assert list(split == "test") == [draw(name, 0) < 0.2 for name in table["speaker"]]


def test_a_given_split_holds_for_the_speaker_unless_splitting_afresh():
    given_splits = ["train", "val", "gate", "test"] * 25
    tables = rows(NAMES, given_splits), rows(NAMES)
    assert list(assigned(*tables)["split"]) == given_splits * 2
    assert list(assigned(*tables, afresh=True)["split"]) == list(assigned(rows(NAMES * 2))["split"])


@pytest.mark.parametrize(
    ("named", "drawn"), [("test", {"val", "gate"}), ("val", {"gate"}), ("gate", {"val"})]
)
def test_the_parts_that_a_set_does_not_name_come_out_of_its_training_speakers(named, drawn):
    split = assigned(rows(NAMES, [named] * 30 + ["train"] * 70))["split"]
    assert set(split[:30]) == {named}
    assert set(split[30:]) == {"train", *drawn}


def test_a_gate_part_too_small_to_judge_trains():
    reals, fake = rows(NAMES), rows([someone_in("gate")], label="fake")
    size = (assigned(reals)["split"] == "gate").sum()
    assert "gate" in set(assigned(reals, min_gate=size)["split"])
    assert "gate" in set(
        assigned(reals, rows(["x"], use="test", label="fake"), min_gate=2)["split"]
    )
    assert "gate" not in set(assigned(reals, min_gate=size + 1)["split"])
    assert "gate" in set(assigned(reals, fake, min_gate=1)["split"])
    assert assigned(reals, fake, min_gate=2)["split"].iloc[-1] == "train"


def test_sets_with_one_purpose():
    trains, held = someone_in("train"), someone_in("val")
    table = assigned(
        rows(NAMES),
        rows([trains, held, "new", "x"], "test", "pretrain", ["real", "real", "fake", "real"]),
        rows([trains, held, "x"], "test", "train"),
        rows(["x"], "train", "test"),
    )[100:]
    assert list(table[WHY].mask(table[WHY] == "", table["split"])) == [
        *("pretrain", splits.SPEAKER_HELD_OUT, splits.FAKE_IN_PRETRAINING, splits.SPEAKER_TESTED),
        *("train", splits.SPEAKER_HELD_OUT, splits.SPEAKER_TESTED),
        "test",
    ]


def test_a_training_only_set_gives_validation_speakers_when_no_other_can():
    split = assigned(rows(NAMES, use="train"), rows(["x"], use="test"))["split"]
    assert set(split[:100]) == {"train", "val", "gate"}


def run_stage(table):
    layout.ARTIFACTS.mkdir()
    table.to_parquet(layout.VALIDATED)
    stage.run(preset("small"))
    return pd.read_parquet(layout.ASSIGNED), json.loads(
        (layout.REPORTS / "splits.json").read_text()
    )


def test_the_stage_reports_fakes_whose_donor_is_in_another_split(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    trains, held = someone_in("train"), someone_in("test")
    fakes = rows([trains, held, held], label="fake", donor=[held, trains, ""])
    table, report = run_stage(joined(rows(NAMES), fakes))
    assert list(table["split"][100:]) == [UNUSED, "test", "test"]
    assert list(table["donor_trained"][100:]) == ["", "yes", "no"]
    assert (report["unused"], report["donor_trained"]) == ({splits.DONOR_HELD_OUT: 1}, 1)
    assert f"Set aside 1 videos: {splits.DONOR_HELD_OUT}" in capsys.readouterr().err


def test_the_stage_says_when_no_set_is_for_testing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(LiptellError, match=r"test split.*`use: test`"):
        run_stage(joined(rows(NAMES, use="train")))


def test_every_split_of_fakeavceleb_holds_every_race_and_gender(shared):
    table = read_dataset(shared / "labels/fakeavceleb").table.assign(**{DATASET: "", USE: "all"})
    for params in map(preset, ("demo", "small", "paper")):
        for seed in range(3):
            split = params.split.model_copy(update={"seed": seed})
            parts = assign_splits(table, split, params.gate.min_videos).groupby(["split", "label"])
            for name in ("train", *HELD_OUT):
                for label in ("real", "fake"):
                    part = parts.get_group((name, label))
                    assert (part["race"].nunique(), part["gender"].nunique()) == (5, 2)
