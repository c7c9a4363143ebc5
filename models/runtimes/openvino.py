"""Networks on a CPU, through OpenVINO. A model is converted once, then runs without PyTorch."""

import hashlib
import queue
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from ..registry import Model
from ..scores import Scores
from .base import NO_DROPOUT

# OpenVINO reports its use over the network on import, unless this package cannot be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino as ov  # noqa: E402

PRECISIONS = {"bf16": "bfloat16", "f16": "float16", "f32": "float32"}


def cache_folder(model: Model) -> Path:
    """Named for all that shapes the graph: the model, the networks' code and OpenVINO."""
    digest = hashlib.sha256(f"{model.checksum} {ov.__version__}".encode())
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(source.read_bytes())
    return user_cache_path("groundshift", appauthor=False) / digest.hexdigest()[:24]


def convert(model: Model) -> ov.Model:
    import torch

    from ..deployed import Deployed
    from ..weights import load_network

    network = Deployed(load_network(model.card, model.folder), model.card)
    bands = len(model.card.bands)
    # Two tensors: given one twice, the tracer merges the inputs and no change is ever found.
    before, after = (torch.zeros((n, 128, 128, bands), dtype=torch.uint8) for n in (1, 2))
    image = ov.PartialShape([-1, -1, -1, bands]), ov.Type.u8
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # the tracer's remarks on constants
        return ov.convert_model(
            network,
            example_input=(before, after, torch.from_numpy(NO_DROPOUT)),
            input=[image, image, (ov.PartialShape(NO_DROPOUT.shape), ov.Type.f32)],
        )


def converted(model: Model, core: ov.Core) -> ov.Model:
    folder = cache_folder(model)
    files = folder / "model.xml", folder / "model.bin"
    try:
        # Read here, because OpenVINO cannot open every path with non-Latin letters.
        return core.read_model(*(file.read_bytes() for file in files))
    except (OSError, RuntimeError):
        graph = convert(model)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as draft:
            ov.save_model(graph, Path(draft, files[0].name), compress_to_fp16=False)
            for file in reversed(files):
                Path(draft, file.name).replace(file)
    except (OSError, RuntimeError):
        pass  # without a cache the next run is slower, and no less right
    return graph


class OpenVinoRuntime:
    batched = False

    def __init__(self, model: Model, streams: int) -> None:
        core = ov.Core()
        # OpenVINO itself picks half precision only on processors with the instructions for it.
        settings = {"NUM_STREAMS": streams, "ENABLE_CPU_PINNING": False}
        compiled = core.compile_model(converted(model, core), "CPU", settings)
        precision = compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()
        self.name = f"CPU (OpenVINO, {PRECISIONS.get(precision, precision)})"
        self.requests: queue.SimpleQueue[ov.InferRequest] = queue.SimpleQueue()
        for _ in range(streams):
            self.requests.put(compiled.create_infer_request())

    def run(self, before: NDArray[Any], after: NDArray[Any], lottery: NDArray[Any]) -> Scores:
        request = self.requests.get()
        try:
            request.start_async([before, after, lottery], share_inputs=True)
            request.wait()
            return Scores(*(np.array(tensor.data) for tensor in request.output_tensors))
        finally:
            self.requests.put(request)
