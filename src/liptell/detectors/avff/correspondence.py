"""Has pretraining learned which sound belongs to a face, and when?

Every excerpt in a trial is used once with its own partner and once with a wrong one of the same
length, so neither stream alone, nor a clip's length, can tell the two cases apart.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

from torch import Tensor

from liptell.clips.clip import Clip
from liptell.clips.windows import Window, stretches
from liptell.core.progress import track
from liptell.detectors.avff.config import Input

SHIFT_SECONDS = 0.4
MAX_SECONDS = 6

Embed = Callable[[Clip, Sequence[Window]], tuple[Tensor, Tensor]]
Excerpt = tuple[Clip, range]


def correspondence_trials(
    embed: Embed, shape: Input, clips: Sequence[Clip], speakers: Sequence[str]
) -> dict[str, tuple[list[float], list[float]]]:
    """Similarities of right and of wrong pairs: against other sound, and its own shifted."""
    trials: dict[str, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))

    def compare(trial: str, first: Excerpt, second: Excerpt) -> None:
        length = min(len(first[1]), len(second[1]))
        starts = range(0, max(length - shape.frames, 0) + 1, shape.frames // 4)
        (a1, v1), (a2, v2) = (
            embed(clip, [Window(shape.view, run[:length], run[i], shape.frames) for i in starts])
            for clip, run in (first, second)
        )
        right, wrong = trials[trial]
        right += [_similarity(a1, v1), _similarity(a2, v2)]
        wrong += [_similarity(a2, v1), _similarity(a1, v2)]

    shift = round(SHIFT_SECONDS * shape.fps)
    # In order of speaker, so that the other sentence is the same person's wherever there is one.
    excerpts = [
        (
            clips[i],
            max(stretches(clips[i].findings.spans, shape.view), key=len)[
                : round(MAX_SECONDS * shape.fps)
            ],
        )
        for i in sorted(range(len(clips)), key=speakers.__getitem__)
    ]
    for number, (clip, run) in track(enumerate(excerpts), "Correspondence", len(excerpts)):
        if len(run) >= 2 * shift:
            compare("shifted_audio", (clip, run[:-shift]), (clip, run[shift:]))
        if number % 2:
            compare("other_audio", excerpts[number - 1], (clip, run))
    return dict(trials)


def _similarity(audio: Tensor, video: Tensor) -> float:
    return float((audio * video).sum(-1).mean())
