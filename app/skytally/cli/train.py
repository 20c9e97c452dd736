"""`skytally train`."""

from argparse import Namespace
from pathlib import Path

from tqdm import tqdm

from skytally._util.files import make_folder
from skytally.training.metrics import mean_ap
from skytally.training.needs import require_torch, training_device
from skytally.training.recipe import read_recipe


def run(arguments: Namespace) -> int:
    recipe = read_recipe(arguments.recipe)
    require_torch()
    from skytally.training.loop import BEST, train
    from skytally.training.publish import publish

    device = training_device(arguments.device)
    data = arguments.data or arguments.recipe.parent
    folder = make_folder(arguments.output or Path("runs") / recipe.id)
    with tqdm(
        total=recipe.steps, desc=f"{recipe.id} on {device}", unit="step", disable=None
    ) as bar:
        for progress in train(recipe, data, folder, device):
            bar.set_postfix(progress.losses, refresh=False)
            bar.update(progress.step - bar.n)
            if progress.scores is not None:
                bar.write(f"step {progress.step}: mAP50 {mean_ap(progress.scores):.3f}")
    publish(recipe, data, folder / BEST, folder / "model", device)
    print(f"Use it with: skytally detect --model {folder / 'model'}")
    return 0
