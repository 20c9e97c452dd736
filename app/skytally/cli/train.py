"""`skytally train`."""

import importlib.util
from argparse import Namespace
from pathlib import Path

from tqdm import tqdm

from skytally.errors import SkytallyError
from skytally.files import make_folder
from skytally.training.metrics import mean_ap
from skytally.training.recipe import read_recipe


def run(arguments: Namespace) -> int:
    recipe = read_recipe(arguments.recipe)
    if not all(map(importlib.util.find_spec, ("torch", "safetensors", "onnx", "huggingface_hub"))):
        raise SkytallyError(
            'Training needs the train extra: pip install ".[train]" in Skytally\'s folder.'
        )
    import torch

    from skytally.training.loop import BEST, train
    from skytally.training.publish import publish

    use_cuda = arguments.device != "cpu" and torch.cuda.is_available()
    if arguments.device == "cuda" and not use_cuda:
        raise SkytallyError(
            "CUDA cannot be used: torch finds no NVIDIA card, or is built without CUDA."
        )
    data = arguments.data or arguments.recipe.parent
    folder = make_folder(arguments.output or Path("runs") / recipe.id)
    device = torch.device("cuda" if use_cuda else "cpu")
    with tqdm(
        total=recipe.steps, desc=f"{recipe.id} on {device}", unit="step", disable=None
    ) as bar:
        for progress in train(recipe, data, folder, device):
            bar.set_postfix(progress.losses, refresh=False)
            bar.update(progress.step - bar.n)
            if progress.scores is not None:
                bar.write(f"step {progress.step}: mAP50 {mean_ap(progress.scores):.3f}")
    publish(recipe, data, folder / BEST, folder / "model")
    print(f"Use it with: skytally detect --model {folder / 'model'}")
    return 0
