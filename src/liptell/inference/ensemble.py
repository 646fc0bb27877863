"""The networks of a model, one or several, as a single source of evidence."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from liptell.bundle import Member, Precision
from liptell.clips.clip import Clip
from liptell.core.errors import LiptellError
from liptell.core.work import steps
from liptell.family.config import FamilyConfig
from liptell.family.contract import Network
from liptell.family.evidence import Evidence, Modality, Trace
from liptell.family.lookup import as_trained, family_class, family_config
from liptell.inference.runtime import accelerate, available, is_accelerated
from liptell.nn.device import best_device

EMBEDDING_WIDTH = 32


def build_network(
    family: str,
    config: FamilyConfig,
    weights: Mapping[str, Tensor],
    device: torch.device | None = None,
) -> Network:
    network: Network = family_class(family, "model")(config)
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise LiptellError(f"These are not the weights of this {family} model: {error}") from None
    return network.to(device or best_device()).eval()


@torch.inference_mode()
def examine(network: Network, clip: Clip) -> Evidence | None:
    evidence = network.examine(clip)
    if evidence and not math.isfinite(evidence.logit):  # it would compare as below any threshold
        raise LiptellError("The model gave a score that is not a number; its weights are damaged.")
    return evidence


class Ensemble:
    def __init__(
        self,
        members: Sequence[Member],
        weights: Mapping[str, Tensor],
        precision: Precision,
        device: torch.device | None = None,
    ) -> None:
        """Each name in `weights` starts with its member's family and a dot."""
        self._members = members
        self._networks = []
        for member in members:
            own = {
                k.partition(".")[2]: v
                for k, v in weights.items()
                if k.startswith(f"{member.family}.")
            }
            family = as_trained(member.family, member.code)
            config = family_config(family, member.config, "the model's configuration")
            self._networks.append(build_network(family, config, own, device))
        self._exact = available(precision, self._networks[0].device) == "fp32"
        for network in self._networks:
            accelerate(network, precision)

    def weights(self) -> dict[str, Tensor]:
        return {
            f"{member.family}.{name}": tensor.cpu()
            for member, network in zip(self._members, self._networks, strict=True)
            for name, tensor in network.state_dict().items()
        }

    @property
    def accelerated(self) -> bool:
        """Whether there are heavy parts, and none that has been used fell back to torch."""
        return any(each.heavy() for each in self._networks) and all(
            map(is_accelerated, self._networks)
        )

    def examine(self, clip: Clip) -> Evidence | None:
        if not self._exact:  # stored features are exact, and not what would be served
            clip = replace(clip, features={})
        return fuse([examine(network, clip) for network in steps(self._networks)], self._members)


def _compact(embedding: NDArray[np.float32]) -> NDArray[np.float32]:
    """A fixed random projection, which keeps distances, of the embedding's direction."""
    return _projection(len(embedding)) @ embedding / (np.linalg.norm(embedding) + np.float32(1e-9))


@cache
def _projection(width: int) -> NDArray[np.float32]:
    # Unlike a Generator's, RandomState's numbers are promised never to change.
    normal = np.random.RandomState(width).normal(size=(EMBEDDING_WIDTH, width))
    return (normal / math.sqrt(EMBEDDING_WIDTH)).astype(np.float32)


def fuse(opinions: Sequence[Evidence | None], members: Sequence[Member]) -> Evidence | None:
    """The weighted mean of the logits. A member with one joint output lends it to each stream."""
    pairs = list(zip(opinions, members, strict=True))
    given = [(each, member.share) for each, member in pairs if each]
    if not given:
        return None
    traces: dict[Modality, Trace] = {}
    # Alone in a trace of its own, such a member would propose segments whatever its share.
    with_streams = [each for each, _ in given if set(each.traces) != {"both"}]
    for modality in sorted(
        {name for each in with_streams or [given[0][0]] for name in each.traces}
    ):
        lent = [
            (found, share)
            for each, share in given
            if (found := each.traces.get(modality if each in with_streams else "both"))
        ]
        weights = [share for _, share in lent]
        timelines = np.ma.masked_invalid([found.timeline for found, _ in lent])
        traces[modality] = Trace(
            float(np.average([found.logit for found, _ in lent], weights=weights)),
            np.ma.filled(np.ma.average(timelines, 0, weights), np.nan),
        )
    logit = sum(
        member.share * (each.logit if each else member.typical_real) for each, member in pairs
    )
    embedding = np.sum([share * _compact(each.embedding) for each, share in given], axis=0)
    return Evidence(logit, traces, embedding)
