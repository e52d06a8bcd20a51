# SPDX-License-Identifier: MIT
"""What a device's folder in sysfs must hold, with the module and under `vneuron exec`."""

import re

from profiles import PROFILES

HOST_CATEGORIES = """application_memory constants dma_buffers dma_rings driver_memory notifications
    tensors uncategorized"""
DEVICE_CATEGORIES = """collectives constants dma_rings driver_memory model_code
    model_shared_scratchpad nonshared_scratchpad notifications runtime_memory tensors
    uncategorized"""
OTHER_INFO = """inference_count model_load_count flop_count nc_time_in_use reset_req_count
    reset_fail_count"""
STATUSES = """success failure timeout exec_bad_input unsupported_neff_version hw_error generic_error
    resource_error resource_nc_error invalid_error oob_error hw_collectives_error hw_hbm_ue_error
    hw_repairable_hbm_ue_error hw_nc_ue_error hw_dma_abort_error execute_completed_with_error
    execute_completed_with_num_error execute_failed_to_queue execute_sw_nq_overflow
    execute_sw_semaphore_error execute_sw_event_error execute_sw_psum_collision
    execute_sw_sequencer_fatal"""
ECC = """mem_ecc_corrected mem_ecc_uncorrected mem_ecc_repairable_uncorrected sram_ecc_corrected
    sram_ecc_uncorrected"""
NAMES = {
    "inf1": ["NDv1", "NCv1", "Inf1", "Inferentia"],
    "trn1": ["NDv2", "NCv2", "Trn1", "Trainium1"],
    "inf2": ["NDv3", "NCv2", "Inf2", "Inferentia2"],
    "trn2": ["NDv3", "NCv3", "Trn2", "Trainium2"],
    "trn3": ["NDv4", "NCv4", "Trn3", "Trainium3"],
}
ZERO = ("644", "0\n")


def idle_counters(cores):
    """The counter files of a device, as AWS's driver names them."""
    memory = [f"stats/memory_usage/host_mem/{name}" for name in HOST_CATEGORIES.split()]
    counts = []
    for stats in (f"neuron_core{core}/stats" for core in range(cores)):
        memory += [f"{stats}/memory_usage/{place}" for place in ("host_mem", "device_mem")]
        memory += [f"{stats}/memory_usage/device_mem/{name}" for name in DEVICE_CATEGORIES.split()]
        counts += [f"{stats}/other_info/{name}" for name in OTHER_INFO.split()]
        counts += [f"{stats}/status/{name}" for name in STATUSES.split()]
    files = [f"{folder}/{name}" for folder in memory + counts for name in ("total", "present")]
    return dict.fromkeys(files + [f"{folder}/peak" for folder in memory], ZERO)


def assert_idle_tree(tree, profile):
    """Of device 0. The tree has the mode and the text of each file."""
    chip, _, links = PROFILES[profile]
    device_arch, core_arch, instance, device = (("644", f"{n}\n") for n in NAMES[profile[:4]])
    cores = chip.physical_cores
    expected = idle_counters(cores) | {
        "core_count": ("444", str(cores)),
        "connected_devices": ("444", ", ".join(map(str, links[0])) + "\n"),
        "reset": ("600", "1\n"),
        "info/notify_delay": ("644", "-1\n"),
        "info/architecture/arch_type": device_arch,
        "info/architecture/instance_type": instance,
        "info/architecture/device_name": device,
        **{f"neuron_core{core}/info/architecture/arch_type": core_arch for core in range(cores)},
    }
    if instance != ("644", "Inf1\n"):
        assert re.fullmatch(r"[0-9a-f]{16}\n", tree.pop("info/serial_number")[1])
        expected |= {f"stats/hardware/{name}": ZERO for name in ECC.split()}
        for health in ("health_status", "stats/hardware/health_status"):
            assert 0 <= int(tree.pop(f"{health}/healthcheck_heartbeat")[1]) < 256
            expected |= {f"{health}/ecc_counters/{name}": ZERO for name in ECC.split()}
            expected[f"{health}/hw_error_event"] = ZERO
            expected[f"{health}/unhealthy_components"] = ("644", "\n")
    for name in ("utilization", "utilization_raw"):
        power = tree.pop(f"stats/power/{name}")[1]
        assert re.fullmatch(r"POWER_STATUS_NO_DATA,\d+(,0\.00){3}\n", power)
    major = re.fullmatch(r"(\d+):0\n", tree.pop("dev")[1])[1]
    assert tree.pop("uevent")[1] == f"MAJOR={major}\nMINOR=0\nDEVNAME=neuron0\n"
    assert tree == expected
