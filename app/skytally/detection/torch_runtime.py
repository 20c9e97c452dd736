"""Runs a network from its trainable weights through torch, which is how CUDA is reached."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from skytally import nets
from skytally.card import Card
from skytally.detection.detections import Detections
from skytally.detection.runtime import Runtime, Sighting, padded_to_stride, usable_cores
from skytally.detection.session import first_line
from skytally.errors import SkytallyError
from skytally.raster.stretch import Bytes


class TorchRuntime(Runtime):
    def __init__(self, card: Card, weights: Path, device: str = "cuda") -> None:
        self._device = torch.device(device)
        self._network = nets.build(card.architecture or "", len(card.classes)).eval()
        try:
            self._network.load_state_dict(load_file(weights))
            self._network.to(self._device)
            if self._device.type == "cuda":
                self.device = f"CUDA ({torch.cuda.get_device_name(self._device)})"
        except (OSError, SafetensorError, RuntimeError, AssertionError) as error:
            raise SkytallyError(
                f"Cannot load {weights} on {device}: {first_line(error)}."
            ) from error
        self.workers = min(usable_cores(), 8)  # these mostly read, to keep the GPU fed

    def detect(self, pixels: Bytes, floor: float) -> Sighting:
        try:
            with torch.inference_mode():
                batch = torch.from_numpy(padded_to_stride(pixels)).to(self._device)
                with torch.autocast("cuda", torch.float16, enabled=batch.is_cuda):
                    maps = self._network.predict(batch)
                rows = self._network.decode(maps, torch.tensor(floor)).cpu().numpy()
        except RuntimeError as error:
            raise SkytallyError(f"{self.device} failed: {first_line(error)}.") from error
        return Sighting(Detections.from_rows(rows[:, 1:]))
