import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from scipy.special import expit, softmax
from sklearn.neighbors import NearestCentroid
from torch.nn import functional

import wmlib
from wmlib import WmlibError, fewshot
from wmlib.fewshot import PARTS, PrototypeAttention, SpatialAttention
from wmlib.fewshot.model import build_head

SUBSETS = [subset for size in range(5) for subset in itertools.combinations(PARTS, size)]
ORDERLESS = [method for method in fewshot.METHODS if method not in ("fsct_cosine_table", "whitened_mean_transductive")]


def scrambled(module):
    """In double precision, with no scalar, gain or bias left at a value that would hide a mistake."""
    torch.manual_seed(1)
    for weight in module.double().parameters():
        weight.data += 0.3 * torch.randn_like(weight)
    return module.eval(), {name: tensor.numpy() for name, tensor in module.state_dict().items()}


def layer_norm(x, w, name):
    return (x - x.mean()) / np.sqrt(x.var() + 1e-5) * w[f"{name}.weight"] + w[f"{name}.bias"]


def invariant(x, w, parts):
    if "invariance" not in parts:
        return x
    return layer_norm(w["invariance_proj.0.weight"] @ x + w["invariance_proj.0.bias"], w, "invariance_proj.1")


def gate(q, k, w, parts):
    if not {"variance", "covariance"} & set(parts):
        return 1
    w_d, w_v, w_c = (w.get(f"{name}_weight", [1])[0] for name in ("dynamic", "variance", "covariance"))
    variance = w_v * (q.var() + k.var()) if "variance" in parts else 0
    covariance = w_c * np.cov(q, k, bias=True)[0, 1] if "covariance" in parts else 0
    return expit(w_d * (variance + covariance))


def cosine(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


@pytest.mark.parametrize("parts", SUBSETS)
@pytest.mark.parametrize("variant", ["cosine", "softmax", "softmax_one_key"])
def test_fscts_attention_is_the_specifications_formula(variant, parts):
    module, w = scrambled(PrototypeAttention(6, variant, parts, heads=2, head_width=4))
    prototypes, queries = torch.randn(1, 3, 6).double(), torch.randn(1, 2, 6).double()
    qs, ks = (
        [w["input_linear.weight"] @ layer_norm(x, w, "norm") for x in t[0].numpy()] for t in (prototypes, queries)
    )
    expected = np.zeros((2, 3, 8))
    for (i, k), head in itertools.product(enumerate(ks), (slice(0, 4), slice(4, 8))):
        pairs = [(invariant(q, w, parts)[head], invariant(k, w, parts)[head]) for q in qs]
        dots = {
            "cosine": [cosine(a, b) for a, b in pairs],
            "softmax": softmax([a @ b / 2 for a, b in pairs]),
            "softmax_one_key": [1, 1, 1],
        }[variant]
        for n, q in enumerate(qs):
            expected[i, n, head] = dots[n] * gate(q[head], k[head], w, parts) * k[head]
    np.testing.assert_allclose(module(prototypes, queries)[0].detach(), expected @ w["output_linear.weight"].T)


@pytest.mark.parametrize("parts", SUBSETS)
@pytest.mark.parametrize("variant", ["cosine", "softmax"])
def test_ctx_is_the_same_formula_over_positions(variant, parts):
    head = fewshot.CTX(6, variant, parts).double()
    head.attention, w = scrambled(SpatialAttention(6, variant, parts, width=4))
    support, query = torch.randn(1, 2, 2, 3, 6).double(), torch.randn(1, 2, 3, 6).double()
    present = torch.tensor([[[True, True], [True, False]]])

    def project(cells, name):
        return [w[f"{name}_linear.weight"] @ layer_norm(cell, w, "norm") for cell in cells.numpy()]

    expected = np.zeros((2, 2))
    for i, n in np.ndindex(2, 2):
        cells = support[0, n][present[0, n]].flatten(0, 1)
        keys, values = project(cells, "key"), np.array(project(cells, "value"))
        for q, own in zip(project(query[0, i], "key"), project(query[0, i], "value"), strict=True):
            pairs = [(invariant(q, w, parts), invariant(k, w, parts)) for k in keys]
            cosines = np.array([cosine(a, b) for a, b in pairs]) / len(keys)
            dots = cosines if variant == "cosine" else softmax([a @ b / 2 for a, b in pairs])
            aligned = (dots * [gate(q, k, w, parts) for k in keys]) @ values
            expected[i, n] -= ((aligned - own) ** 2).sum() / 3
    np.testing.assert_allclose(head(support, query, present)[0].detach(), head.log_scale.exp().item() * expected)


def test_ctxs_softmax_is_torchs_attention():
    module, support, query = SpatialAttention(6, width=4), torch.randn(2, 3, 2, 9, 6), torch.randn(2, 4, 9, 6)
    with wmlib.capture(module) as seen:
        aligned, _ = module(support, query, torch.ones(2, 3, 2, dtype=torch.bool))
    expected = functional.scaled_dot_product_attention(seen["q"].expand(-1, 3, -1, -1), seen["k"], seen["v"])
    torch.testing.assert_close(aligned, expected)


def test_with_every_part_off_it_is_the_original_to_the_bit():
    module, prototypes, query = PrototypeAttention(20, parts=()), torch.randn(2, 5, 20), torch.randn(2, 7, 20)
    assert list(module.state_dict()) == ["norm.weight", "norm.bias", "input_linear.weight", "output_linear.weight"]
    q, k = (module.input_linear(module.norm(x)).unflatten(-1, (8, 64)).transpose(1, 2) for x in (prototypes, query))
    dots = functional.normalize(k, dim=-1) @ functional.normalize(q, dim=-1).mT
    original = module.output_linear((dots[..., None] * k[:, :, :, None]).permute(0, 2, 3, 1, 4).flatten(-2))
    assert torch.equal(module(prototypes, query), original)


def test_the_enhancement_adds_the_stated_parameters_and_starts_the_rest_alike():
    def weights(parts):
        torch.manual_seed(3)
        return dict(fewshot.FSCT(512, parts=parts).named_parameters())

    original, enhanced = weights(()), weights(PARTS)
    assert all(torch.equal(enhanced[name], weight) for name, weight in original.items())
    assert sum(weight.numel() for name, weight in enhanced.items() if name not in original) == 263_683
    assert len(weights(PARTS[:3])) == len(enhanced) - 3


def test_fsct_is_the_six_steps_of_its_description():
    head, w = scrambled(fewshot.FSCT(6, table=(3, 2)))
    support, query = torch.randn(1, 3, 2, 6).double(), torch.randn(1, 1, 6).double()
    prototypes = (softmax(w["table"], axis=1) * support[0].numpy()).sum(1)
    expected = []
    for x in prototypes + head.attention(torch.tensor(prototypes)[None], query)[0, 0].detach().numpy():
        hidden = functional.gelu(torch.tensor(w["mlp.1.weight"] @ layer_norm(x, w, "mlp.0") + w["mlp.1.bias"]))
        x = x + w["mlp.3.weight"] @ hidden.numpy() + w["mlp.3.bias"]
        narrow = w["narrow.1.weight"] @ layer_norm(x, w, "narrow.0") + w["narrow.1.bias"]
        expected.append(np.exp(w["log_scale"]) * cosine(narrow, w["classifier.weight"][0]))
    np.testing.assert_allclose(head(support, query, torch.ones(1, 3, 2, dtype=bool))[0, 0].detach(), expected)
    with pytest.raises(WmlibError, match="exactly 3 classes of 2 shots"):
        head(support[:, :2], query, torch.ones(1, 2, 2, dtype=bool))


@given(st.sampled_from(ORDERLESS), st.lists(st.integers(1, 4), min_size=2, max_size=5), st.integers(0, 999))
def test_an_answer_depends_on_nothing_but_its_query_and_the_shots(method, shots, seed):
    torch.manual_seed(seed)
    head = build_head(fewshot.Config(method=method), 6).double()
    item = (3, 6) if head.spatial else (6,)
    support, query = torch.randn(2, len(shots), 4, *item).double(), torch.randn(2, 3, *item).double()
    present = (torch.arange(4) < torch.tensor(shots)[:, None]).expand(2, -1, -1)
    logits, order = head(support, query, present), torch.randperm(len(shots))
    torch.testing.assert_close(head(support[1:], query[1:, 2:], present[1:]), logits[1:, 2:])
    torch.testing.assert_close(head(support[:, order], query, present[:, order]), logits[..., order])
    torch.testing.assert_close(head(support.flip(2), query, present.flip(2)), logits)
    support[~present] = 1e3 * torch.randn_like(support[~present])
    torch.testing.assert_close(head(support, query, present), logits)


@pytest.mark.parametrize("method", ["nearest_mean", "simpleshot"])
def test_the_means_agree_with_scikit_learn(method):
    torch.manual_seed(0)
    head, support, query = build_head(fewshot.Config(method=method), 6), torch.randn(1, 4, 3, 6), torch.randn(1, 99, 6)
    shots, asked = support.view(12, 6), query[0]
    if method == "simpleshot":
        head.centre = torch.randn(6)
        shots, asked = (functional.normalize(x - head.centre) for x in (shots, asked))
    expected = NearestCentroid().fit(shots, np.repeat(range(4), 3)).predict(asked)
    assert head(support, query, torch.ones(1, 4, 3, dtype=bool))[0].argmax(-1).tolist() == expected.tolist()


@pytest.mark.parametrize(("backbone", "blocks"), [("conv4", 4), ("conv6", 6)])
def test_a_conv_backbone_has_its_depth_and_a_map_for_ctx(backbone, blocks):
    network = fewshot.build_model(fewshot.Config(backbone=backbone)).backbone
    assert len(network.blocks) == blocks
    assert [tuple(part.shape) for part in network(torch.rand(2, 1, 28, 28))] == [(2, 64), (2, 9, 64)]
    with pytest.raises(WmlibError, match="map of 9 positions or more, and this has 1"):
        fewshot.build_model(fewshot.Config(backbone=backbone, method="ctx_softmax", poolings=4))


@pytest.mark.parametrize(
    ("name", "size", "positions"), [("resnet34", 96, 9), ("test_vit", 160, 100), ("test_mambaout", 96, 9)]
)
def test_any_timm_model_gives_timms_own_vector(timm_file, name, size, positions):
    network, file = timm_file(name)
    config = fewshot.Config(dataset="cifar-fs", backbone=name, backbone_file=file, size=size, training="joint")
    backbone, images = fewshot.build_model(config).train().backbone, torch.rand(2, 3, size, size)
    mean, std = (torch.tensor(network.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    network.reset_classifier(0)
    vector, cells = backbone(images)  # in training mode, BatchNorm would mix the two pictures
    torch.testing.assert_close(vector, network((images - mean) / std), atol=1e-3, rtol=1e-3)
    assert cells.shape[:2] == (2, positions)


def test_a_size_that_a_transformer_cannot_take_is_explained(timm_file):
    name = "vit_tiny_patch16_224"
    with pytest.raises(WmlibError, match=r"fails at size 96 .* try 224"):
        fewshot.build_model(fewshot.Config(backbone=name, backbone_file=timm_file(name)[1], size=96))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "fsct"}, "unknown method 'fsct'"),
        ({"method": "ctx_cosine_enhanced", "parts": ["varience"]}, "unknown part 'varience'"),
        ({"parts": ["variance"]}, "ends in _enhanced"),
        ({"method": "fsct_cosine_table", "shots": (1, 5)}, "one number of shots"),
        ({"method": "simpleshot", "training": "joint"}, "set training to frozen"),
        ({"way": 1}, "way is 1"),
        ({"shots": ()}, "a shot is None"),
        ({"size": 4}, "size is 4"),
        ({"rate": float("nan")}, "rate is nan"),
        ({"shot": 5}, "did you mean shots"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(WmlibError, match=message):
        fewshot.preset("smoke", **settings)


def test_a_change_to_the_prototypes_reaches_the_attention_too():
    head, query, present = fewshot.FSCT(6), torch.randn(1, 4, 6), torch.ones(1, 3, 1, dtype=torch.bool)
    support, other = torch.randn(2, 1, 3, 1, 6)
    with wmlib.intervene(head, "prototypes", clamp=other[:, :, 0]):
        clamped = head(support, query, present)
    torch.testing.assert_close(clamped, head(other, query, present))
