"""`skytally doctor`."""

import platform
from argparse import Namespace
from importlib import metadata

WHEELS_THAT_CLASH = (
    "onnxruntime",
    "onnxruntime-gpu",
    "onnxruntime-directml",
    "onnxruntime-openvino",
)


def _installed(names: tuple[str, ...]) -> dict[str, str]:
    return {name: found.version for name in names for found in metadata.distributions(name=name)}


def run(_: Namespace) -> int:
    wheels = _installed(WHEELS_THAT_CLASH)
    versions = (
        _installed(("skytally", "rasterio", "PySide6-Essentials", "torch", "distributed")) | wheels
    )
    print(f"Python {platform.python_version()} on {platform.system()} {platform.machine()}")
    print(", ".join(f"{name} {version}" for name, version in versions.items()))
    if len(wheels) > 1:
        print(
            f"Problem: {' and '.join(wheels)} overwrite each other's files. "
            "Uninstall all of them, then install one."
        )

    # Only now, since wheels that clash may not import.
    from skytally._util.onnx_session import offered_accelerators
    from skytally.catalog.models import list_models
    from skytally.inference.devices import has_nvidia_card, load_runtime
    from skytally.inference.runtime import usable_cores

    print(f"CPU: {usable_cores()} cores")
    print(f"NVIDIA driver: {'found' if has_nvidia_card() else 'not found'}")
    offered = "; ".join(provider.label for provider in offered_accelerators())
    print(f"onnxruntime's accelerators: {offered or 'none'}")
    models, problems = list_models()
    for model in models:
        runtime, advice = load_runtime(model)
        print(f"{model.card.id} runs on: {runtime.device}. {advice or ''}".rstrip())
    for problem in problems:
        print(f"Problem: {problem}")
    return int(len(wheels) > 1 or bool(problems))
