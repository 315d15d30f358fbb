"""Times the `indoor` model's training step in plain PyTorch against `scene_labeler train`.

    ./run PYTHON_WITH_TORCH tools/training_peer.py BAG

The two run alternately. The PyTorch baseline trains on random in-memory tensors, so only
scene_labeler's time includes data loading, augmentation and HHA encoding.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as nn

REPOSITORY = Path(__file__).parents[1]
ENCODER = "encoders/facebook/dinov2-small/model.safetensors"
BATCH_SIZE, ROWS, COLUMNS, CLASS_COUNT = 8, 18, 24, 40
WARM_UP_STEPS, STEPS, ROUNDS = 2, 8, 2
DIRECTIONS = ((), (-2,), (-3,), (-3, -2))
weights: dict[str, Tensor] = {}


def load_safetensors(path: Path) -> dict[str, Tensor]:
    data = bytearray(path.read_bytes())
    start = 8 + int.from_bytes(data[:8], "little")
    tensors = {}
    for name, entry in json.loads(data[8:start]).items():
        if name != "__metadata__":
            begin, end = (start + offset for offset in entry["data_offsets"])
            dtype = torch.float16 if entry["dtype"] == "F16" else torch.float32
            tensors[name] = torch.frombuffer(data[begin:end], dtype=dtype).view(entry["shape"])
    return {name: tensor.float() for name, tensor in tensors.items()}


def get_weight_and_bias(name: str) -> tuple[Tensor, Tensor]:
    return weights[f"{name}.weight"], weights[f"{name}.bias"]


def encode_colour(images: Tensor) -> tuple[list[Tensor], Tensor]:
    """Returns the feature maps of DINOv2 blocks 6, 8, 10 and 12, and the class token."""
    x = nn.conv2d(images, *get_weight_and_bias("embeddings.patch_embeddings.projection"), stride=14)
    position_embeddings = weights["embeddings.position_embeddings"]
    grid = position_embeddings[0, 1:].T.reshape(1, 384, 37, 37)
    x = (x + nn.interpolate(grid, (ROWS, COLUMNS), mode="bicubic")).flatten(2).mT
    x = torch.cat(
        [
            (weights["embeddings.cls_token"] + position_embeddings[:, :1]).expand(
                BATCH_SIZE, 1, -1
            ),
            x,
        ],
        1,
    )
    maps = []
    for block in range(12):
        prefix = f"encoder.layer.{block}."
        y = nn.layer_norm(x, [384], *get_weight_and_bias(prefix + "norm1"))
        parts = (
            get_weight_and_bias(f"{prefix}attention.attention.{part}")
            for part in ("query", "key", "value")
        )
        heads = (nn.linear(y, *part).unflatten(2, (6, 64)).transpose(1, 2) for part in parts)
        y = nn.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)
        y = nn.linear(y, *get_weight_and_bias(prefix + "attention.output.dense"))
        x = x + y * weights[prefix + "layer_scale1.lambda1"]
        y = nn.linear(
            nn.layer_norm(x, [384], *get_weight_and_bias(prefix + "norm2")),
            *get_weight_and_bias(prefix + "mlp.fc1"),
        )
        y = nn.linear(nn.gelu(y), *get_weight_and_bias(prefix + "mlp.fc2"))
        x = x + y * weights[prefix + "layer_scale2.lambda1"]
        if block in (5, 7, 9, 11):
            y = nn.layer_norm(x, [384], *get_weight_and_bias("layernorm"))
            maps.append(y[:, 1:].mT.unflatten(2, (ROWS, COLUMNS)))
    return maps, y[:, 0, :, None, None]


def apply_batch_norm(name: str, x: Tensor) -> Tensor:
    return nn.batch_norm(x, None, None, *get_weight_and_bias(name), training=True)


def apply_conv_norm(name: str, x: Tensor, dilation: int = 1) -> Tensor:
    kernel = weights[f"{name}.conv.weight"]
    stride, padding = 2 if kernel.shape[2] == 4 else 1, (kernel.shape[2] - 1) // 2 * dilation
    return apply_batch_norm(f"{name}.norm", nn.conv2d(x, kernel, None, stride, padding, dilation))


def apply_conv(name: str, x: Tensor) -> Tensor:
    return nn.conv2d(x, *get_weight_and_bias(name))


def encode_hha(x: Tensor) -> tuple[Tensor, list[Tensor]]:
    def apply_residual(
        block: int, x: Tensor, first_dilation: int = 1, second_dilation: int = 1
    ) -> Tensor:
        y = apply_conv_norm(f"hha_encoder.block.{block}.0", x, first_dilation).relu()
        return (apply_conv_norm(f"hha_encoder.block.{block}.1", y, second_dilation) + x).relu()

    fine_features = apply_conv_norm("hha_encoder.halving.0", x).relu()
    x = apply_residual(0, apply_conv_norm("hha_encoder.halving.1", fine_features).relu())
    local_features = apply_residual(1, apply_conv_norm("hha_encoder.halving.2", x).relu())
    return fine_features, [local_features, apply_residual(2, local_features, 2, 4)]


def apply_mmrnn(colour: list[Tensor], depth: list[Tensor]) -> Tensor:
    """Runs the MM-RNN as one wavefront, batched over directions, levels and modalities."""
    projections = []
    for stream, levels in enumerate((colour, depth)):
        matrix, bias = get_weight_and_bias(f"mmrnn.input.{stream}")
        projections.append(torch.stack(levels).permute(0, 1, 3, 4, 2).flatten(1, 3) @ matrix + bias)
    grids = torch.stack(projections, 1).view(2, 2 * BATCH_SIZE, ROWS, COLUMNS, -1).chunk(4, -1)
    flipped = torch.stack([grid.flip(axes) for grid, axes in zip(grids, DIRECTIONS, strict=True)])
    diagonal_count = ROWS + COLUMNS - 1
    skewed = nn.pad(flipped, (0, 0, 0, ROWS)).flatten(3, 4)[..., : ROWS * diagonal_count, :]
    states: list[Tensor] = []
    for preactivation in skewed.unflatten(3, (ROWS, diagonal_count)).unbind(4):
        if states:
            predecessors = (nn.pad(states[-1], (0, 0, 1, -1)) + states[-1]).flatten(2, 3)
            preactivation = preactivation + (
                predecessors @ weights["mmrnn.recurrent"][:, :, 0]
            ).view_as(preactivation)
        states.append(preactivation.relu())
    skewed = nn.pad(torch.stack(states, 4).flatten(3, 4), (0, 0, 0, ROWS))
    flipped = skewed.unflatten(3, (ROWS, -1))[..., :COLUMNS, :]
    hidden = torch.cat(
        [grid.flip(axes) for grid, axes in zip(flipped, DIRECTIONS, strict=True)], -1
    )
    outputs = hidden.view(2, 2, -1, hidden.shape[-1]) @ weights["mmrnn.output"]
    outputs = (outputs + weights["mmrnn.output_bias"]).relu() * weights["mmrnn.mixture"].softmax(1)
    return outputs.sum((0, 1)).view(BATCH_SIZE, ROWS, COLUMNS, -1).permute(0, 3, 1, 2)


def upsample(values: Tensor, cells: Tensor, guide: Tensor) -> Tensor:
    def group_by_cell(x: Tensor, count: int) -> Tensor:
        return x.reshape(BATCH_SIZE, -1, count, ROWS * COLUMNS).permute(0, 3, 2, 1)

    def gather_neighbours(x: Tensor) -> Tensor:
        return group_by_cell(nn.unfold(nn.pad(x, (1, 1, 1, 1), "replicate"), 3), 9)

    embedded = apply_conv("upsampler.embed_guide", guide)
    keys = gather_neighbours(nn.avg_pool2d(embedded, 4) + apply_conv("upsampler.embed_cell", cells))
    similarity = group_by_cell(nn.pixel_unshuffle(embedded, 4), 16) @ keys.mT
    similarity = (similarity - keys.square().sum(3)[:, :, None] / 2) / 4
    attention = (similarity + group_by_cell(apply_conv("upsampler.layout", cells), 9).mT).softmax(3)
    mixed = (
        (attention @ gather_neighbours(values))
        .permute(0, 3, 2, 1)
        .reshape(BATCH_SIZE, -1, ROWS, COLUMNS)
    )
    return nn.pixel_shuffle(mixed, 4)


def compute_loss(colour: Tensor, hha: Tensor, labels: Tensor) -> Tensor:
    with torch.no_grad():
        maps, class_token = encode_colour(colour)
    maps = [nn.dropout2d(feature_map, 0.25) for feature_map in maps]
    fine_features, depth = encode_hha(hha)
    cells = (
        apply_conv_norm("skip", torch.cat([*maps, depth[1]], 1))
        + apply_conv("summary", class_token) / 4
    )
    cells = (cells + apply_batch_norm("context_norm", apply_mmrnn(maps[1::2], depth))).relu()
    cells = (apply_conv_norm("fuse", cells) + cells).relu()
    stem = apply_conv_norm(
        "colour_stem", nn.interpolate(colour, hha.shape[2:], mode="bilinear")
    ).relu()
    guide = apply_conv_norm("guide", torch.cat([stem, fine_features], 1))
    scores, detail = upsample(apply_conv("coarse", cells), cells, guide.relu()).split(
        [CLASS_COUNT, 32], 1
    )
    scores = scores + apply_conv(
        "correction", apply_conv_norm("refine", (guide + detail).relu()).relu()
    )

    probabilities, targets = scores.softmax(1), nn.one_hot(labels, CLASS_COUNT).permute(0, 3, 1, 2)
    intersection = (probabilities * targets).sum((0, 2, 3))
    soft_iou = intersection / ((probabilities + targets).sum((0, 2, 3)) - intersection)
    depth_loss = nn.cross_entropy(apply_conv("depth_classifier", depth[1]), labels[:, 2::4, 2::4])
    return nn.cross_entropy(scores, labels) + 0.5 * (1 - soft_iou.mean()) + 0.3 * depth_loss


def time_peer() -> float:
    head = load_safetensors(REPOSITORY / "models/indoor.safetensors")
    parameters = [
        parameter.requires_grad_() for name, parameter in head.items() if "running" not in name
    ]
    weights.update(head | load_safetensors(Path(os.environ["SCENE_LABELER_CACHE"]) / ENCODER))
    optimiser = torch.optim.AdamW(parameters, 1e-3)
    colour, hha = (
        torch.randn(BATCH_SIZE, 3, 252, 336),
        torch.randn(BATCH_SIZE, 4, 8 * ROWS, 8 * COLUMNS),
    )
    labels = torch.randint(CLASS_COUNT, (BATCH_SIZE, 4 * ROWS, 4 * COLUMNS))
    step_end_times = []
    for _ in range(WARM_UP_STEPS + STEPS):
        optimiser.zero_grad()
        compute_loss(colour, hha, labels).backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimiser.step()
        step_end_times.append(time.perf_counter())
    if any(parameter.grad is None for parameter in parameters):
        sys.exit("the PyTorch baseline is incomplete: a parameter has no gradient")
    return step_end_times[-1] - step_end_times[WARM_UP_STEPS - 1]


def time_scene_labeler(bag: str) -> float:
    """Returns the time of a long run minus that of a short run, which excludes start-up."""
    config = (REPOSITORY / "config/train/indoor.yaml").read_text()
    config = config.replace("252x196, 336x252, 448x336, 630x476", "336x252")
    seconds = []
    for steps in (WARM_UP_STEPS, WARM_UP_STEPS + STEPS):
        with tempfile.TemporaryDirectory() as directory:
            Path(directory, "recipe").write_text(
                config.replace("batch: 16", f"batch: {BATCH_SIZE}")
            )
            options = ["--preset", f"{directory}/recipe", "--out", directory, "--steps", str(steps)]
            options += ["--device", "cpu", "--validation", "0"]
            start = time.perf_counter()
            subprocess.run(["scene_labeler", "train", bag, *options], check=True, stdout=sys.stderr)
            seconds.append(time.perf_counter() - start)
    return seconds[1] - seconds[0]


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    round_times = [(time_scene_labeler(sys.argv[1]), time_peer()) for _ in range(ROUNDS)]
    our_rate, peer_rate = (
        ROUNDS * STEPS * BATCH_SIZE / sum(times) for times in zip(*round_times, strict=True)
    )
    print(f"samples a second: scene_labeler {our_rate:.2f}, PyTorch {peer_rate:.2f}")


if __name__ == "__main__":
    main()
