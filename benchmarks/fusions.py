"""Every fusion with the same network, data, seed and steps: python benchmarks/fusions.py"""

import time
from dataclasses import replace

from common import DATA, ROOT, fresh
from groundshift.core.training.datasets import read_places
from groundshift.core.training.recipe import Recipe
from groundshift.core.training.train import train
from groundshift.models.networks.fusions import FUSIONS

STEPS = 150

if __name__ == "__main__":
    recipe = Recipe.read(ROOT / "recipes" / "fc-siam-diff.toml")
    schedule = replace(recipe.schedule, steps=STEPS, rate=2e-3, muon=False, swap=True)
    places = {source: list(read_places(source, DATA, recipe.card)) for source in recipe.sources}
    places |= {source: kept[::4] for source, kept in places.items() if source.validate}
    for fusion in [*FUSIONS, "early"]:
        options = {"zoom": 1, "halve": True, "fusion": fusion}
        card = replace(recipe.card, architecture="siamese", options=options)
        began = time.process_time()
        model = train(Recipe(card, schedule, recipe.sources), DATA, fresh("fusion"), places=places)
        f1, seconds = 100 * model.card.scores[0]["f1"], time.process_time() - began
        print(f"{fusion}: F1 {f1:.1f}, in {seconds:.0f} s of processor time", flush=True)
