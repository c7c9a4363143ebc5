"""geoai's own change-detection loop, carrying a network in plain PyTorch. speed.py runs this.

Its loop is used unchanged; only the loading of its model is replaced. The trial network is
untrained, which does not change its speed, and it flags nothing, which spares geoai all polygons.
"""

import sys
from pathlib import Path

import torch
from geoai.change_detection import ChangeStarDetection
from groundshift.models.networks import create_network
from groundshift.models.networks.siamese import Pyramid
from groundshift.models.registry import find_model
from groundshift.models.weights import load_network


class Trial(torch.nn.Module):
    """Three stages of ResNet-18 at full size, |a - b| and a + b, a 48-wide decoder."""

    def __init__(self) -> None:
        super().__init__()
        self.parts = create_network("siamese", 3, zoom=1.0, widths=(48,) * 4)

        self.decoder = Pyramid(self.parts.fusion.channels[1:], [48] * 3, depth=1)
        self.head = torch.nn.Conv2d(48, 16, 1)

    def forward(self, before: torch.Tensor, after: torch.Tensor) -> tuple[torch.Tensor]:
        maps = self.parts.encoder(torch.cat([before, after]) / 255)[1:]
        fused = self.parts.fusion([m[:1] for m in maps], [m[1:] for m in maps])
        return (torch.pixel_shuffle(self.head(self.decoder(fused)), 4) - 99,)


class Detection(ChangeStarDetection):
    def _init_model(self) -> None:
        model = find_model("buildings")
        network = Trial() if self.model_name == "trial" else load_network(model.card, model.folder)
        network.eval().to(self.device)

        def predict(pair: torch.Tensor) -> dict[str, torch.Tensor]:
            change = network(pair[:, :3], pair[:, 3:])[0].mean(1, keepdim=True).sigmoid()
            return dict.fromkeys(
                ["change_prediction", "t1_semantic_prediction", "t2_semantic_prediction"], change
            )

        self.model, self._device = predict, self.device
        self._preprocess = lambda **images: {
            name: torch.from_numpy(image).permute(2, 0, 1).float() for name, image in images.items()
        }


if __name__ == "__main__":
    before, after, output, name, device = sys.argv[1:]
    Path(output).mkdir()
    Detection(name, device).predict(
        before, after, f"{output}/change.tif", output_vector=f"{output}/change.gpkg"
    )
