"""Runs a family's frozen encoders, if it has any, over every clip once."""

from collections.abc import Iterator

from liptell.clips.shards import Arrays
from liptell.clips.store import ClipStore
from liptell.clips.update import stamp, update_shards
from liptell.core import layout
from liptell.core.files import digest
from liptell.core.settings import Params
from liptell.stages.configuration import family_configs
from liptell.stages.fingerprint import model_mentions


def run(params: Params, family: str) -> None:
    config, store = family_configs(params)[family], ClipStore(layout.CLIPS, layout.FORGED_CLIPS)

    def encode(keys: list[str]) -> Iterator[Arrays]:
        from liptell.stages.encoding import encoded  # torch takes seconds

        return encoded(family, config, store, keys)

    recipe = stamp(digest(layout.PLAN / f"encode-{family}.json"), config.input, config.backbone)
    clips = store.digests if model_mentions(family, "load_frozen") else {}
    stamps = {key: stamp(recipe, content) for key, content in clips.items()}
    update_shards(layout.FEATURES / family, store.spec, stamps, encode)
