# SPDX-License-Identifier: MIT
"""One batch over several cores."""

import os
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

from . import batches, nrt
from .module import misuse, traced
from .placement import Placement
from .structure import unflatten


def core_of(device_id: int | str, visible: int) -> int:
    match = re.fullmatch(r"(?:nc:)?([0-9]+)", str(device_id))
    if not match or int(match[1]) >= visible:
        raise ValueError(
            f"device_ids has {device_id!r}, and this process has {visible} cores, counted from 0; "
            "give numbers, or names such as 'nc:0'"
        )
    return int(match[1])


class DataParallel(torch.nn.Module):  # type: ignore[misc]
    """A replica on each core. A call splits its inputs on `dim`, and joins the results."""

    def __init__(
        self,
        model: torch.nn.Module,
        device_ids: Iterable[int | str] | None = None,
        dim: int = 0,
        set_dynamic_batching: bool = True,
    ) -> None:
        super().__init__()
        self.module, self.dim = traced(model, "DataParallel"), dim
        if self.module.states:
            raise ValueError(
                "a model with input_output_aliases runs on one core, since each piece of a batch "
                "would renew its state; load a copy for each core"
            )
        visible = nrt.process.start().core_count
        ids = range(max(visible, 1)) if device_ids is None else device_ids
        self.device_ids = [core_of(each, visible) for each in ids]
        if not self.device_ids:
            raise ValueError("device_ids is empty; name a core, or pass None for all")
        self.is_dynamic = set_dynamic_batching and dim == 0
        self.num_workers = 2 * len(self.device_ids)
        # Without dynamic batching, the size of a piece. None is the batch over the cores.
        self.split_size: int | None = None
        self.placement = Placement(self.module.loader, self.device_ids)
        self.placement.load()
        self.pools: dict[tuple[int, int], ThreadPoolExecutor] = {}

    def disable_dynamic_batching(self) -> None:
        self.is_dynamic = False

    def pool(self) -> ThreadPoolExecutor:
        """A forked child lacks the threads of its parent's."""
        key = os.getpid(), self.num_workers
        if not (pool := self.pools.get(key)):
            pool = ThreadPoolExecutor(self.num_workers, "vneuron-parallel")
            self.pools = {key: pool}
        return pool

    def forward(self, *inputs: Any, **named: Any) -> Any:
        if named or torch._C._get_tracing_state():
            raise misuse(named)
        bucket, tensors = self.module.bind(inputs)
        run = self.module.runner(self.placement, bucket)
        if self.is_dynamic or (self.module.settings.dynamic_batch and self.dim == 0):
            results = batches.run_in_pieces(bucket, tensors, run, self.pool().map)
        else:
            batch = batches.batch_of((tensor.shape for tensor in tensors), self.dim)
            size = self.split_size or max(1, batch // len(self.device_ids))
            pieces = batches.split(tensors, size, self.dim)
            results = batches.joined(self.pool().map(run, pieces), self.dim)
        return unflatten(bucket.output_form, iter(results))

    def __reduce__(self) -> tuple[Any, ...]:
        return DataParallel, (self.module, self.device_ids, self.dim, self.is_dynamic)
