import numpy as np
import pandas as pd
import pytest
from samples import preset

from liptell import LiptellError
from liptell.datasets import protocols
from liptell.datasets.layouts import FILE_READERS, TREE_READERS
from liptell.datasets.published import CATEGORIES
from liptell.family.lookup import paper_tables
from liptell.stages.configuration import family_configs
from liptell.stages.crossval import ablations
from liptell.stages.tables import read

PARAMS = preset("small")
SPLIT = PARAMS.split


@pytest.fixture
def table():
    """20 speakers, each with a real video, a fake by each of two methods and one to pretrain on."""
    speakers = np.arange(20).repeat(4)
    splits = np.array(["test", "val", "train", "train", "train"])[speakers % 5]
    extra = np.where(splits == "train", "pretrain", "unused")
    return pd.DataFrame(
        {
            "speaker": speakers.astype(str),
            "label": ["real", "fake", "fake", "real"] * 20,
            "method": ["", "a", "b", ""] * 20,
            "_dataset": np.where(speakers < 15, "x", "y"),
            "source": np.where(speakers < 15, "x", "y"),
            "_use": np.where(speakers < 15, "all", "train"),
            "_why": "",
            "donor": np.where(np.arange(80) == 9, "3", ""),
            "split": np.where(np.arange(80) % 4 == 3, extra, splits),
        }
    )


def test_no_protocol_puts_a_speaker_on_two_sides(table):
    shared_people = table.assign(source=table["source"].mask(table.index % 28 == 0, "y"))
    everything = (
        protocols.training_folds(table, PARAMS),
        protocols.speaker_folds(table, 5, SPLIT),
        protocols.holdout(table, 0.3, SPLIT),
        protocols.cross_dataset(table, "y", SPLIT),
        protocols.leave_one_out(table, "method", SPLIT),
        protocols.leave_one_out(table, "_dataset", SPLIT),
        {"share": protocols.one_source(table, "x", 0.3, SPLIT)},
        {"own": protocols.one_source(table, "x", None, SPLIT)},
        {"across": protocols.one_source(shared_people, "x", None, SPLIT, test_on="y")},
    )
    for splits in (each for rounds in everything for each in rounds.values()):
        sides = splits.replace("pretrain", "train")[splits != "unused"]
        assert {"train", "val", "test"} <= set(sides)
        assert (sides.groupby(table["speaker"]).nunique() == 1).all()


def test_folds_test_every_labelled_video_once(table):
    tested = (pd.DataFrame(protocols.speaker_folds(table, 5, SPLIT)) == "test").sum(axis=1)
    assert list(tested) == [1, 1, 1, 0] * 20


def test_the_gates_folds_judge_only_what_may_be_judged_and_never_touch_val_or_test(table):
    folds = pd.DataFrame(protocols.training_folds(table, PARAMS))
    judged = (table["split"] == "train") & (table["_dataset"] == "x")
    assert list((folds == "gate").sum(axis=1)) == list(judged)
    kept = table["split"].isin(["val", "test"])
    assert folds[kept].eq(table["split"][kept], axis=0).all(axis=None)


def test_no_fold_trains_on_a_fake_that_borrows_from_its_judged_speakers(table):
    for splits in protocols.speaker_folds(table, 5, SPLIT).values():
        assert not (splits[9] == "train" and splits[12] in ("val", "test"))
    for splits in protocols.training_folds(table, PARAMS).values():
        assert (splits[9], splits[12]) != ("train", "gate")


def test_a_holdout_has_its_share_of_speakers(table):
    (splits,) = protocols.holdout(table, 0.3, SPLIT).values()
    assert table["speaker"][splits == "test"].nunique() == 6


def test_a_method_left_out_is_only_tested(table):
    splits = protocols.leave_one_out(table, "method", SPLIT)["a"]
    assert set(splits[table["method"] == "a"]) == {"test", "unused"}
    assert set(table["method"][splits == "test"]) == {"", "a"}


def test_a_cross_data_set_test_needs_two_sets(table):
    with pytest.raises(LiptellError, match="There is: x, y"):
        protocols.cross_dataset(table, "z", SPLIT)


def test_every_ablation_is_a_valid_and_different_recipe():
    variants = ablations(preset("paper"))
    configs = [config for each in variants.values() for config in family_configs(each).values()]
    assert len({config.model_dump_json() for config in configs}) == len(variants) == 10


def test_a_papers_row_learns_labels_from_its_own_source_alone(table):
    splits = protocols.one_source(table, "x", 0.3, SPLIT)
    assert set(splits[table["source"] == "y"]) == {"pretrain", "unused"}
    table = table[(table["source"] == "x") | (table["split"] != "pretrain")]
    across = protocols.one_source(table, "x", 0.3, SPLIT, test_on="y")
    assert (across == "test").equals(table["source"] == "y")


def test_the_papers_tables_name_what_there_is():
    variants = ablations(preset("paper"))
    for family in ("avff", "x3a"):
        for each in paper_tables(family):
            for row in each.rows:
                assert len(row.published) == len(each.figures)
                assert {row.data, row.test_on} <= {*FILE_READERS, *TREE_READERS, None}
                assert set(row.leave_out) <= set(CATEGORIES.values())
                assert not row.ablation or f"{family}: {row.ablation}" in variants


@pytest.mark.parametrize(
    ("reading", "expected"),
    [("video", "rf"), ("audio", "rf"), ("model", "rrf"), ("max", "rff"), ("decisions", "rff")],
)
def test_streams_and_fusions_are_read_from_one_training(reading, expected):
    rows = pd.DataFrame(
        {
            "label": ["real", "fake", "fake"] * 2,
            "video_label": ["real", "fake", "real"] * 2,
            "audio_label": ["real", "real", "fake"] * 2,
            "split": ["val"] * 3 + ["test"] * 3,
            "_logit": [0.0, 2, 2, 0, 0, 2],
            "_video_logit": [-3.0, 3, -3] * 2,
            "_audio_logit": [-3.0, -3, 3] * 2,
        }
    )
    assert "".join(read(rows, reading, PARAMS)["verdict"].str[0]) == expected
