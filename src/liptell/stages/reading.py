"""Keeping a store of clips in step with a list of videos."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from liptell.clips.clip import Clip
from liptell.clips.marks import FINGERPRINTS
from liptell.clips.shards import Arrays
from liptell.clips.spec import ClipSpec
from liptell.clips.store import clip_arrays
from liptell.clips.update import Outcome, stamp, update_shards
from liptell.core.cores import cores
from liptell.core.errors import MediaError
from liptell.core.files import digest
from liptell.core.progress import track
from liptell.media.cluster import run_anywhere
from liptell.media.pool import ReaderPool


def contents(paths: Iterable[str]) -> dict[str, str]:
    """The digest of each file or, of one that cannot be opened, the reason."""

    def content(path: str) -> str:
        try:
            return digest(Path(path))
        except OSError as error:
            return str(error)

    paths = list(dict.fromkeys(paths))
    with ThreadPoolExecutor(cores()) as threads:
        return dict(zip(paths, threads.map(content, paths), strict=True))


def update_clips(
    folder: Path,
    paths: Sequence[str],
    spec: ClipSpec,
    plan: str,
    pool: ReaderPool,
    fewer_views: Mapping[str, ClipSpec] | None = None,
) -> dict[str, MediaError]:
    """Read the videos that the store lacks. Returns why any could not be read.

    `plan` stands for the stage's code and the versions of its libraries. `fewer_views` has, by
    path, the specification of each video that needs less than `spec`.
    """
    specs = dict.fromkeys(paths, spec) | dict(fewer_views or {})

    def read(missing: list[str]) -> Iterator[Outcome]:
        jobs = [partial(_read, Path(path).absolute(), specs[path]) for path in missing]
        outcomes = track(run_anywhere(jobs, pool), "Reading", len(jobs))
        for job, outcome in zip(jobs, outcomes, strict=True):
            if isinstance(outcome, MediaError) and outcome.code == "timeout":
                outcome = pool.run(job)  # the machine may have been busy
            yield (
                outcome if isinstance(outcome, MediaError) else clip_arrays(outcome[0]) | outcome[1]
            )

    recipes = {each: stamp(plan, each) for each in set(specs.values())}
    stamps = {
        path: stamp(recipes[specs[path]], content) for path, content in contents(paths).items()
    }
    return update_shards(folder, spec, stamps, read)


def _read(path: Path, spec: ClipSpec) -> tuple[Clip, Arrays]:
    # These bring in torch, which only a worker needs.
    from liptell.media.fingerprints import Thumbnails, sound_fingerprint
    from liptell.media.read import read_clip

    thumbnails = Thumbnails()
    clip = read_clip(path, spec, thumbnails)
    return clip, {
        FINGERPRINTS["video"]: thumbnails.fingerprint(),
        FINGERPRINTS["audio"]: sound_fingerprint(clip.audio),
    }
