"""Writing `paced` models as a model folder: ONNX files, their manifest and reference outputs."""

import hashlib
import io
import json
import warnings
from collections.abc import Mapping
from pathlib import Path

import onnx
import torch

from sadlab import _sim
from sadlab.paced.menu import Menu
from sadlab.paced.picker import Picker
from sadlab.paced.rollout import Batch

MANIFEST_FORMAT = 2
EXAMPLES = 6


def export(models: Mapping[str, tuple[Menu, Picker]], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    manifest, references = [f"format = {MANIFEST_FORMAT}\n"], []
    for level, (menu, picker) in models.items():
        inputs = _example_inputs(menu, picker)
        content = _to_onnx(picker, inputs)
        name = f"{level}.onnx"
        (folder / name).write_bytes(content)
        manifest += [
            "[[model]]",
            f'level = "{level}"',
            f'file = "{name}"',
            f'sha256 = "{hashlib.sha256(content).hexdigest()}"',
            "",
            "[model.menu]",
            menu.as_toml(),
        ]
        reference = {"file": name, "input": inputs.tolist(), "output": picker(inputs).tolist()}
        references.append(json.dumps(reference, separators=(",", ":")))
    (folder / "reference.json").write_text("[\n" + ",\n".join(references) + "\n]\n")
    (folder / "manifest.toml").write_text("\n".join(manifest))


def _to_onnx(picker: Picker, inputs: torch.Tensor) -> bytes:
    file = io.BytesIO()
    names = {"observation": {0: "batch"}, "logits": {0: "batch"}}
    with warnings.catch_warnings():
        # The newer exporter needs two more packages, and writes the machine's paths into the file.
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(
            picker,
            (inputs,),
            file,  # type: ignore[arg-type]
            input_names=["observation"],
            output_names=["logits"],
            dynamic_axes=names,
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load_from_string(file.getvalue())
    # ONNX Runtime 1.28 refuses the IR version that a current `onnx` writes by default.
    model.ir_version = 8
    model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = picker.exits.numel()
    onnx.checker.check_model(model)
    return bytes(model.SerializeToString())


def _example_inputs(menu: Menu, picker: Picker) -> torch.Tensor:
    """What the model meets on made-up pages."""
    loads = [*map(_sim.Runs.visits(_sim.Pages.generate(EXAMPLES), 0).load, range(EXAMPLES))]
    batch = Batch(loads, [_sim.NetworkPath()] * EXAMPLES, picker, seed=0)
    met = batch.play([menu.compiled()] * EXAMPLES).picks.observation
    return met[:: len(met) // EXAMPLES]
