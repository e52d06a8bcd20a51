# SPDX-License-Identifier: MIT
"""Which core "neuron:N" is: the process's core N, or for a rank of a job, its only one."""

import os

import torch

from vneuron._cores import visible_cores

from .. import nrt

# Without torchrun's LOCAL_RANK, only init_process_group() shows that this process is a rank.
has_joined = False


def is_rank() -> bool:
    return has_joined or "LOCAL_RANK" in os.environ


def running() -> nrt.Runtime | None:
    runtime = nrt.process.runtime
    return runtime if runtime and runtime.is_open else None


def ask_for_one_core() -> None:
    """As on AWS it is core LOCAL_RANK, here counted among those that a scheduler has given."""
    cores, local = visible_cores(), os.environ.get("LOCAL_RANK")
    if local and len(cores) > 1:
        if int(local) >= len(cores):
            raise RuntimeError(
                f"LOCAL_RANK is {local}, and this node has {len(cores)} cores for the job; start "
                "fewer processes on it, or choose a larger instance with VNEURON_PROFILE"
            )
        os.environ["NEURON_RT_VISIBLE_CORES"] = str(cores[int(local)])
    os.environ["NEURON_RT_NUM_CORES"] = "1"


def count() -> int:
    if is_rank() and "LOCAL_WORLD_SIZE" in os.environ:
        return int(os.environ["LOCAL_WORLD_SIZE"])
    if runtime := running():
        return runtime.core_count
    wanted = os.environ.get("NEURON_RT_NUM_CORES", "")
    is_counted = wanted.isdecimal() and not os.environ.get("NEURON_RT_VISIBLE_CORES")
    return (int(wanted) if is_counted else 0) or len(visible_cores())


def check(index: int) -> None:
    if index and not is_rank() and index >= count():
        raise RuntimeError(
            f"there is no neuron:{index}, as this process has {count()} cores; "
            "choose a lower one, or raise NEURON_RT_NUM_CORES"
        )


def start(index: int) -> tuple[nrt.Runtime, int]:
    """The runtime, and its number for the core."""
    if is_rank() and not running():
        ask_for_one_core()
    runtime = nrt.process.start()
    check(index)
    if index:
        # PyTorch believes that there is one device, and has a thread for only that one's gradients.
        torch.autograd.set_multithreading_enabled(False)
    return runtime, 0 if is_rank() else index
