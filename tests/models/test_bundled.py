"""Every model in the picker, so that a new one is tested unasked."""

from dataclasses import replace

import cv2
import pytest
from groundshift.core.training.datasets import read_dates, read_label
from groundshift.core.training.train import save_model
from groundshift.models.registry import bundled_models, find_model
from groundshift.models.runtimes.base import NO_DROPOUT
from groundshift.models.runtimes.openvino import OpenVinoRuntime, uses_integers
from groundshift.models.weights import load_network
from helpers import f1

MODELS = bundled_models()
FOR_BUILDINGS = [name for name, model in MODELS.items() if "building" in model.card.detects.lower()]


def found_and_true(model, data):
    folder = data / "levir/val_1m"
    first = max((folder / "label").iterdir(), key=lambda path: read_label(path).sum())
    dates = read_dates([folder / date / f"{first.stem}.webp" for date in "AB"], model.card)
    *dates, label = (cv2.resize(a[:256, :256], (512, 512)) for a in (*dates, read_label(first)))
    scores = OpenVinoRuntime(model, 1).run(dates[0][None], dates[1][None], NO_DROPOUT)
    return scores.probability[0] >= 125, label > 127


@pytest.mark.parametrize("name", MODELS)
def test_every_card_has_what_the_picker_shows(name):
    card = MODELS[name].card
    assert card.id == name
    assert card.speed > 0
    assert card.scores[0]["f1"] > 0.5
    assert bool(card.training_data) == MODELS[name].is_network


@pytest.mark.parametrize("name", FOR_BUILDINGS)
def test_every_building_model_finds_real_houses(name, data):
    assert f1(*found_and_true(MODELS[name], data)) > 65


def test_integers_give_the_answers_of_floats(data, tmp_path):
    rounded = find_model("buildings")
    if not uses_integers(rounded.card):
        pytest.skip("this processor runs it in floats")
    network = load_network(rounded.card, rounded.folder)
    exact = save_model(network, replace(rounded.card, ranges={}), tmp_path / "exact")
    assert 98 < f1(found_and_true(rounded, data)[0], found_and_true(exact, data)[0]) < 100
