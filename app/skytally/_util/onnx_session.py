"""Loading an ONNX graph, on the CPU or on one of onnxruntime's accelerators."""

from pathlib import Path
from typing import NamedTuple

import onnxruntime

from skytally._util.files import make_folder
from skytally._util.folders import cache_folder
from skytally.errors import SkytallyError


class Provider(NamedTuple):
    name: str
    label: str
    is_cuda: bool = False


CPU = Provider("CPUExecutionProvider", "CPU")
CUDA = Provider("CUDAExecutionProvider", "CUDA, onnxruntime", True)
TENSORRT = Provider("TensorrtExecutionProvider", "CUDA, TensorRT", True)
# CUDA comes before TensorRT, which first spends minutes building an engine.
ACCELERATORS = (
    CUDA,
    TENSORRT,
    Provider("DmlExecutionProvider", "DirectML"),
    Provider("CoreMLExecutionProvider", "CoreML"),
)


def offered_accelerators() -> list[Provider]:
    return [
        provider
        for provider in ACCELERATORS
        if provider.name in onnxruntime.get_available_providers()
    ]


def first_line(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")


def _settings(provider: Provider) -> dict[str, str]:
    if provider == CUDA:
        return {"cudnn_conv_algo_search": "HEURISTIC"}  # trying every algorithm is slow to start
    if provider == TENSORRT:
        return {
            "trt_engine_cache_enable": "True",
            "trt_engine_cache_path": str(make_folder(cache_folder("tensorrt"))),
        }
    return {}


def open_session(
    graph: Path, threads: int = 1, provider: Provider = CPU
) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.enable_mem_pattern = False  # it would keep a plan, and its memory, for each window size
    options.log_severity_level = 4  # failures arrive as exceptions
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        if provider.is_cuda:
            onnxruntime.preload_dlls()
        session = onnxruntime.InferenceSession(
            graph, options, [(provider.name, _settings(provider))], enable_fallback=False
        )
    except Exception as error:  # onnxruntime's exceptions share no narrower base
        what = (
            "is not a usable ONNX model"
            if provider == CPU
            else f"does not load on {provider.label}"
        )
        raise SkytallyError(f"{graph} {what}: {first_line(error)}.") from error
    if provider.name not in session.get_providers():
        raise SkytallyError(
            f"onnxruntime offers {provider.label}, but its libraries do not load; install them."
        )
    return session
