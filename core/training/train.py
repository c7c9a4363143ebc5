from pathlib import Path
import time, torch, cv2
from ...models.networks import create_network
from .datasets import load_places
from .loop import fit
from .recipe import Recipe
from .sampler import Sampler
def train(recipe, root, output):
    cv2.setNumThreads(1)
    d=[(s,load_places(s,root,recipe.card)[0]) for s in recipe.sources]
    output.mkdir(parents=True,exist_ok=True)
    torch.manual_seed(recipe.schedule.seed)
    n=create_network(recipe.card.architecture,len(recipe.card.bands),pretrained=True,**recipe.card.options)
    L=[]
    def rep(s,l):
        L.append(l)
        if s%250==0: print(time.strftime('%T'),s,sum(L)/len(L),flush=True); L.clear()
    fit(n,Sampler(d,recipe.schedule,recipe.card.pixel_size),torch.device('cpu'),output/'checkpoint.safetensors',rep)
