"""Runs a network from its trainable weights through torch, which is one way to CUDA."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from skytally import nets
from skytally._util.onnx_session import first_line
from skytally.catalog.card import Card
from skytally.errors import SkytallyError
from skytally.geo.boxes import Floats
from skytally.inference.batching import BatchedRuntime
from skytally.nets.detector import any_shape
from skytally.raster.stretch import Bytes


class TorchRuntime(BatchedRuntime):
    def __init__(self, card: Card, weights: Path, device: str = "cuda", half: bool = True) -> None:
        super().__init__()
        self._device = torch.device(device)
        self._network = nets.for_card(card).eval()
        try:
            self._network.load_state_dict(load_file(weights))
            precision = torch.float16 if half else torch.float32
            self._network.to(self._device, precision)
            if self._device.type == "cuda":
                self.device = f"CUDA, torch ({torch.cuda.get_device_name(self._device)})"
        except (OSError, SafetensorError, RuntimeError, AssertionError) as error:
            raise SkytallyError(
                f"Cannot load {weights} on {device}: {first_line(error)}."
            ) from error

    @torch.inference_mode()
    def run_batch(self, pixels: Bytes, min_score: float) -> Floats:
        batch = torch.from_numpy(pixels).to(self._device)
        with any_shape():
            return self._network(batch, torch.tensor(min_score)).cpu().numpy()
