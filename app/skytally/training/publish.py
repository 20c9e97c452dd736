"""Turns trained weights into a model folder: the ONNX graph, the weights and the card."""

import warnings
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import nn

from skytally import nets
from skytally._util.files import make_folder, written_aside
from skytally.catalog.card import CARD, GRAPH, HALF_GRAPH, WEIGHTS, Card, ClassCard, write_card
from skytally.training.crops import Batches
from skytally.training.pool import read_pictures, read_pools
from skytally.training.quantise import quantise
from skytally.training.recipe import Recipe
from skytally.training.trainer import save_tensors
from skytally.training.validation import validate

# With fewer examples than this, the best threshold is mostly luck.
ENOUGH_OBJECTS = 100
USUAL_THRESHOLD = 0.4


def export_onnx(network: nn.Module, path: Path) -> None:
    example = torch.zeros(1, 3, 64, 64, dtype=torch.uint8), torch.tensor(1e-6)
    with written_aside(path) as draft, warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            example,
            str(draft),
            input_names=["pixels", "floor"],
            output_names=["detections"],
            dynamic_axes={
                "pixels": {0: "batch", 2: "height", 3: "width"},
                "detections": {0: "count"},
            },
            opset_version=18,
            dynamo=False,
        )


def publish(recipe: Recipe, data: Path, weights: Path, folder: Path, device: torch.device) -> Card:
    network = nets.build(recipe.architecture, len(recipe.classes), recipe.size, recipe.off).eval()
    network.load_state_dict(load_file(weights))
    scores = validate(network.to(device), read_pictures(data / recipe.validation, recipe), recipe)
    thresholds = {
        name: round(score.best_threshold, 2)
        for name, score in scores.items()
        if score.objects >= ENOUGH_OBJECTS
    }
    card = Card(
        id=recipe.id,
        summary=recipe.summary,
        architecture=recipe.architecture,
        resolution=recipe.resolution,
        size=recipe.size,
        off=recipe.off,
        assumed_gsd=recipe.assumed_gsd,
        coarse_pass=recipe.coarse_pass,
        max_enlargement=recipe.max_enlargement,
        tile=recipe.tile,
        soft_nms="soft-nms" in network.on,
        classes=[
            ClassCard(
                name,
                spec.threshold or thresholds.get(name, USUAL_THRESHOLD),
                spec.length_m,
                spec.coarsest_gsd,
                spec.logit_per_octave,
            )
            for name, spec in recipe.classes.items()
        ],
        scores={recipe.validation: {name: round(score.ap50, 3) for name, score in scores.items()}},
        data=", ".join(dict.fromkeys(source.folder for source in recipe.train)),
        credit=recipe.credit,
        terms=recipe.terms,
    )
    write_model(network.cpu(), card, make_folder(folder))
    if network.int8_parts:
        quantise(folder / GRAPH, network.int8_parts, Batches(recipe, read_pools(recipe, data)))
    return card


def write_model(network: nn.Module, card: Card, folder: Path) -> None:
    export_onnx(network, folder / GRAPH)
    save_tensors(network.state_dict(), folder / WEIGHTS)
    export_onnx(network.half(), folder / HALF_GRAPH)
    write_card(card, folder / CARD)
