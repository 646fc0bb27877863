"""What follows from the families listed in params.yaml."""

from liptell.clips.spec import ClipSpec
from liptell.core.layout import PARAMS
from liptell.core.settings import Params
from liptell.family.config import FamilyConfig
from liptell.family.lookup import family_config


def family_configs(params: Params) -> dict[str, FamilyConfig]:
    return {name: family_config(name, entry, PARAMS) for name, entry in params.families.items()}


def pretraining_spec(params: Params) -> ClipSpec:
    """For videos that are only pretrained on. They may be most of the data."""
    return clip_spec(params, *(each for each in family_configs(params).values() if each.pretrain))


def clip_spec(params: Params, *configs: FamilyConfig) -> ClipSpec:
    """One specification that serves all of these families."""
    views = sorted({config.input.view for config in configs}, key=lambda v: v.name)
    return ClipSpec(views=tuple(views), jpeg_quality=params.media.jpeg_quality)
