import numpy as np
import pytest
import torch
from groundshift.core.training.datasets import Place
from groundshift.core.training.estates import develop
from groundshift.core.training.synthesis import UNKNOWN, Sample, replace_ground
from groundshift.core.training.teacher import label_buildings
from groundshift.models.registry import find_model
from helpers import village


def field(side=128):
    return np.full((side, side, 3), (120, 130, 90), np.uint8)


def test_an_estates_change_is_the_roofs_that_only_the_later_date_has():
    new = standing = 0
    for seed in range(40):
        sample = Sample([field(), field()], np.zeros((128, 128)), np.zeros((2, 128, 128)))
        develop(np.random.default_rng(seed), sample, 0.5)
        earlier, later = sample.buildings > 0.5
        changed = sample.change > 0.5
        assert not (changed & ~later).any()
        assert (changed & earlier).sum() <= 0.1 * changed.sum()  # an old neighbour may lean on it
        new, standing = new + changed.sum(), standing + (later & ~changed).sum()
    assert new > standing > 0


@pytest.mark.parametrize("seed", range(12))
def test_replaced_ground_that_may_hold_a_building_teaches_nothing(seed):
    buildings = np.zeros((2, 128, 128), np.float32)
    buildings[1, 40:60, 40:60], buildings[1, 40:60, 60:70] = 1, UNKNOWN
    sample = Sample([field(), field()], np.zeros((128, 128)), buildings)
    replace_ground(np.random.default_rng(seed), sample, field() // 2, np.zeros((128, 128), "f4"))
    replaced = (sample.dates[0] == field() // 2).all(2)
    assert (sample.change[40:60, 40:60][replaced[40:60, 40:60]] == 1).all()
    assert (sample.change[40:60, 60:70][replaced[40:60, 60:70]] == UNKNOWN).all()
    assert not sample.change[(sample.dates[0] == field()).all(2)].any()


def test_a_teacher_labels_the_houses_of_one_date():
    before, after, houses = (image[384:768, 448:832].copy() for image in village())
    place = Place("village", [after], np.zeros(houses.shape, np.uint8), 0.5)
    bare = Place("field", [before[:96, :96]], np.zeros((96, 96), np.uint8), 0.5)
    label_buildings(find_model("buildings"), [place], [bare], torch.device("cpu"))
    assert (place.label[houses > 0] > 0).mean() > 0.8
    assert (place.label > 0).mean() < 2 * (houses > 0).mean()
    assert not (place.unknown & place.label).any()
