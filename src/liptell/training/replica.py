"""A rank's copy of a phase, made to learn as one process would from the whole batch."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from liptell.family.contract import Phase
from liptell.nn import ranks

BATCH_NORMS = nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d
DROPOUTS = nn.Dropout, nn.Dropout1d, nn.Dropout2d, nn.Dropout3d


def replicated(phase: Phase, device: torch.device) -> DistributedDataParallel:
    """Changes `phase` in place, but not the names or values of its weights."""
    if device.type == "cuda":
        nn.SyncBatchNorm.convert_sync_batchnorm(phase)
    for layer in phase.modules():
        if isinstance(layer, BATCH_NORMS):
            layer.forward = partial(_batch_norm, layer)  # type: ignore[method-assign]
        elif isinstance(layer, DROPOUTS):
            layer.forward = partial(_dropout, layer)  # type: ignore[method-assign]
    # Which weights take part depends on the family and on its ablations.
    return DistributedDataParallel(phase, find_unused_parameters=True)


def _batch_norm(layer: Any, x: Tensor) -> Tensor:
    """With the whole batch's statistics. Torch's own `SyncBatchNorm` runs only on a GPU."""
    if not layer.training:
        plain: Tensor = type(layer).forward(layer, x)
        return plain
    values = x.float().movedim(1, -1)
    moments = torch.var_mean(values, tuple(range(x.ndim - 1)), correction=0)
    variances, means = ranks.gathered(torch.stack(moments)[None]).unbind(1)
    mean, variance = means.mean(0), variances.mean(0) + means.var(0, correction=0)
    seen = ranks.whole(x.numel() // len(mean))
    layer.running_mean.lerp_(mean.detach(), layer.momentum)
    layer.running_var.lerp_(variance.detach() * seen / (seen - 1), layer.momentum)
    layer.num_batches_tracked += 1
    scale = layer.weight * (variance + layer.eps).rsqrt()
    normal = torch.addcmul(layer.bias, values - mean, scale).movedim(-1, 1).to(x.dtype)
    return normal.contiguous() if x.ndim == 3 else normal  # as torch lays it out, for `_dropout`


def _dropout(layer: Any, x: Tensor) -> Tensor:
    """With its share of the whole batch's mask. Otherwise every rank would drop the same places."""
    if not layer.training:
        return x
    shape = ranks.whole(len(x)), *x.shape[1:]
    order = [0, *(axis for axis in x.dim_order() if axis)]  # a mask is drawn in memory's order
    ones = torch.empty_permuted(shape, order, dtype=x.dtype, device=x.device).fill_(1)
    return x * ranks.own(type(layer).forward(layer, ones))
