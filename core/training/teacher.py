"""Model-labelled buildings: what a trained model finds on a place beside bare ground."""

import cv2
import numpy as np
import torch

from ...models.registry import Model
from ...models.weights import load_network
from .calibration import predict
from .datasets import Place, as_mask

SURE_NO, SURE_YES = -2.6, -0.8  # logits; averaging over dates and turns pulls them down
RIM = np.ones((7, 7), np.uint8)


def label_buildings(
    teacher: Model, places: list[Place], bare: list[Place], device: torch.device
) -> None:
    """Every date votes twice, turned and beside other ground, which evens out its errors."""
    network = load_network(teacher.card, teacher.folder).to(device)
    network.to(memory_format=torch.channels_last)
    rng = np.random.default_rng(0)
    for place in places:
        shape = place.label.shape[::-1]
        side = round(max(shape) * place.pixel_size / (teacher.card.pixel_size or place.pixel_size))
        votes = []
        for turn, date in enumerate(place.dates * 2):
            ground = bare[rng.integers(len(bare))].dates[-1]
            pair = [cv2.resize(image, (side, side)) for image in (ground, np.rot90(date, turn))]
            votes.append(np.rot90(predict(network, pair, device), -turn))
        logits = cv2.resize(np.mean(votes, 0), shape)
        place.label = cv2.morphologyEx(as_mask(logits > SURE_YES), cv2.MORPH_OPEN, RIM[:3, :3])
        # The fading rim of a sure building is ground; any other doubtful patch teaches nothing.
        doubt = cv2.dilate(np.uint8((logits > SURE_NO) > cv2.dilate(place.label, RIM)), RIM[:5, :5])
        place.unknown = as_mask(doubt > place.label)
