"""The gate's rules, on chosen scores. test_pipeline.py shows it refusing trained models."""

import numpy as np
import pandas as pd
import pytest
from samples import preset, write_model
from tables import SETTINGS, verdicts

import liptell
from liptell.bundle import speaker_mark
from liptell.evaluation.champion import compare, rescore
from liptell.evaluation.decision import Decision
from liptell.evaluation.gate import decide
from liptell.evaluation.stress import STRESSES

GATE = preset("small").gate
SOUND = verdicts([0.05] * 40, [0.95] * 40)


def decided(table, gate=GATE, under=None):
    """Stress changes no verdict, except as `under` says."""
    copies = [(under or {}).get(name, table).assign(_stress=name) for name in STRESSES]
    return decide(pd.concat([table, *copies], ignore_index=True), gate, SETTINGS)


def test_a_sound_model_passes():
    assert {check.outcome for check in decided(SOUND).checks} == {"passed"}


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        (verdicts([0.05] * 29, [0.95] * 40), "too little data to judge: 29 real"),
        (
            SOUND.assign(original=list("ab") * 40, source="liptell-forge"),
            "too little data to judge: 2 real",
        ),
        (SOUND.assign(_seen=SOUND["speaker"] == "3"), "on 1 of the speakers"),
        (SOUND.assign(speaker="video:1"), "80 videos name no speaker"),
        (verdicts([0.05] * 40, [0.95] * 30 + [0.01] * 10), "AUC is 0.750"),
        (SOUND.assign(verdict="real"), "recall is 0.000"),
        (SOUND.assign(verdict="fake"), "false-alarm rate is 1.000"),
        (verdicts([0.05] * 40, [0.95] * 40, 30), "inconclusive share is 0.273"),
        (verdicts([0.45] * 40, [0.55] * 40), "calibration error is 0.450"),
        (
            verdicts([0.05] * 40, [0.95] * 90 + [0.3] * 30).assign(method=[""] * 130 + ["x"] * 30),
            "method 'x': recall is 0.000",
        ),
        (  # one real video of its own does not excuse a source
            verdicts([0.05] * 40, [0.01] * 8 + [0.95] * 92).assign(
                source=["a"] * 39 + ["b"] * 11 + ["a"] * 90
            ),
            "source 'b': AUC is 0.200",
        ),
        (
            verdicts([0.6] * 10 + [0.05] * 90, [0.95] * 40).assign(race=["a"] * 10 + ["b"] * 130),
            "race 'a': the false-alarm rate is 1.000",
        ),
    ],
)
def test_the_gate_refuses_for_that_reason_alone(table, reason):
    (given,) = decided(table).reasons
    assert reason in given


def test_unnamed_speakers_can_be_allowed():
    lenient = GATE.model_copy(update={"need_speakers": False})
    assert decided(SOUND.assign(speaker="video:1"), lenient).passed


def test_a_thin_slice_is_shown_and_not_judged():
    table = verdicts([0.05] * 40, [0.95] * 60 + [0.05] * 3).assign(method=[""] * 100 + ["x"] * 3)
    decision = decided(table)
    assert decision.passed
    assert [c.finding for c in decision.checks if c.outcome == "not judged"] == [
        "method 'x' has only 3 fake videos"
    ]


def test_a_model_that_falls_under_stress_is_refused():
    reasons = decided(SOUND, under={"noise": verdicts([0.95] * 40, [0.95] * 40)}).reasons
    assert [reason.split(" is ")[0] for reason in reasons] == [
        "noise: the drop in AUC",
        "noise: the rise in false alarms",
    ]


def test_fakes_that_slip_under_the_threshold_under_stress_are_noticed():
    (reason,) = decided(SOUND, under={"downscaled": verdicts([0.05] * 40, [0.2] * 40)}).reasons
    assert reason.startswith("downscaled: the drop in recall is 1.000")


def test_a_stress_may_cost_exactly_its_limit():
    before, after = (verdicts([0.05] * 40, [0.95] * n + [0.4] * (40 - n)) for n in (22, 14))
    limits = GATE.stress.model_copy(update={"max_error_rise": 0.2})
    assert decided(before, GATE.model_copy(update={"stress": limits}), {"noise": after}).passed


def test_a_model_that_only_copies_the_file_facts_is_refused():
    rng = np.random.default_rng(0)
    table = verdicts(rng.beta(1, 2, 300), rng.beta(2, 1, 300))
    balanced, lead = (
        r for r in decided(table.assign(_guess=table["score"])).reasons if "facts" in r
    )
    assert "the model's lead is 0.000" in lead
    assert "the model's is 0.4" in balanced or "the model's is 0.5" in balanced


def test_a_model_that_needs_no_file_facts_passes_even_where_they_do_better():
    rng = np.random.default_rng(0)
    table = verdicts(rng.beta(1, 2.5, 300), rng.beta(2.5, 1, 300))
    decision = decided(table.assign(_guess=[*rng.beta(1, 3, 300), *rng.beta(3, 1, 300)]))
    assert decision.passed
    assert "reach an AUC of 0.9" in decision.checks[7].finding


def given_away(fake_width):
    """File facts tell every label. The real videos are 640 wide."""
    widths = np.where(SOUND["label"] == "fake", fake_width, 640)
    facts = [{"width": x, "height": 360, "frame_rate": 25, "duration": 3} for x in widths]
    return SOUND.assign(_guess=SOUND["score"], _facts=facts)


def test_where_a_fact_that_no_stress_removes_gives_every_label_away_nothing_passes():
    (reason,) = decided(given_away(256)).reasons
    assert reason.startswith("resolution, frame rate and length alone reach an AUC of 1.000")


def test_where_facts_give_every_label_away_a_model_must_do_without_them():
    table = given_away(640)
    assert decided(table).passed
    blind = verdicts([0.05] * 40, [0.05] * 40)
    assert (
        "with edge silence trimmed" in decided(table, under={"silence trimmed": blind}).reasons[0]
    )


def model(seed, **skills):
    """Verdicts on 200 real videos, and 100 fakes of each method, told apart this well."""
    rng = np.random.default_rng(seed)
    logits = [rng.normal(skill - 1, 1, 100) for skill in (0, 0, *skills.values())]
    scores = 1 / (1 + np.exp(-np.concatenate(logits)))
    return verdicts(scores[:200], scores[200:]).assign(method=np.repeat(["", "", *skills], 100))


def reasons_against(champion, candidate):
    return Decision.of(list(compare(candidate, champion, GATE, SETTINGS))).reasons


def test_a_model_better_overall_but_much_worse_on_one_method_is_refused():
    champion = model(0, a=1.4, b=1.4, c=1.4, d=1.4, e=3)
    candidate = model(1, a=4, b=4, c=4, d=4, e=1.2)
    assert decided(candidate).checks[2].finding.startswith("AUC is 0.9")
    reasons = reasons_against(champion, candidate)
    assert [reason.split(" is ")[0] for reason in reasons] == [
        "method 'e': AUC",
        "method 'e': recall",
    ]


def test_a_model_that_newly_accuses_a_source_with_no_fakes_is_refused():
    sources = ["calls"] * 50 + ["studio"] * 450
    champion = verdicts([0.05] * 400, [0.95] * 100).assign(source=sources)
    candidate = verdicts([0.6] * 22 + [0.05] * 378, [0.95] * 100).assign(source=sources)
    assert decided(candidate).passed
    (reason,) = reasons_against(champion, candidate)
    assert reason.startswith("source 'calls': the false-alarm rate is 0.440")


def test_luck_is_seldom_taken_for_a_regression_and_a_real_one_is_found():
    refusals = [bool(reasons_against(model(i, a=2), model(100 + i, a=2))) for i in range(20)]
    assert sum(refusals) <= 2
    assert reasons_against(model(0, a=2.5), model(1, a=1.5))[0].startswith("AUC is")


def test_a_champion_is_never_rescored_on_speakers_that_it_learned_from(tmp_path, talking):
    champion = liptell.load(write_model(tmp_path / "m"))
    champion.card = champion.card.model_copy(update={"seen_speakers": [speaker_mark("known")]})
    table = verdicts([0.1] * 3, []).assign(
        path=["stored.mp4", "neither.mp4", str(talking)], speaker=["known", "known", "new"]
    )
    theirs = rescore(champion, table[:1].assign(score=0.4), table)
    assert list(theirs.index) == [0, 2]
    assert list(theirs["score"]) == pytest.approx([0.4, champion.predict(talking).score], abs=1e-4)
    assert "too little data" in reasons_against(theirs, table)[0]
