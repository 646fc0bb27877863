"""How far to trust a model, in plain words."""

from collections.abc import Iterator, Mapping
from typing import Any

RARE = 0.01
"""A share of fakes that is more like real traffic's than a data set's is."""
FEW_SPEAKERS = 30


def in_plain_words(evaluation: Mapping[str, Any]) -> Iterator[str]:
    """From a dumped `Evaluation`. What to expect is the 95% interval."""
    result = evaluation["overall"]
    real, fake, intervals = result["real"], result["fake"], result["intervals"]
    if fake:
        least, most = intervals["recall"]
        yield (
            f"It caught {round(result['recall'] * fake)} of {fake} fakes. "
            f"Of more like them, expect it to catch {least:.0%} to {most:.0%}."
        )
    if real:
        fewest, worst = intervals["false_alarm_rate"]
        yield (
            f"It accused {round(result['false_alarm_rate'] * real)} of {real} real videos. "
            f"Of more like them, expect it to accuse {_percent(fewest)} to {_percent(worst)}."
        )
    if unjudged := round(result["inconclusive"] * (real + fake)):
        yield f"It could not judge {unjudged} of the {real + fake}, and called none of those fake."
    if real and fake:
        true = RARE * least / (RARE * least + (1 - RARE) * worst)
        yield (
            f"If 1 video in {1 / RARE:.0f} is fake, as few as {_percent(true)} of its alarms may "
            "be true. Have a person look before anyone is accused."
        )
    if (speakers := evaluation["speakers"]) == 1:
        yield "That rests on one person, and says nothing of others."
    elif 0 < speakers < FEW_SPEAKERS:
        yield f"That rests on {speakers} people. More would narrow the ranges."
    yield "Nothing here measures other generators, cameras or languages. Expect worse on them."


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.01 else f"{share:.0%}"
