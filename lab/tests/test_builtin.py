"""The `builtin` backend on a kind of model that none of the shipped ones is."""

import hashlib
import json
import subprocess

import numpy as np
import onnx.parser
import onnxruntime

from sadlab.engine import find_binary

RECURRENT = """
<ir_version: 8, opset_import: ["": 17]>
recurrent (float[batch, 2] x) => (float[batch, 2] y)
<float[1, 2, 1] w = {0.3, -0.2}, float[1, 2, 2] r = {0.9, 0.4, -0.5, 0.8},
 int64[1] first = {0}, int64[1] last = {2}>
{
    columns = Transpose(x)
    steps = Unsqueeze(columns, last)
    all, hidden = RNN<hidden_size = 2>(steps, w, r)
    y = Squeeze(hidden, first)
}
"""


def test_a_recurrent_model_carries_nothing_from_one_question_to_the_next(needs_engine, tmp_path):
    content = onnx.parser.parse_model(RECURRENT).SerializeToString()
    (tmp_path / "paper").mkdir()
    (tmp_path / "paper/m.onnx").write_bytes(content)
    (tmp_path / "paper/manifest.toml").write_text(
        "format = 1\n[[submodel]]\ninjection_rate = 1.0\nsegment = 2\ndummies = 2\n"
        f'file = "m.onnx"\nsha256 = "{hashlib.sha256(content).hexdigest()}"\n'
    )
    rows = [[1.0, -1.0], [-1.0, -1.0], [1.0, -1.0]]
    command = [find_binary(), "infer", "answer", "--backend=builtin", "--models", tmp_path]
    question = json.dumps([{"file": "m.onnx", "input": rows}] * 2)
    found = json.loads(subprocess.check_output(command, input=question, text=True))["outputs"]
    (wanted,) = onnxruntime.InferenceSession(content).run(None, {"x": np.float32(rows)})
    np.testing.assert_allclose(found, [wanted.ravel()] * 2, atol=1e-4)
