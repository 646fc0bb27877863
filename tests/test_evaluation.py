import numpy as np
import pandas as pd
import pytest
from samples import write_model
from scipy.special import logit
from scipy.stats import binomtest
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve
from tables import SETTINGS, verdicts

from liptell.bundle import read_card
from liptell.core import layout
from liptell.evaluation.audit import audit, leaning
from liptell.evaluation.dataset import with_known_speakers
from liptell.evaluation.decision import Decision, require
from liptell.evaluation.report import Report
from liptell.evaluation.results import slices, summarise
from liptell.evaluation.trust import in_plain_words
from liptell.metrics.calibration import false_alarm_cut, fit_platt
from liptell.metrics.intervals import share_interval
from liptell.metrics.localisation import localisation
from liptell.metrics.ranking import auc
from liptell.metrics.selection import choose
from liptell.metrics.summary import Measure, figures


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
    assert logit(0.9) < slope * 8 + intercept < logit(0.95)
    assert fit_platt(np.full(9, 1.0), np.full(9, -1.0), 0.5)[0] > 0


@pytest.mark.parametrize("reals", [19, 60, 500])
def test_the_threshold_keeps_new_real_videos_within_the_budget(reals):
    rng = np.random.default_rng(0)
    cuts = [false_alarm_cut(rng.random(reals), rng.random(200), 0.1) for _ in range(1000)]
    assert 0.08 < 1 - np.mean(cuts) <= 0.1


def test_with_few_real_videos_the_threshold_is_above_them_all():
    assert false_alarm_cut(np.array([0.0, 1]), np.array([0.5, 5]), 0.01) == 3


def test_an_inconclusive_fake_counts_as_missed():
    result = summarise(verdicts([0.1, 0.6], [0.9, 0.8], inconclusive_fakes=2), SETTINGS).overall
    assert (result.recall, result.false_alarm_rate, result.auc) == (0.5, 0.5, 1)
    assert result.inconclusive == pytest.approx(1 / 3)


def test_a_stream_is_judged_without_the_fakes_of_the_other():
    table = verdicts([0.2], [0.9, 0.9]).assign(
        video_label=["real", "fake", "real"],
        video_score=[0.2, 0.9, 0.1],
        source=["", "", "liptell-forge"],
    )
    evaluation = summarise(table, SETTINGS)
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
    few = verdicts(rng.random(12) * 0.7, rng.random(12) * 0.7 + 0.2).assign(
        speaker=list("abcdef") * 4
    )
    once, repeated = (figures(pd.concat([few] * n), SETTINGS) for n in (1, 20))
    assert once.intervals["auc"][0] < once.auc < once.intervals["auc"][1]
    assert repeated.intervals["auc"] == pytest.approx(once.intervals["auc"])


@pytest.mark.parametrize("seed", range(5))
def test_weighted_figures_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    table = verdicts(rng.beta(2, 4, 60).round(1), rng.beta(4, 2, 90).round(1))
    weights, fake = rng.integers(3, size=150).astype(float), table["label"] == "fake"
    ours = {name: x[0] for name, x in Measure(table, SETTINGS)(weights[None]).items()}
    given = {"y_true": fake, "y_score": table["score"], "sample_weight": weights}
    false_alarms, recall, _ = roc_curve(**given, drop_intermediate=False)
    assert ours["auc"] == pytest.approx(roc_auc_score(**given))
    assert ours["average_precision"] == pytest.approx(average_precision_score(**given))
    assert ours["recall_at_budget"] == pytest.approx(recall[false_alarms <= 0.1].max())
    rate = ours["equal_error_rate"]
    assert 1 - np.interp(rate, false_alarms, recall) == pytest.approx(rate)


def test_calibration_error_does_not_depend_on_the_sets_share_of_fakes():
    rng = np.random.default_rng(0)
    honest = verdicts(rng.beta(1, 2, 3000), rng.beta(2, 1, 30000))
    timid = honest.assign(score=0.4 + honest["score"] / 5)
    errors = [Measure(each, SETTINGS)(np.ones((1, 33000))) for each in (honest, timid)]
    assert errors[0]["calibration_error"] < 0.02 < 0.15 < errors[1]["calibration_error"]


def test_no_false_alarm_among_a_few_speakers_is_not_certainty():
    result = figures(verdicts([0.1] * 25, [0.9] * 25), SETTINGS)
    assert result.intervals["false_alarm_rate"] == pytest.approx((0, 0.3085), abs=1e-3)
    assert result.intervals["recall"] == pytest.approx((0.6915, 1), abs=1e-3)


@pytest.mark.parametrize("accused", [0, 1, 5, 12])
def test_with_a_video_a_speaker_a_share_has_its_exact_interval(accused):
    table = verdicts([0.9] * accused + [0.1] * (12 - accused), []).assign(speaker=range(12))
    found = figures(table, SETTINGS).intervals["false_alarm_rate"]
    assert found == pytest.approx(tuple(binomtest(accused, 12).proportion_ci()))


def test_a_rare_errors_interval_holds_the_truth_though_it_comes_by_speaker():
    rng, speakers = np.random.default_rng(0), pd.Series(np.arange(30).repeat(5))
    sets = (rng.random(150) < rng.beta(0.1, 0.9, 30).repeat(5) for _ in range(300))
    ends = np.array([share_interval(errors, np.ones(150, bool), speakers) for errors in sets])
    assert np.mean((ends[:, 0] < 0.1) & (ends[:, 1] > 0.1)) >= 0.95
    assert np.median(ends[:, 1]) < 0.25


def test_one_class_alone_gives_what_it_can():
    result = figures(verdicts([0.1, 0.7], []), SETTINGS)
    assert (result.false_alarm_rate, result.accuracy) == (0.5, 0.5)
    assert (result.auc, result.average_precision, result.calibration_error) == (None, None, None)


def test_slices_by_method_stream_and_any_column():
    table = verdicts([0.1, 0.3], [0.9, 0.2]).assign(
        method=["", "", "good", "poor"],
        video_label=["real", "real", "fake", "real"],
        audio_label=["real", "real", "real", "fake"],
        gender=["f", "m", "f", "m"],
    )
    found = slices(table, SETTINGS)
    assert {column: {k: v.auc for k, v in rows.items()} for column, rows in found.items()} == {
        "method": {"good": 1, "poor": 0.5},
        "gender": {"f": 1, "m": 0},
        "fake stream": {"audio": 0.5, "video": 1},
    }


def test_of_very_many_sources_the_commonest_are_measured_without_intervals(monkeypatch):
    monkeypatch.setattr("liptell.evaluation.results.MAX_OPEN_ENDED", 3)
    table = verdicts([0.1] * 40, [0.9] * 40).assign(
        source=[*map(str, range(70)), *"xxxxyyyzzz"], method=[""] * 40 + ["m"] * 40
    )
    found = slices(table, SETTINGS)
    assert {k: (v.fake, v.auc, v.intervals) for k, v in found["source"].items()} == {
        "x": (4, 1, {}),
        "y": (3, 1, {}),
        "z": (3, 1, {}),
    }
    assert found["method"]["m"].intervals["auc"] == (1, 1)


def test_a_copy_of_a_workspaces_video_is_known_under_any_name(tmp_path):
    for name, text in {"trained": "one", "copy": "one", "new": "two"}.items():
        (tmp_path / name).write_text(text)
    given = pd.DataFrame({"path": [f"{tmp_path}/copy", f"{tmp_path}/new"], "speaker": ["x", "y"]})
    assert with_known_speakers(given, tmp_path).equals(given)
    (tmp_path / layout.MANIFEST).parent.mkdir()
    own = pd.DataFrame({"path": ["gone", "trained"], "speaker": ["bob", "ann"]})
    own.to_parquet(tmp_path / layout.MANIFEST)
    assert list(with_known_speakers(given, tmp_path)["speaker"]) == ["ann", "y"]


def random_facts(rng, count):
    return pd.DataFrame(
        {
            "leading_silence": rng.random(count) / 100,
            "duration": rng.random(count),
            "bandwidth": 8000,
            "video_codec": rng.choice(["h264", "mpeg4"], count),
        }
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_audit_names_a_planted_shortcut_and_nothing_else(seed):
    table, facts = verdicts([0.1] * 60, [0.9] * 200), random_facts(np.random.default_rng(seed), 260)
    facts["bandwidth"] -= 4000 * (table["label"] == "fake")  # which is evidence
    assert not audit(facts, table)[0].flagged
    facts["leading_silence"] += 0.025 * (table["label"] == "fake")
    found, _ = audit(facts, table)
    assert (found.flagged, found.culprits, found.auc) == (True, ["leading_silence"], 1)


def test_the_audit_keeps_one_speakers_twins_together():
    """Apart, a video would be guessed to have its twin's label, and always wrongly."""
    table = verdicts([0.1] * 100, [0.9] * 100).assign(
        speaker="one", source="liptell-forge", original=[*map(str, range(100))] * 2
    )
    facts = pd.concat([random_facts(np.random.default_rng(0), 100)] * 2, ignore_index=True)
    assert audit(facts, table)[0].auc == 0.5


def test_a_model_that_leans_on_facts_falls_when_they_are_balanced():
    rng = np.random.default_rng(0)
    guesses = np.concatenate([rng.beta(1, 3, 500), rng.beta(3, 1, 500)])
    sound = verdicts(rng.beta(1, 3, 500), rng.beta(3, 1, 500)).assign(_guess=guesses)
    independent, copying = leaning(sound), leaning(sound.assign(score=guesses))
    assert independent.model_auc == pytest.approx(copying.model_auc, abs=0.02)
    assert independent.balanced_auc > copying.balanced_auc + 0.05
    assert (independent.correlation, copying.correlation) == pytest.approx((0, 1), abs=0.1)


def test_trust_is_put_at_the_cautious_end_of_the_intervals():
    intervals = {"recall": (0.5, 0.9), "false_alarm_rate": (0, 0.2)}
    overall = {"real": 12, "fake": 35, "recall": 0.8, "false_alarm_rate": 0, "intervals": intervals}
    overall["inconclusive"] = 3 / 47
    said = " ".join(in_plain_words({"overall": overall, "speakers": 9}))
    assert "could not judge 3 of the 47" in said
    for words in ("28 of 35 fakes", "50% to 90%", "0% to 20%", "as few as 2% of", "9 people"):
        assert words in said
    assert "caught" not in " ".join(
        in_plain_words({"overall": overall | {"fake": 0}, "speakers": 40})
    )


def test_the_report_fits_a_phone_and_no_figures_overlap(tmp_path, page):
    table = verdicts([0.1, 0.3], [0.9, 0.7]).assign(method=["", "", "a", "b"])
    found, _ = audit(random_facts(np.random.default_rng(0), 4), table)
    Report.of(read_card(write_model(tmp_path / "m")), table, table, found).write(
        tmp_path / "r.html"
    )
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto((tmp_path / "r.html").as_uri())
    spills = "all => all.filter(x => x.scrollWidth > x.clientWidth).map(x => x.innerText)"
    assert page.locator("html, td, th").evaluate_all(spills) == []
    assert "1.00–1.00" not in page.content()  # noqa: RUF001


def test_the_report_needs_nothing_else_and_keeps_text_as_text(tmp_path, talking):
    table = verdicts([0.1, 0.3, 0.8], [0.9, 0.2, 0.7]).assign(method=[""] * 4 + ["<script>x"] * 2)
    table.loc[[2, 4], "path"] = [str(talking), "<b>"]
    found, _ = audit(random_facts(np.random.default_rng(0), 6), table)
    report = Report.of(read_card(write_model(tmp_path / "m")), table, table, found)
    report.write(tmp_path / "r.html", Decision.of([require("data", False, "<i>why")]))
    page = (tmp_path / "r.html").read_text()
    for text in ("&lt;script&gt;x", "&lt;b&gt;", "&lt;i&gt;why", "data:image/jpeg", "t-SNE"):
        assert text in page
    assert "<script" not in page
    assert "http:" not in page
    assert "https:" not in page
