"""What can be known of the `cuda` backend, and of scripts/check-cuda, without a GPU."""

import hashlib
import os
import subprocess
import sys
import tomllib
from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from sadlab.engine import CHECKOUT, find_binary

MODELS = CHECKOUT / "models"
CPU_LIBRARY = next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so*"), None)
FLOAT, INT64 = TensorProto.FLOAT, TensorProto.INT64
# Operators of opset 17 and their outputs' types, which ONNX Runtime 1.28 was seen to put on CUDA or
# to fold away. Shape and Size must stay out: it runs whatever follows from them on the CPU.
ON_CUDA = {
    *((name, FLOAT) for name in ["Add", "Sub", "Mul", "Gemm", "MatMul", "Gather", "Unsqueeze"]),
    *((name, FLOAT) for name in ["Exp", "Log", "Relu", "Sign", "Tanh", "Constant"]),
    *((name, INT64) for name in ["Cast", "Constant"]),
}


def test_shipped_models_keep_to_operators_and_types_that_run_on_cuda():
    used = set()
    for path in MODELS.glob("*/*.onnx"):
        model = onnx.shape_inference.infer_shapes(onnx.load(path), strict_mode=True)
        assert [(each.domain, each.version) for each in model.opset_import] == [("", 17)]
        values = [*model.graph.value_info, *model.graph.output]
        types = {value.name: value.type.tensor_type.elem_type for value in values}
        used |= {(node.op_type, types[node.output[0]]) for node in model.graph.node}
    assert used == ON_CUDA, "run this file with SAD_PT_ONNXRUNTIME_GPU, then correct ON_CUDA"


def write_model(path, nodes, inputs, outputs, **weights):
    """Returns its SHA-256."""
    graph = helper.make_graph(
        [helper.make_node(name, operands, [result]) for name, operands, result in nodes],
        "test",
        [helper.make_tensor_value_info("x", FLOAT, ["batch", inputs])],
        [helper.make_tensor_value_info("y", FLOAT, ["batch", outputs])],
        [numpy_helper.from_array(value, name) for name, value in weights.items()],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return hashlib.sha256(path.read_bytes()).hexdigest()


def check_cuda(*arguments, program=None, library=CPU_LIBRARY):
    if library is None:
        pytest.skip("the onnxruntime package has no library for Linux")
    script = [sys.executable, "-I", "-S", CHECKOUT / "scripts/check-cuda"]
    command = [*script, program or find_binary(), "--onnxruntime", library, "--batch=9", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def wrapper(folder, line):
    path = folder / "sad-pt"
    path.write_text(f'#!/bin/sh\nSAD_PT="{find_binary()}"\n{line}\n')
    path.chmod(0o755)
    return path


def test_the_script_passes_on_the_cpu(needs_engine):
    done = check_cuda("--backend=cpu", "--seconds=0")
    assert done.returncode == 0, done.stderr
    assert f"ok: {len([*MODELS.glob('*/*.onnx')])} models on cpu agree" in done.stdout
    assert done.stdout.count("ok: a link with") == 4
    assert "Batch 1024" in done.stdout and done.stdout.endswith("passed: cpu\n")


def test_the_script_fails_without_cuda(needs_engine):
    done = check_cuda()
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("FAILED: sad-pt: the cuda backend cannot start")


def test_the_script_notices_one_wrong_number(needs_engine, tmp_path):
    spoil = r"""case "$*" in *'backend cpu'*) "$SAD_PT" "$@" | sed 's/[^[,]*]]/12345]]/';;"""
    program = wrapper(tmp_path, spoil + ' *) exec "$SAD_PT" "$@";; esac')
    done = check_cuda("--backend=cpu", program=program)
    assert done.returncode == 1 and ".onnx differs from builtin" in done.stderr


def test_the_scripts_paced_links_reach_their_models(needs_engine, tmp_path):
    manifest = (MODELS / "paced/manifest.toml").read_text()
    for entry in tomllib.loads(manifest)["model"]:
        graph = onnx.load(MODELS / "paced" / entry["file"]).graph
        ports = (*graph.input, *graph.output)
        inputs, outputs = (port.type.tensor_type.shape.dim[1].dim_value for port in ports)
        # It passes the trial on a row of ones, and gives no number for a link's totals.
        nodes = [("Gemm", ["x", "w", "b"], "spare"), ("Sqrt", ["spare"], "y")]
        w, b = np.full((inputs, outputs), -1, np.float32), np.full(outputs, inputs, np.float32)
        sha256 = write_model(tmp_path / "paced" / entry["file"], nodes, inputs, outputs, w=w, b=b)
        manifest = manifest.replace(entry["sha256"], sha256)
    (tmp_path / "paced/manifest.toml").write_text(manifest)
    options = "TOR_PT_SERVER_TRANSPORT_OPTIONS"
    line = (
        f'[ -z "${options}" ] || {options}="${options};sad:models={tmp_path}"; exec "$SAD_PT" "$@"'
    )
    done = check_cuda("--backend=cpu", program=wrapper(tmp_path, line))
    assert done.returncode == 1 and "ok: a link with profile=paper" in done.stdout
    for level in ("light", "standard", "strong"):
        assert f"level={level}: " in done.stderr and f"level={level}" not in done.stdout


# A device that has memory and computes nothing. The offsets are those of CUDA 13's cudaDeviceProp.
ALLOCATE = "(void **p, size_t n) { *p = calloc(1, n + 1); return 0; }"
COPY = "(void *to, void *from, size_t n) { memmove(to, from, n); return 0; }"
STAND_INS = {
    **dict.fromkeys(["cudaMalloc", "cudaMallocHost", "cudaHostAlloc"], ALLOCATE),
    **dict.fromkeys(["cudaMemcpy", "cudaMemcpyAsync"], COPY),
    **dict.fromkeys(
        ["cudaStreamCreateWithFlags", "cublasCreate_v2", "cublasLtCreate"],
        "(void **p) { *p = malloc(1); return 0; }",
    ),
    "cudaGetDevice": "(int *p) { *p = 0; return 0; }",
    "cudaGetDeviceCount": "(int *p) { *p = 1; return 0; }",
    "cudaMemGetInfo": "(size_t *free, size_t *all) { *free = *all = 1L << 33; return 0; }",
    "cudaGetDeviceProperties": """(int *p) { memset(p, 0, 1008); p[77] = 32; p[90] = 9;
        for (int i = 80; i < 90; i++) p[i] = 1024; return 0; }""",
}


@pytest.fixture
def cuda_provider(needs_engine, tmp_path, monkeypatch):
    """ONNX Runtime's real CUDA provider over stand-ins for CUDA: it places nodes as on a GPU."""
    library = os.environ.get("SAD_PT_ONNXRUNTIME_GPU")
    if not library:
        pytest.skip("SAD_PT_ONNXRUNTIME_GPU does not name the library of onnxruntime-gpu 1.28")
    provider = Path(library).with_name("libonnxruntime_providers_cuda.so")
    needed = defaultdict(list, {"libcuda.so.1": [], "libcurand.so.10": []})
    for word in subprocess.check_output(["nm", "-Du", provider], text=True).split():
        function, _, home = word.partition("@")
        if home.startswith("libcu"):
            needed[home].append(function)
    for home, functions in needed.items():
        source = "#include <stdlib.h>\n#include <string.h>\n" + "".join(
            f"long {name}{STAND_INS.get(name, '() { return 0; }')}\n" for name in functions
        )
        (tmp_path / "versions").write_text(home + " { global: *; };")
        command = [
            "cc",
            "-shared",
            "-fPIC",
            "-xc",
            "-",
            "-o",
            home,
            "-Wl,--version-script=versions",
        ]
        subprocess.run(command, input=source, text=True, cwd=tmp_path, check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    return library


def check_settings(folder, **settings):
    path = folder / "settings.toml"
    path.write_text("".join(f'{name} = "{value}"\n' for name, value in settings.items()))
    return subprocess.run(
        [find_binary(), "check", "--config", path], capture_output=True, text=True
    )


def test_the_cuda_provider_takes_every_node_of_the_shipped_models(cuda_provider, tmp_path):
    done = check_settings(tmp_path, backend="cuda", onnxruntime=cuda_provider)
    assert done.returncode == 0 and "run on the cuda backend" in done.stdout, done.stdout


@pytest.mark.parametrize(
    "nodes",
    [
        [("Neg", ["x"], "minus"), ("Asinh", ["minus"], "y")],
        [("Shape", ["x"], "shape"), ("Abs", ["shape"], "same"), ("Expand", ["x", "same"], "y")],
    ],
    ids=["no kernel", "arithmetic on a shape"],
)
def test_a_model_that_would_run_partly_on_the_cpu_is_refused(cuda_provider, tmp_path, nodes):
    sha256 = write_model(tmp_path / "paper/mixed.onnx", nodes, 2, 2)
    entry = (
        f'injection_rate = 1.0\nsegment = 2\ndummies = 2\nfile = "mixed.onnx"\nsha256 = "{sha256}"'
    )
    (tmp_path / "paper/manifest.toml").write_text(f"format = 1\n[[submodel]]\n{entry}\n")
    settings = {"onnxruntime": cuda_provider, "models": tmp_path}
    done = check_settings(tmp_path, backend="cuda", **settings)
    assert done.returncode == 1
    assert "paper/mixed.onnx, since part of it would run on the CPU" in done.stdout
    assert check_settings(tmp_path, backend="cpu", **settings).returncode == 0


def test_the_script_fails_on_a_device_that_computes_nothing(cuda_provider):
    done = check_cuda(library=cuda_provider)
    assert done.returncode == 1 and "differs from builtin" in done.stderr, done.stderr
