# SPDX-License-Identifier: MIT
"""OpenVINO on the CPU, in float32."""

import importlib
import sys
from collections.abc import Mapping

from nrt import Array
from workloads import Workload

# Importing either would report to Intel. OpenVINO does without them.
sys.modules.update(dict.fromkeys(["openvino.tools.ovc", "openvino_telemetry"]))  # type: ignore[arg-type]
openvino = importlib.import_module("openvino")


class OpenVino:
    def __init__(self, workload: Workload, threads: int) -> None:
        core = openvino.Core()
        model = core.read_model(workload.folder / "model.onnx")
        model.reshape({name: list(array.shape) for name, array in workload.inputs(0).items()})
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            # It would take bfloat16 on a CPU that has it.
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": threads,
            # It would pin the thread that the others run on too.
            "ENABLE_CPU_PINNING": False,
        }
        self.request = core.compile_model(model, "CPU", settings).create_infer_request()

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        outputs = self.request.infer(dict(inputs), share_inputs=True, share_outputs=True)
        return {port.any_name: array for port, array in outputs.items()}
