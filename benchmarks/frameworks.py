"""Are real models `ok` from the framework's own object? Downloads DistilGPT2 and ResNet-18 from Hugging Face.

python -m benchmarks.frameworks [NAME ...]
"""

import resource
import sys
import time

import workbench as wb

TO_BACKEND = "torchdynamo-export-to-torch-backend-pipeline"


def distilgpt2():
    from transformers import AutoModelForCausalLM, AutoTokenizer

    name = "distilbert/distilgpt2"
    tokens = AutoTokenizer.from_pretrained(name)("The numbers of my model differ from", return_tensors="pt")
    return wb.triage(AutoModelForCausalLM.from_pretrained(name), inputs=tokens)


def resnet18():
    """The weights of timm's ResNet-18, in the class of the same shape that transformers has."""
    import torch
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file
    from transformers import ResNetConfig, ResNetForImageClassification

    config = ResNetConfig(
        layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], num_labels=1000
    )
    model = ResNetForImageClassification(config).eval()
    weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    model.load_state_dict({name: weights[_in_timm(name)] for name in model.state_dict()})
    return wb.triage(model, inputs=[torch.randn(1, 3, 224, 224)])


def _in_timm(name):
    *path, leaf = name.split(".")
    kind, number = ("conv", 0) if path[-1] == "convolution" else ("bn", 1)
    if "encoder" not in path:
        return f"fc.{leaf}" if path[0] == "classifier" else f"{kind}1.{leaf}"
    part = f"downsample.{number}" if "shortcut" in path else f"{kind}{int(path[7]) + 1}"
    return f"layer{int(path[3]) + 1}.{path[5]}.{part}.{leaf}"


def bf16():
    import torch

    layer = torch.nn.TransformerEncoderLayer(32, 4, 64, batch_first=True, activation="gelu")
    model = torch.nn.TransformerEncoder(layer, 2).eval().bfloat16()
    return wb.triage(model, inputs=[torch.randn(2, 12, 32).bfloat16()])


def jax_scan():
    import jax

    def model(table, weights, tokens):
        def step(state, row):
            state = jax.numpy.tanh(state @ weights + row)
            return state, state

        _, states = jax.lax.scan(step, table[0], table[tokens])
        return states, table.at[tokens].add(states)

    table, weights = jax.random.normal(jax.random.key(0), (2, 32, 32)) / 4
    return wb.triage(jax.jit(model), inputs=[table, weights, jax.numpy.array([3, 1, 4, 1, 5, 9, 2, 6])])


def _small(back_end):
    import torch
    from torch import nn

    stem = nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()
    model = nn.Sequential(*stem, nn.Linear(512, 32), nn.LayerNorm(32), nn.GELU(), nn.Linear(32, 10)).eval()
    pipeline = f"{TO_BACKEND},torch-backend-to-{back_end}-backend-pipeline"
    return wb.triage(model, pipeline, inputs=[torch.randn(2, 3, 16, 16)])


CASES = {
    "distilgpt2": distilgpt2,
    "resnet18": resnet18,
    "bf16": bf16,
    "jax": jax_scan,
    "tosa": lambda: _small("tosa"),
    "stablehlo": lambda: _small("stablehlo"),
}


def main(names):
    import torch

    wrong = 0
    for name in names or CASES:
        torch.manual_seed(0)
        start = time.perf_counter()
        case = CASES[name]()
        marks = [check.mark for check in case.triage.checks]
        seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        print(f"{name}: {case.finding.verdict}, {marks.count('right')} stages right, {marks.count('not run')} not run, {seconds:.0f} s, {peak} MB", flush=True)  # fmt: skip
        if case.finding.verdict != "ok":
            wrong += 1
            print(case)
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
