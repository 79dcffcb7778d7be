"""Writing `paced` models as a model folder: ONNX files, their manifest and reference outputs."""

import hashlib
import io
import json
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
import torch

from sadlab.paced.loads import steady
from sadlab.paced.policy import MEMORY, Policy
from sadlab.paced.recipe import RATES, Recipe, longest_ms
from sadlab.paced.rollout import open_links
from sadlab.paced.scenarios import Scenario

MANIFEST_FORMAT = 1


def export(models: Mapping[str, tuple[Recipe, Policy]], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    manifest, references = [f"format = {MANIFEST_FORMAT}"], []
    for level, (recipe, policy) in models.items():
        inputs = _example_inputs(recipe, policy)
        content = _to_onnx(policy, inputs)
        name = f"{level}.onnx"
        (folder / name).write_bytes(content)
        manifest += [
            "",
            "[[model]]",
            f'level = "{level}"',
            f'file = "{name}"',
            f'sha256 = "{hashlib.sha256(content).hexdigest()}"',
            "",
            "[model.policy]",
            f"opening = {recipe.opening}",
            f"segments_ms = {list(recipe.segments_ms)}",
            f"memory = {MEMORY}",
            "rates = [",
            *(
                f"    {{ down = {down}, up = {up}, longest_ms = {longest_ms(down, up)} }},"
                for down, up in RATES
            ),
            "]",
        ]
        reference = {"file": name, "input": inputs.tolist(), "output": policy(inputs).tolist()}
        references.append(json.dumps(reference, separators=(",", ":")))
    (folder / "reference.json").write_text("[\n" + ",\n".join(references) + "\n]\n")
    (folder / "manifest.toml").write_text("\n".join(manifest) + "\n")


def _to_onnx(policy: Policy, inputs: torch.Tensor) -> bytes:
    file = io.BytesIO()
    names = {"observation": {0: "batch"}, "logits": {0: "batch"}}
    with warnings.catch_warnings():
        # The newer exporter needs two more packages, and writes the machine's paths into the file.
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(
            policy,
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
    model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = len(RATES) + 1 + MEMORY
    onnx.checker.check_model(model)
    return bytes(model.SerializeToString())


@torch.no_grad()
def _example_inputs(recipe: Recipe, policy: Policy) -> torch.Tensor:
    """What the model meets in made-up streams, from a trickle to bulk."""
    rng = np.random.default_rng(0)
    scenarios = [Scenario.of(steady(rate, 20, rng)) for rate in (3, 100, 1000, 10_000)]
    links, examples = open_links(scenarios, recipe, seed=0), []
    for _ in range(12):
        examples.append(torch.from_numpy(links.questions()[1]))
        links.answer(policy(examples[-1]).numpy())
    return torch.cat(examples[1::5])
