"""The networks of a model, one or several, as a single source of evidence."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from liptell.bundle import Member
from liptell.clips.clip import Clip
from liptell.core.errors import LiptellError
from liptell.family.config import FamilyConfig
from liptell.family.contract import Network
from liptell.family.evidence import Evidence, Modality, Trace
from liptell.family.lookup import family_class, family_config
from liptell.nn.device import best_device


def build_network(family: str, config: FamilyConfig, weights: Mapping[str, Tensor]) -> Network:
    network: Network = family_class(family, "model")(config)
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise LiptellError(f"These are not the weights of this {family} model: {error}") from None
    return network.to(best_device()).eval()


@torch.inference_mode()
def examine(network: Network, clip: Clip) -> Evidence | None:
    evidence = network.examine(clip)
    if evidence and not math.isfinite(evidence.logit):  # it would compare as below any threshold
        raise LiptellError("The model gave a score that is not a number; its weights are damaged.")
    return evidence


class Ensemble:
    def __init__(self, members: Sequence[Member], weights: Mapping[str, Tensor]) -> None:
        """Each name in `weights` starts with its member's family and a dot."""
        self._shares = [member.share for member in members]
        self._networks = []
        for member in members:
            own = {
                k.partition(".")[2]: v
                for k, v in weights.items()
                if k.startswith(f"{member.family}.")
            }
            config = family_config(member.family, member.config, "the model's configuration")
            self._networks.append(build_network(member.family, config, own))

    def examine(self, clip: Clip) -> Evidence | None:
        return fuse([examine(network, clip) for network in self._networks], self._shares)


def fuse(opinions: Sequence[Evidence | None], shares: Sequence[float]) -> Evidence | None:
    """The weighted mean of the logits. A member with one joint output lends it to each stream."""
    given = [(each, share) for each, share in zip(opinions, shares, strict=True) if each]
    if not given:
        return None
    traces: dict[Modality, Trace] = {}
    for modality in sorted({modality for each, _ in given for modality in each.traces}):
        lent = [
            (found, share)
            for each, share in given
            if (
                found := each.traces.get(modality)
                or (len(each.traces) == 1 and each.traces.get("both"))
            )
        ]
        weights = [share for _, share in lent]
        timelines = np.ma.masked_invalid([found.timeline for found, _ in lent])
        traces[modality] = Trace(
            float(np.average([found.logit for found, _ in lent], weights=weights)),
            np.ma.filled(np.ma.average(timelines, 0, weights), np.nan),
        )
    logit = np.average([each.logit for each, _ in given], weights=[share for _, share in given])
    return Evidence(float(logit), traces)
