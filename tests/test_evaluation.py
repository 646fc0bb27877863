import numpy as np
import pandas as pd
import pytest
from samples import preset, write_model
from scipy.special import logit
from sklearn.metrics import roc_auc_score

from liptell.bundle import read_card
from liptell.evaluation.gate import decide
from liptell.evaluation.report import write_report
from liptell.evaluation.results import slices, summarise
from liptell.metrics.calibration import false_alarm_cut, fit_platt
from liptell.metrics.intervals import auc_estimate
from liptell.metrics.localisation import localisation
from liptell.metrics.ranking import auc
from liptell.metrics.selection import choose

GATE = preset("small").gate


def verdicts(real, fake, inconclusive_fakes=0):
    rows = [("real", s) for s in real] + [
        ("fake", s) for s in [*fake, *[None] * inconclusive_fakes]
    ]
    table = pd.DataFrame(rows, columns=["label", "score"])
    missing = table["score"].isna()
    return table.assign(
        path="a.mp4",
        speaker="one",
        **dict.fromkeys(["source", "video_label", "audio_label", "fake_segments"], ""),
        video_score=None,
        audio_score=None,
        verdict=np.select([missing, table["score"] >= 0.5], ["inconclusive", "fake"], "real"),
        reason=np.where(missing, "no_face", None),
    )


def test_auc_agrees_with_scikit_learn_on_ties():
    rng = np.random.default_rng(0)
    fake, scores = rng.random(300) < 0.3, rng.integers(8, size=300)
    assert auc(scores[fake], scores[~fake]) == pytest.approx(roc_auc_score(fake, scores))


@pytest.mark.parametrize("fake_share", [0.5, 0.01])
def test_calibration_assumes_the_stated_share_of_fakes_not_the_datas(fake_share):
    rng = np.random.default_rng(0)
    slope, intercept = fit_platt(rng.normal(-1, 1, 2000), rng.normal(1, 1, 40000), fake_share)
    assert (slope, intercept) == pytest.approx((2, logit(fake_share)), abs=0.1)


def test_calibration_is_never_certain_and_never_reverses_a_ranking():
    slope, intercept = fit_platt(np.full(9, -8.0), np.full(9, 8.0), 0.5)
    assert slope * 8 + intercept == pytest.approx(logit(10 / 11), abs=0.01)
    assert fit_platt(np.full(9, 1.0), np.full(9, -1.0), 0.5)[0] > 0


@pytest.mark.parametrize("reals", [19, 60, 500])
def test_the_threshold_keeps_new_real_videos_within_the_budget(reals):
    rng = np.random.default_rng(0)
    cuts = [false_alarm_cut(rng.random(reals), rng.random(200), 0.1) for _ in range(1000)]
    assert 0.08 < 1 - np.mean(cuts) <= 0.1


def test_with_few_real_videos_the_threshold_is_above_them_all():
    assert false_alarm_cut(np.array([0.0, 1]), np.array([0.5, 5]), 0.01) == 3


def test_an_inconclusive_fake_counts_as_missed():
    result = summarise(verdicts([0.1, 0.6], [0.9, 0.8], inconclusive_fakes=2), "speaker").overall
    assert (result.recall, result.false_alarm_rate, result.auc) == (0.5, 0.5, 1)
    assert result.inconclusive == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("table", "split_by", "reason"),
    [
        (verdicts([0.1] * 20, [0.9] * 20), "speaker", None),
        (verdicts([0.1] * 20, [0.9] * 20), "clip", "split is by clip"),
        (verdicts([0.1] * 3, [0.9] * 20), "speaker", "too little data"),
        (verdicts([0.3] * 20, [0.9] * 12 + [0.1] * 8), "speaker", "AUC is 0.600"),
        (verdicts([0.1] * 20, [0.4] * 20), "speaker", "recall is 0.000"),
        (verdicts([0.6] * 20, [0.9] * 20), "speaker", "false-alarm rate is 1.000"),
        (verdicts([0.1] * 20, [0.9] * 20, 10), "speaker", "inconclusive share is 0.200"),
    ],
)
def test_the_gate_refuses_for_the_right_reason(table, split_by, reason):
    decision = decide(summarise(table, split_by), GATE)
    assert decision.passed == (reason is None)
    assert [reason in each for each in decision.reasons] == ([True] if reason else [])


def test_the_gate_refuses_unnamed_speakers_unless_told_not_to():
    evaluation = summarise(verdicts([0.1] * 20, [0.9] * 20).assign(speaker="video:1"), "speaker")
    assert "name no speaker" in decide(evaluation, GATE).reasons[0]
    assert decide(evaluation, GATE.model_copy(update={"need_speakers": False})).passed


def test_a_stream_is_judged_without_the_fakes_of_the_other():
    table = verdicts([0.2], [0.9, 0.9]).assign(
        video_label=["real", "fake", "real"],
        video_score=[0.2, 0.9, 0.1],
        source=["", "", "liptell-forge"],
    )
    evaluation = summarise(table, "speaker")
    assert (evaluation.stream_auc, evaluation.forged) == ({"video": 1}, 1)


def test_localisation_on_a_worked_example():
    result = localisation(
        [
            ([(0.9, 1.0, 2.0), (0.6, 1.0, 2.0)], [(1.0, 2.0)]),  # found, and then found again
            ([(0.8, 0.0, 1.0)], []),  # a real video
            ([(0.7, 0.0, 0.625)], [(0.0, 1.0)]),  # IoU 0.625
            ([(0.5, 0.0, 0.5)], [(0.0, 1.0)]),  # IoU exactly 0.5, which is not a match
            ([], [(3.0, 4.0)]),
        ]
    )
    assert result["ap_50"] == pytest.approx((1 + 2 / 3) / 4)
    assert result["ap_75"] == pytest.approx(1 / 4)
    assert result["ar_5"] == pytest.approx((10 + 3) / 40)
    assert localisation([([], [(0.0, 1.0)])])["ap_50"] == 0


def test_a_fusion_wins_only_when_it_is_better_on_speakers_it_was_not_fitted_on():
    rng = np.random.default_rng(0)
    fake, speakers = np.arange(400) % 2 == 1, (np.arange(400) // 10).astype(str)
    first, second, noise = rng.normal(size=(3, 400)) + np.array([[1.5], [1.5], [0]]) * fake
    assert choose({"good": first, "noise": noise}, fake, speakers).shares == {"good": 1}
    shares = choose({"a": first, "b": second, "upside_down": noise - fake}, fake, speakers).shares
    assert shares == pytest.approx({"a": 0.5, "b": 0.5}, abs=0.1)


def test_an_interval_counts_speakers_not_videos():
    rng = np.random.default_rng(0)
    few = verdicts(rng.random(12), rng.random(12) + 0.3).assign(speaker=list("abcdef") * 4)
    once, repeated = (auc_estimate([pd.concat([few] * n)], "score") for n in (1, 20))
    assert once.low < once.auc < once.high
    assert (repeated.low, repeated.high) == pytest.approx((once.low, once.high))


def test_the_gate_refuses_what_could_not_be_measured():
    assert (
        "AUC could not be measured"
        in decide(summarise(verdicts([0.1] * 20, []), "speaker"), GATE).reasons
    )


def test_the_report_slices_by_method_and_keeps_text_as_text(tmp_path):
    table = verdicts([0.1, 0.3], [0.9, 0.2]).assign(
        method=["", "", "good", "<script>x"], path="<b>"
    )
    assert {name: row.auc for name, row in slices(table)["method"].items()} == {
        "good": 1,
        "<script>x": 0.5,
    }
    write_report(
        tmp_path / "r.html",
        read_card(write_model(tmp_path / "m")),
        summarise(table, "speaker"),
        table,
    )
    page = (tmp_path / "r.html").read_text()
    assert "&lt;script&gt;x" in page
    assert "&lt;b&gt;" in page
    assert "http" not in page
