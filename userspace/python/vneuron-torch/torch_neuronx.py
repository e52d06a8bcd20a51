# SPDX-License-Identifier: MIT
"""AWS Neuron's PyTorch interface for Inf2 and Trn1, on vneuron's virtual devices.

>>> traced = torch_neuronx.trace(model, example)
>>> torch.jit.save(traced, "model.pt")
"""

import vneuron_torch

vneuron_torch.refuse_to_shadow()

from vneuron import __version__
from vneuron_torch import exposure, native
from vneuron_torch.analysis import analyze
from vneuron_torch.controls import (
    async_load,
    dynamic_batch,
    lazy_load,
    move_trace_to_device,
    multicore_context,
    neuron_cores_context,
    replace_weights,
    set_multicore,
    set_neuron_cores,
)
from vneuron_torch.native.module import current_device, device_count, set_device, synchronize
from vneuron_torch.parallel import DataParallel
from vneuron_torch.partition import PartitionerConfig
from vneuron_torch.tracing import BucketModelConfig, bucket_model_trace, trace

__all__ = [
    "BucketModelConfig",
    "DataParallel",
    "PartitionerConfig",
    "__version__",
    "analyze",
    "async_load",
    "bucket_model_trace",
    "current_device",
    "device_count",
    "dynamic_batch",
    "lazy_load",
    "move_trace_to_device",
    "multicore_context",
    "neuron_cores_context",
    "replace_weights",
    "set_device",
    "set_multicore",
    "set_neuron_cores",
    "synchronize",
    "trace",
]

native.register()
exposure.expose(__name__)
exposure.add_module(f"{__name__}.xla_impl", {})
exposure.add_module(f"{__name__}.xla_impl.trace", {name: globals()[name] for name in __all__})
exposure.add_module(f"{__name__}.xla_impl.data_parallel", {"DataParallel": DataParallel})
