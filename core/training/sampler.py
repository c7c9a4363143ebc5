"""Draws training batches from a recipe's sources."""

import cv2
import numpy as np
from numpy.random import Generator

from ..arrays import Array
from .augment import cut, nudged, random_view, restyle
from .datasets import Place, as_mask
from .estates import develop
from .recipe import Schedule, Source
from .synthesis import UNKNOWN, Sample, cut_out_buildings, graft, paste_buildings, replace_ground


class Sampler:
    def __init__(
        self, data: list[tuple[Source, list[Place]]], schedule: Schedule, pixel_size: float
    ) -> None:
        self.data = [(source, places) for source, places in data if source.weight and places]
        self.schedule = schedule
        self.pixel_size = pixel_size
        weights = np.array([source.weight for source, _ in self.data])
        self.shares = weights / weights.sum()
        self.chances = [self._chances(source, places) for source, places in self.data]
        donors = (cut_out_buildings(places, pixel_size) for s, places in self.data if s.donor)
        self.donors = [cutouts for cutouts in donors if cutouts]
        self.single_dates = [i for i, (s, _) in enumerate(self.data) if s.kind == "buildings"]
        self.bare = [i for i, (s, _) in enumerate(self.data) if s.kind == "bare"]

    @staticmethod
    def _chances(source: Source, places: list[Place]) -> Array:
        """Places with more to learn from come up more often, but every place does."""
        if source.kind == "unchanged":
            return np.full(len(places), 1 / len(places))
        amounts = np.sqrt([len(place.labelled_points) + 1 for place in places])
        amounts += 0.5 * amounts.mean()
        chances: Array = amounts / amounts.sum()
        return chances

    def batch(self, step: int) -> list[Sample]:
        """The same step always gives the same batch, so a resumed run carries on exactly."""
        rng = np.random.default_rng([self.schedule.seed, step])
        indices = rng.choice(len(self.data), self.schedule.batch, p=self.shares)
        # Wild looks teach what a building is; mild ones, towards the end, where its edge lies.
        colour = self.schedule.colour * (1 - 0.5 * step / self.schedule.steps)
        return [self._sample(rng, index, colour) for index in indices]

    def _crop(self, rng: Generator, index: int, focus: float) -> tuple[list[Array], Array]:
        places = self.data[index][1]
        place = places[rng.choice(len(places), p=self.chances[index])]
        crop = self.schedule.crop
        view = random_view(rng, place, self.pixel_size, crop, focus)
        first, second = np.sort(np.resize(rng.permutation(len(place.dates)), 2))
        dates = [
            cut(place.dates[first], nudged(rng, view, self.schedule.shift), crop),
            cut(place.dates[second], view, crop),
        ]
        label = cut(place.label, view, crop).astype(np.float32) / 255
        if place.unknown is not None:
            label[cut(place.unknown, view, crop) > 127] = UNKNOWN
        return dates, label

    def _other_ground(self, rng: Generator) -> tuple[Array, Array]:
        """A crop of some other place with few buildings, and where those are."""
        sources = self.bare if self.bare and rng.random() < 0.5 else self.single_dates
        crops = [self._crop(rng, rng.choice(sources), focus=0) for _ in range(2)]
        dates, buildings = min(crops, key=lambda crop: np.abs(crop[1]).sum())
        return dates[1], buildings

    def places(self, count: int) -> list[Place]:
        """Samples as places of their own, to calibrate on where no real change is labelled."""
        batches = (self.batch(step) for step in range(count // self.schedule.batch))
        return [
            Place(
                "",
                s.dates,
                as_mask(s.change > 0.5),
                self.pixel_size,
                as_mask(s.change < 0),
            )
            for batch in batches
            for s in batch
        ]

    def _sample(self, rng: Generator, index: int, colour: float) -> Sample:
        source = self.data[index][0]
        dates, label = self._crop(rng, index, focus=0 if source.kind == "unchanged" else 0.7)
        buildings = np.full((2, *label.shape), UNKNOWN, np.float32)
        sample = Sample(dates, label, buildings)
        if source.kind == "pairs" and source.mostly_built:
            buildings[0][label > 0.5], buildings[1][label > 0.5] = 0, 1
        elif source.kind == "unchanged":
            sample.change = UNKNOWN * np.ceil(cv2.dilate(label, np.ones((11, 11))))
        elif source.kind == "buildings":
            buildings[1] = label
            replace_ground(rng, sample, *self._other_ground(rng))
        elif source.kind == "bare":
            buildings[:] = 0
            if rng.random() < 0.5:
                dates[0] = self._crop(rng, index, focus=0)[0][0]
            if rng.random() < source.estates:
                develop(rng, sample, self.pixel_size)
        if source.graft and rng.random() < source.graft:
            graft(rng, sample, *self._crop(rng, index, focus=1))
        if rng.random() < source.paste:
            paste_buildings(rng, sample, self.donors, self.pixel_size)
        sample.dates = [restyle(rng, date, colour) for date in sample.dates]
        if self.schedule.swap and rng.random() < 0.5:
            sample.dates, sample.buildings = sample.dates[::-1], sample.buildings[::-1]
        return sample
