"""Each part of the five papers, against a worked example or a plain loop."""

import math
from itertools import product

import numpy as np
import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from onnx.reference import ReferenceEvaluator
from torch import nn
from torch.nn import functional

from skytally import nets
from skytally.geo.boxes import to_corners
from skytally.geo.overlap import soft_nms
from skytally.nets import anchors, attention, cbca_yolo, dy_yolo, r_yolov4, ssd_anchors, upright
from skytally.nets.box_code import encode_shapes
from skytally.nets.dynamic_head import DynamicBlock, DynamicRelu
from skytally.nets.matches import NOBODY
from skytally.nets.mish import mish
from skytally.nets.pyramid import focal_loss
from skytally.nets.sampling import Carafe, DeformableConv
from synthetic import iou
from tiny_set import labels

close = torch.testing.assert_close
seeds = st.integers(0, 10_000)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def anchors_of(network, side):
    with torch.no_grad():
        return network.flatten(network.eval().maps(torch.zeros(1, 3, side, side)))[1]


def count(network, kind):
    return sum(isinstance(layer, kind) for layer in network.modules())


@given(st.floats(5, 200), st.floats(1, 12), st.floats(-4, 4))
def test_the_rotation_branch_gives_the_box_back(length, aspect, angle):
    box = torch.tensor([[50, 60, length, length / aspect, angle]], dtype=torch.float64)
    turned = upright.turned(upright.envelopes(box), encode_shapes(box)[:, 1:])
    assert iou(*to_corners(torch.cat([box, turned]).numpy())) > 0.999


def test_kicd_keeps_the_middle_and_the_farthest_on_each_side():
    centroids = torch.tensor(
        [[10.0, 5], [40, 9], [50, 10], [60, 12], [70, 14], [150, 30], [200, 40]]
    )
    # (150, 30) is farther than (10, 5), but on the same side as (200, 40).
    assert anchors.spread_out(centroids).tolist() == [[10, 5], [60, 12], [200, 40]]


def test_k_means_finds_planted_clusters():
    planted = torch.tensor([[20.0, 5], [60, 12], [150, 30]])
    sizes = planted.repeat(100, 1) + torch.randn(300, 2)
    close(anchors.cluster_sizes(sizes, 3), planted, atol=0.5, rtol=0)


@pytest.mark.parametrize(("aspect", "times"), [(8, 4), (13, 9)])
def test_rfba_reaches_as_far_as_the_data_needs(aspect, times):
    network = nets.build("cbca-yolo", 1)
    network.fit_anchors(torch.tensor([[0.0, 0, aspect * 10, 10, 0], [0, 0, 30, 20, 0]]))
    sides = network.unturned(torch.full((1, 8), 50.0), torch.tensor([[4.0, 4, 10, 3, 8]]))[0, 2:]
    assert sides.tolist() == [10 * times, 3 * times]


def test_lffe_takes_its_direction_from_the_terms_and_its_size_from_the_overlap():
    elements = cbca_yolo.lffe_elements(torch.tensor([[3.0, 4, 10, 10]]))
    close(elements, torch.tensor([[math.pi / 4, math.sqrt(25.001)]]))
    for log_iou, size in ((True, -math.log(0.8)), (False, -math.log(0.2))):
        errors = torch.tensor([2.0], requires_grad=True)
        loss = cbca_yolo.steered(errors, torch.tensor([0.8]), log_iou)
        loss.backward()
        assert (loss.item(), errors.grad.item()) == pytest.approx((size, size / 2))


def test_attention_blocks_against_loops():
    features = torch.randn(2, 8, 5, 6)
    excite, channel = attention.SqueezeExcite(8), attention.ChannelAttention(8)
    spatial = attention.SpatialAttention().eval()
    spatial.bn.eps = 1e-12
    for image, planes in enumerate(features):
        means, peaks = (torch.stack([f(p) for p in planes]) for f in (torch.mean, torch.max))
        gates = [excite.excite(means), channel.excite(means) + channel.excite(peaks)]
        for block, gate in zip((excite, channel), gates, strict=True):
            close(block(features)[image], planes * gate.sigmoid()[:, None, None])
        summary = functional.pad(torch.stack([planes.mean(0), planes.amax(0)]), [3] * 4)
        for y, x in product(range(5), range(6)):
            gate = (summary[:, y : y + 7, x : x + 7] * spatial.conv.weight[0]).sum().sigmoid()
            close(spatial(features)[image, :, y, x], planes[:, y, x] * gate)


def test_cbca_sits_at_strides_8_and_32():
    network, seen = nets.build("cbca-yolo", 1), []
    for layer in network.modules():
        if isinstance(layer, attention.ChannelAttention):
            layer.register_forward_hook(lambda _, __, output: seen.append(128 // output.shape[2]))
    network.maps(torch.zeros(1, 3, 128, 128))
    assert seen == [8, 32]


def test_amdssd_has_the_papers_maps_and_anchors():
    network = nets.build("amdssd", 1, "paper").eval()
    with torch.no_grad():
        first, second = nets.blocks.stage_outputs(network.stages, torch.zeros(1, 3, 300, 300))[:2]
    assert (first.shape[1:], second.shape[1:]) == ((256, 75, 75), (1024, 38, 38))
    laid = anchors_of(network, 300)
    assert (laid[:, 4] == 4).sum() == 28_125
    small = laid[laid[:, 2] == 8]
    assert set(small[:, 0].unique().diff().tolist()) == {2}  # so its density is 8 / 2, like 16 / 4
    sizes = laid[laid[:, 4] == 8][:, 2:4].prod(1).sqrt()
    assert (sizes.min().item(), sizes.max().item()) == pytest.approx((0.2 * 187, 0.3 * 187))


def test_the_receptive_field_is_as_wide_as_a_gradient_reaches():
    stages = nets.build("amdssd", 1).eval().stages[:3]
    claimed = ssd_anchors.receptive_fields(stages)[-1]
    stages[0][1] = nn.AvgPool2d(3, 2, 1)  # a maximum passes its gradient to one cell only
    image = torch.randn(1, 3, 256, 256, dtype=torch.float64, requires_grad=True)
    nn.Sequential(*stages).double()(image)[0, :, 8, 8].sum().backward()
    assert image.grad[0].abs().sum((0, 1)).count_nonzero() == claimed


@pytest.mark.parametrize(("many", "gain"), [(9, 3), (30, 5)])
def test_balanced_matching_on_the_papers_examples(many, gain):
    near_misses = [0.46] * 2 + [0.41] * (gain - 2) + [0.36] * 4
    overlaps = torch.tensor([[0.6] * (3 + many) + near_misses + [0.46]])
    sizes = torch.tensor([64] * 3 + [16] * many + [64] * len(near_misses) + [16])
    kinds = torch.stack([sizes == 16, sizes == 32, sizes == 64], 1).float()
    for balance, expected in ((None, 3), (kinds, 3 + gain)):
        positive = ssd_anchors.match(overlaps, labels([[0] * 5], [0]), balance)[0] != NOBODY
        assert (positive[sizes == 64].sum(), positive[sizes == 16].sum()) == (expected, many)


@given(seeds)
def test_sampled_iou_against_polygons(seed):
    rng = np.random.default_rng(seed)
    true = rng.uniform([0, 0, 30, 5, 0], [9, 9, 90, 30, 3], (1, 5))
    predicted = true + rng.normal(0, [3, 3, 3, 1, 0.1])
    sampled = cbca_yolo.sampled_iou(torch.tensor(predicted), torch.tensor(true))
    assert sampled.item() == pytest.approx(iou(*to_corners(np.vstack([predicted, true]))), abs=0.03)


def test_focal_loss_of_worked_examples():
    logits = torch.tensor([0.8, 0.3]).logit()
    expected = [-0.25 * 0.2**4 * math.log(0.8), -0.75 * 0.3**4 * math.log(0.7)]
    close(focal_loss(logits, torch.tensor([1.0, 0]), 0.25, 4), torch.tensor(expected))


def test_ciou_of_a_worked_example():
    first, second = torch.tensor([[2.0, 1, 4, 2]]), torch.tensor([[4.0, 2, 2, 2]])
    overlap, unlike = 1 / 11, 4 / math.pi**2 * (math.atan(2) - math.atan(1)) ** 2
    expected = overlap - 5 / 34 - unlike**2 / (1 - overlap + unlike)
    assert upright.complete_iou(first, second).item() == pytest.approx(expected, abs=1e-6)


def test_mish_and_its_slope_are_torchs():
    points = torch.linspace(-30, 30, 601, requires_grad=True)
    ours, theirs = mish(points), functional.mish(points)
    close(ours, theirs)
    close(mish(points.detach()), theirs)
    close(*(torch.autograd.grad(values.sum(), points) for values in (ours, theirs)))


def test_r_yolov4_has_the_papers_blocks():
    with torch.device("meta"):
        network = nets.build("r-yolov4", 20, "paper")
        baseline = nets.build("r-yolov4", 80, "paper", r_yolov4.RYolov4.SWITCHES)
    assert [count(stage, r_yolov4.SplitResidual) for stage in network.stages] == [1, 3, 6, 6, 3]
    assert count(network, attention.SpatialAttention) == 5 + 4 + 3
    assert sum(p.numel() for p in baseline.parameters()) == pytest.approx(64.36e6, rel=0.002)


def test_r_yolov4s_blocks_route_their_channels_as_described():
    features = torch.randn(1, 4, 3, 3)
    split, fusion = r_yolov4.SplitResidual(4), r_yolov4.LayeredFusion(2)
    split.path, split.join = nn.Tanh(), nn.Identity()
    close(split(features), features + torch.cat([features[:, :2], features[:, 2:].tanh()], 1))
    fusion.spread, fusion.finish = nn.Tanh(), nn.Identity()
    half = fusion.halve(features)
    close(fusion(features), features + torch.cat([half, half.tanh()], 1))


@pytest.mark.parametrize(("name", "millions"), [("cbca-yolo", 7.28), ("dy-yolo", 21.19)])
def test_the_baselines_are_as_large_as_yolov5s_and_m(name, millions):
    with torch.device("meta"):
        baseline = nets.build(name, 80, "paper", nets.ARCHITECTURES[name].SWITCHES)
    assert sum(p.numel() for p in baseline.parameters()) / 1e6 == pytest.approx(millions, rel=0.003)


@pytest.mark.parametrize("stride", [1, 2])
def test_deformable_convolution_is_onnxs(stride):
    layer, features = DeformableConv(3, 4, stride), torch.randn(1, 3, 6, 8)
    steer = 1.5 * torch.randn(1, 27, 6 // stride, 8 // stride)
    inputs = {
        "X": features,
        "W": layer.conv.weight.detach().view(4, 3, 3, 3),
        "offset": steer[:, :18],
        "B": torch.zeros(4),
        "mask": steer[:, 18:].sigmoid(),
    }
    node = onnx.helper.make_node(
        "DeformConv", list(inputs), ["Y"], kernel_shape=[3, 3], pads=[1] * 4, strides=[stride] * 2
    )
    (expected,) = ReferenceEvaluator(node).run(None, {k: v.numpy() for k, v in inputs.items()})
    close(layer(features, steer), torch.from_numpy(expected), atol=1e-4, rtol=0)


def test_only_the_backbones_last_stage_deforms():
    stages = nets.build("dy-yolo", 2).stages
    assert [count(stage, DeformableConv) for stage in stages] == [0, 0, 0, 1]


def test_carafe_against_a_loop():
    layer, features = Carafe(4).eval(), torch.randn(1, 4, 3, 5)
    nn.init.normal_(layer.kernels[1].weight)
    logits, padded = layer.kernels(features)[0], functional.pad(features[0], [2] * 4)
    for y, x in product(range(6), range(10)):
        blend = logits[:, y // 2, x // 2].view(2, 2, 25)[y % 2, x % 2].softmax(0).view(5, 5)
        around = padded[:, y // 2 : y // 2 + 5, x // 2 : x // 2 + 5]
        close(layer(features)[0, :, y, x], (around * blend).sum((1, 2)))


def test_dynamic_relu_is_the_greater_of_two_lines():
    layer = DynamicRelu(1)
    nn.init.zeros_(layer.choose[2].weight)
    layer.choose[2].bias.data = torch.tensor([3, -1.5, 0, 0.6])  # 2x, and 0.1 - x / 2
    close(layer(torch.tensor([[[[-2.0, 0, 3]]]])).ravel(), torch.tensor([1.1, 0.1, 6]))


def test_an_unsteered_dynamic_block_is_a_weighted_sum_of_plain_convolutions():
    block, levels = DynamicBlock(4, 3).eval(), [torch.randn(1, 4, n, n) for n in (8, 4, 2)]
    nn.init.zeros_(block.steer.weight)

    def part(layer, level):
        gate = (block.scale(level.mean((2, 3))).relu() / 6 + 0.5).clamp(max=1)
        kernel = layer.conv.weight.view(4, 4, 3, 3)
        return gate * functional.conv2d(level, kernel, None, layer.stride, 1) / 2

    coarser = part(block.coarser, levels[2]).repeat_interleave(2, 2).repeat_interleave(2, 3)
    gathered = part(block.finer, levels[0]) + part(block.own, levels[1]) + coarser
    close(block(levels)[1], block.task(block.norms[1](gathered)))


@pytest.mark.parametrize("seed", range(3))
def test_simota_against_a_loop(seed):
    torch.manual_seed(seed)
    network = nets.build("dy-yolo", 2)
    laid = anchors_of(network, 64)
    values = torch.randn(len(laid), len(network.biases))
    predicted, scores = network.unturned(values, laid), network.scores(values)
    boxes, classes = [[21, 21, 30, 24, 0], [30, 26, 28, 30, 0], [50, 51, 20, 14, 0]], [0, 1, 0]
    claims = {}
    for label, (x, y, width, height, _) in enumerate(boxes):
        candidates = []
        for index, (ax, ay, _, _, stride) in enumerate(laid.tolist()):
            inside = abs(ax - x) < width / 2 and abs(ay - y) < height / 2
            central = max(abs(ax - x), abs(ay - y)) < 2.5 * stride
            pair = np.array([boxes[label], [*predicted[index].tolist(), 0]], float)
            overlap, wanted = iou(*to_corners(pair)), torch.eye(2)[classes[label]]
            cost = functional.binary_cross_entropy(scores[index].sqrt(), wanted, reduction="sum")
            cost = cost.item() - 3 * math.log(overlap + 1e-8) + 1e3 * (not (inside and central))
            candidates += [(cost, overlap, index)] * (inside or central)
        wanted_count = max(1, int(sum(sorted(each[1] for each in candidates)[-10:])))
        for cost, _, index in sorted(candidates)[:wanted_count]:
            claims[index] = min(claims.get(index, (math.inf,)), (cost, label))
    owner = dy_yolo.simota(predicted[None], scores[None], laid, labels(boxes, classes))[0].tolist()
    found = {index: label for index, label in enumerate(owner) if label != NOBODY}
    assert found == {index: label for index, (_, label) in claims.items()}


def test_foveasdet_has_the_papers_stem_and_an_excitation_in_every_block():
    with torch.device("meta"):
        network = nets.build("foveasdet", 1, "paper")
    convs = [(c.conv.kernel_size, c.conv.stride, c.conv.out_channels) for c in network.stem[:3]]
    assert convs == [((3, 3), (1, 1), 16)] * 3
    assert count(network, attention.SqueezeExcite) == 3 + 4 + 23 + 3
    assert network.stages[0][0].path[1].conv.groups == 32


@pytest.mark.parametrize(
    ("side", "cells"), [(10, {8: 1}), (40, {8: 4, 16: 1}), (100, {16: 4, 32: 4})]
)
def test_foveas_fall_on_the_levels_that_fit(side, cells):
    network = nets.build("foveasdet", 1)
    laid = anchors_of(network, 256)
    owner = network.assign(None, laid, labels([[129, 129, side, side, 0]], [0]))[0]
    strides, counts = laid[owner == 0, 4].unique(return_counts=True)
    assert dict(zip(strides.tolist(), counts.tolist(), strict=True)) == cells


@given(seeds)
def test_soft_nms_against_a_loop(seed):
    rng = np.random.default_rng(seed)
    corners = to_corners(rng.uniform([0, 0, 18, 8, 0], [14, 6, 24, 12, 0.4], (14, 5)))
    scores, classes = rng.uniform(0.06, 1, 14).round(2), rng.integers(2, size=14)
    expected, waiting = scores.copy(), list(range(14))
    while waiting:
        waiting.remove(best := max(waiting, key=expected.__getitem__))
        for other in waiting:
            overlap = iou(corners[best], corners[other]) * (classes[best] == classes[other])
            expected[other] *= 1 - overlap * (overlap > 0.5)
    found = soft_nms(corners, scores, classes, 0.05)
    assert found * (found >= 0.05) == pytest.approx(expected * (expected >= 0.05))
