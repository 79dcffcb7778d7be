"""Writing submodels as a model folder: ONNX files, their manifest and reference outputs."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from sadlab.learning import Learner, learn
from sadlab.sad.submodels import Submodel, Submodels

MANIFEST_FORMAT = 1


def export(trained: Sequence[Submodels], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    manifest, references = [f"format = {MANIFEST_FORMAT}"], []
    for submodels in trained:
        for member in submodels.cpu().members:
            name = f"rate{round(100 * submodels.injection_rate):03}-segment{member.segment}.onnx"
            content = to_onnx(member).SerializeToString()
            (folder / name).write_bytes(content)
            manifest += [
                "",
                "[[submodel]]",
                f"injection_rate = {float(submodels.injection_rate)}",
                f"segment = {member.segment}",
                f"dummies = {member.dummies}",
                f'file = "{name}"',
                f'sha256 = "{hashlib.sha256(content).hexdigest()}"',
            ]
            references.append(
                json.dumps({"file": name, **_reference(member)}, separators=(",", ":"))
            )
    (folder / "reference.json").write_text("[\n" + ",\n".join(references) + "\n]\n")
    (folder / "manifest.toml").write_text("\n".join(manifest) + "\n")


def to_onnx(member: Submodel) -> onnx.ModelProto:
    weights = {name: value.numpy() for name, value in member.state_dict().items()}
    weights["one"] = np.ones(1, np.float32)
    nodes = [helper.make_node("Add", ["directions", "one"], ["shifted"])]
    for layer in ("first", "second", "last"):
        operands = [nodes[-1].output[0], f"{layer}.weight", f"{layer}.bias"]
        nodes.append(helper.make_node("Gemm", operands, [f"{layer}.sum"], transB=1))
        nodes.append(helper.make_node("Tanh", [f"{layer}.sum"], [f"{layer}.output"]))
    nodes.append(helper.make_node("Sign", ["last.output"], ["dummies"]))
    graph = helper.make_graph(
        nodes,
        "sad-submodel",
        [
            helper.make_tensor_value_info(
                "directions", onnx.TensorProto.FLOAT, ["batch", member.segment]
            )
        ],
        [
            helper.make_tensor_value_info(
                "dummies", onnx.TensorProto.FLOAT, ["batch", member.dummies]
            )
        ],
        [numpy_helper.from_array(value, name) for name, value in weights.items()],
    )
    # ONNX Runtime 1.28 refuses the IR version that a current `onnx` writes by default.
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    onnx.checker.check_model(model)
    return model


def _reference(member: Submodel) -> dict[str, list[list[int]]]:
    """PyTorch's outputs on two made-up segments, and on two inputs that no link would give.

    A submodel may answer every real segment alike, and a backend that ignored its input would
    then pass. So the last two are searched for, to give outputs of both signs.
    """
    generator = torch.Generator().manual_seed(member.segment)
    segments = torch.where(torch.rand(8, member.segment, generator=generator) < 0.15, 1.0, -1.0)
    sought = torch.randn(8, member.segment, generator=generator).requires_grad_()
    wanted = torch.randn(8, member.dummies, generator=generator).sign()

    def loss(_step: int) -> torch.Tensor:
        return (member.leaning(sought) - wanted).square().mean()

    learn(range(60), Learner(loss, torch.optim.Adam([sought], lr=1)))
    chosen = []
    for candidates in (segments, sought.detach().round()):
        # Those furthest from zero, where rounding cannot change a sign.
        margin = member.leaning(candidates).abs().amin(dim=1)
        chosen.append(candidates[margin.argsort(descending=True)[:2]])
    inputs = torch.cat(chosen)
    return {"input": inputs.int().tolist(), "output": member(inputs).int().tolist()}
