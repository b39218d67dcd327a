"""CoSD's equations against numbers worked out by hand or by a literal, dense reading of the paper."""

import math

import numpy as np
import pytest
import torch
from helpers import make_posts
from scipy.special import digamma
from torch import tensor
from torch.testing import assert_close

from cosd_hf import CoSDConfig, CoSDForStanceDetection
from cosd_hf.data.examples import Example
from cosd_hf.models.encoders import target_attention
from cosd_hf.models.neighbours import NeighbourScorer
from cosd_hf.models.propagation import Propagation
from cosd_hf.models.scorers import Encoded
from cosd_hf.models.topics import Topics, infer
from cosd_hf.training.calibration import fit_weights
from cosd_hf.training.cosd.graph import Graph, contrastive_loss, cosine_loss
from cosd_hf.training.cosd.lda import fit_topics
from cosd_hf.training.cosd.objectives import GraphObjective

SHARES = tensor([[0.5, 0.5, 0.0], [0.5, 0.0, 0.5]])
LABELS = torch.eye(3)[:2]
SHOWN = tensor([False, False])


def hop(w1, w2):
    propagation = Propagation(len(w1[0]), len(w1), 1)
    propagation.w1[0].weight.data, propagation.w2[0].weight.data = tensor(w1), tensor(w2)
    return propagation


def test_eq_1_shares_for_each_stance_alone_and_jointly():
    # H = 2. The one word belongs to the first favor topic; the other stances' topics are indifferent to it.
    topics = Topics([{"sun": 0}], tensor([[1.0, 0.0, 1e-9, 1e-9, 1e-9, 1e-9]]))
    alone = topics.shares(["sun sun"], [0], 3, jointly=False)  # gamma = (2.5, 0.5), (1.5, 1.5), (1.5, 1.5)
    assert_close(alone, tensor([[2.5, 0.5, 1.5, 1.5, 1.5, 1.5]]) / 9)
    assert_close(topics.shares(["sun sun"], [0], 3, jointly=True), tensor([[2.5, 0.5, 0.5, 0.5, 0.5, 0.5]]) / 5)
    assert_close(topics.shares(["moon"], [0], 3, jointly=True), torch.full((1, 6), 1 / 6))


def test_inference_ends_at_the_fixed_point_of_ldas_e_step():
    random = np.random.default_rng(0)
    beta, counts, prior = random.random((40, 5, 4)) ** 4, random.integers(1, 4, (40, 5)).astype(float), 1 / 4
    shares, assigned = infer(torch.from_numpy(beta), torch.from_numpy(counts), prior)
    gamma = shares.numpy() * (counts.sum(1, keepdims=True) + 4 * prior)
    phi = beta * np.exp(digamma(gamma))[:, None]  # Blei et al. (2003), Eq. 6 and 7
    phi *= counts[..., None] / phi.sum(2, keepdims=True)
    np.testing.assert_allclose(assigned, phi, atol=1e-6)
    np.testing.assert_allclose(gamma, prior + phi.sum(1), atol=0.03)


def test_topics_part_two_themes_within_a_class():
    random = np.random.default_rng(0)
    themes = [[f"{theme}{a}{b}" for a in "abcd" for b in "abcd"] for theme in ("sea", "hill")]
    posts = [Example(" ".join(random.choice(themes[i % 2], 6)), "t", 0) for i in range(120)]
    topics = fit_topics(posts, 2, 2, seed=0).topics
    assert {"".join({word[0] for word in topics.top_words(0, topic)}) for topic in (0, 1)} == {"s", "h"}


@pytest.mark.parametrize(
    "common", ["und nicht der ist eine", "que los pero una para", "the and with that from", "في من على هذا التي"]
)
def test_topics_leave_out_the_stop_words_of_the_posts_language(common):
    random, rare = np.random.default_rng(0), [a + b + "zq" for a in "abcdefgh" for b in "abcdefgh"]
    words = [[*random.choice(common.split(), 1), *random.choice(rare, 4)] for _ in range(90)]
    (vocabulary,) = fit_topics([Example(" ".join(each), "t", 0) for each in words], 2, 2, seed=0).topics.vocabularies
    assert len(vocabulary) > 40
    assert not vocabulary.keys() & set(common.split())


def test_held_out_shares_do_not_give_a_random_label_away():
    random = np.random.default_rng(0)
    words = [a + b + "x" for a in "abcdefghijklmnop" for b in "abcdefghijklmnop"]
    posts = [Example(" ".join(random.choice(words, 8)), "t", index % 3) for index in range(240)]
    fitted = fit_topics(posts, 3, 5, seed=0)
    own = fitted.topics.shares([post.text for post in posts], [0] * 240, 3, jointly=True)
    in_sample, held_out = (
        (shares.view(-1, 3, 5).sum(2).argmax(1) == torch.arange(240) % 3).float().mean()
        for shares in (own, fitted.held_out_shares)
    )
    assert in_sample > 0.8
    assert held_out < 0.45


def test_eq_2_3_6_11_normalised_edges():
    # Each text has degree 2; the topics 1, 1/2 and 1/2; the two labels 1.
    block = Graph.build(SHARES, LABELS, [2], SHOWN).blocks[0]
    root = math.sqrt(2)
    assert_close(block, tensor([[0.5 / root, 0.5, 0, 1 / root, 0, 0], [0.5 / root, 0, 0.5, 0, 1 / root, 0]]))


def test_a_hidden_text_has_no_label_edge():
    block = Graph.build(SHARES, LABELS, [2], tensor([True, False])).blocks[0]
    assert block[:, 3:].nonzero().tolist() == [[1, 1]]


def test_dropout_takes_whole_nodes_and_single_edges_without_bias():
    torch.manual_seed(0)
    shares, labels, shown = (
        torch.full((50, 3), 1 / 3),
        torch.eye(3)[torch.arange(50) % 3],
        torch.zeros(50, dtype=torch.bool),
    )
    whole = Graph.build(shares, labels, [50], shown).blocks[0]
    dropped = torch.stack([Graph.build(shares, labels, [50], shown, 0.1).blocks[0] for _ in range(600)])
    assert (dropped.sum(2) == 0).float().mean().item() == pytest.approx(0.1, abs=0.02)
    assert (dropped[..., :3] != 0).float().mean().item() == pytest.approx(0.9**3, abs=0.02)
    assert dropped.mean(0).sum().item() == pytest.approx(whole.sum().item(), rel=0.03)


def test_eq_7_to_12_one_hop_by_hand():
    # Two linked nodes, 2 and -3, with W1 = 1 and W2 = 1/2: 2 - 3 + (2 * -3) / 2 = -4 for both.
    nodes = hop([[1.0]], [[0.5]])(tensor([[2.0], [-3.0]]), lambda nodes: nodes.flip(0))
    assert_close(nodes, tensor([[2, -0.04], [-3, -0.04]]))


def test_eq_9_and_14_match_a_node_by_node_reading_of_the_paper(encoder):
    torch.manual_seed(0)
    model = CoSDForStanceDetection.from_encoder(
        encoder, scorers=["semantic", "topic"], fitted_targets=["a", "b"], num_topics=1, num_hops=2
    )
    texts, shares = torch.randn(7, 32), torch.rand(7, 3).softmax(1)
    targets, labels = tensor([1, 0, 1, 0, 0, 1, 1]), tensor([0, 1, 2, 0, 2, 1, 1])
    rows = np.array([0, 4, 5])
    ours = GraphObjective(model, texts, shares, targets, labels, 0.0).graph_loss(rows, np.arange(7), rows[:0])
    weights = {name: each.double().numpy() for name, each in model.state_dict().items()}
    losses = []
    for row in rows:
        own = np.flatnonzero(targets == targets[row]).tolist()
        m = np.hstack([shares[own].numpy(), np.eye(3)[labels[own]]])
        edges = np.block([[np.zeros((len(own), len(own))), m], [m.T, np.zeros((6, 6))]])
        degree = edges.sum(1)
        hops = [
            np.vstack(
                [
                    texts[own].numpy(),
                    weights["scorers.topic.nodes"][targets[row]],
                    weights["scorers.semantic.classifier.weight"],
                ]
            )
        ]
        for layer in range(2):
            w1, w2, e = (
                weights[f"scorers.topic.propagation.w1.{layer}.weight"],
                weights[f"scorers.topic.propagation.w2.{layer}.weight"],
                hops[-1],
            )
            new = e @ w1.T
            for i, j in zip(*edges.nonzero(), strict=True):
                new[i] += edges[i, j] / math.sqrt(degree[i] * degree[j]) * (w1 @ e[j] + w2 @ (e[i] * e[j]))
            hops.append(np.where(new > 0, new, 0.01 * new))
        final = np.hstack(hops)
        dots = final[-3:] @ final[own.index(row)]
        losses += [math.log1p(math.exp(dots[k] - dots[labels[row]])) for k in range(3) if k != labels[row]]
    assert ours.item() == pytest.approx(np.mean(losses), rel=1e-4)


def test_eq_13_target_attention():
    # Scaled by sqrt(4), the scores are ln 3 and 0: weights 3/4 and 1/4. The third token is padding.
    text = tensor([[[1.0, 0, 0, 0], [0, 1, 0, 0], [9, 9, 9, 9]]])
    attended = target_attention(tensor([[2 * math.log(3), 0, 0, 0]]), text, tensor([[1, 1, 0]]))
    assert_close(attended, tensor([[0.75, 0.25, 0, 0]]))


def test_eq_14_losses():
    similarities, label = tensor([[math.log(3), 0.0, math.log(3)]]), tensor([0])
    both = contrastive_loss(similarities, label, tensor([True, True, True]))
    assert both.item() == pytest.approx(-(math.log(3 / 4) + math.log(1 / 2)) / 2)
    assert contrastive_loss(similarities, label, tensor([True, True, False])).item() == pytest.approx(-math.log(3 / 4))
    assert cosine_loss(tensor([[3.0, 4.0]]), tensor([[2.0, 0.0]])).item() == pytest.approx(0.4)


def test_eq_16_to_18_topic_score():
    # e = (1 + 3) / 2 = 2. A hop doubles a positive node, so e~ = (2, 4) and u~ = (u, 2u), or (u, 0.02u) below zero.
    nodes = tensor([[1.0], [3.0], [-1.0], [-2.0], [0.5], [0.0]])
    score = hop([[1.5]], [[0.5]]).topic_score(tensor([[0.5, 0.5, 0, 0, 0, 0]]), nodes, 3)
    assert_close(score, tensor([[30, -2.08, 5]]))


def test_eq_15_and_19_the_paper_adds_its_two_scores(encoder):
    model = CoSDForStanceDetection.from_encoder(
        encoder, scorers=["semantic", "topic"], fitted_targets=["a"], num_topics=1, num_hops=0
    )
    model.score_weights[1] = 1
    model.scorers["semantic"].classifier.weight.data = torch.eye(3, 32) * 2
    model.scorers["topic"].nodes.data = torch.eye(3, 32)[None] * 3
    features = torch.zeros(2, 1, 32)
    features[:, 0, :3] = tensor([1.0, 0.0, -1.0])
    logits = model.score(Encoded(features, tensor([0, -1]), tensor([[0.0, 1.0, 0.0]] * 2))).logits
    # Semantic (2, 0, -2) plus topic (0, 9, 0), less their mean; the unseen target has the first alone.
    assert_close(logits, tensor([[-1.0, 6.0, -5.0], [2.0, 0.0, -2.0]]))


def test_neighbours_vote_by_their_lead_and_within_their_target():
    neighbours = NeighbourScorer(CoSDConfig(num_groups=4, num_voters=2), 2)
    neighbours.vectors = tensor([[1.0, 0.0], [0.6, 0.8], [0.0, 1.0], [1.0, 0.0]])
    neighbours.targets, neighbours.labels = tensor([0, 0, 0, 1]), tensor([0, 1, 2, 2])
    score, details = neighbours(Encoded(tensor([[5.0, 0.0]]), tensor([0])))
    assert details["groups"].tolist() == [[0, 1]]
    assert_close(score.exp(), tensor([[1 / 1.61, 0.6 / 1.61, 0]]) + 0.05)


def test_a_useless_score_gets_no_weight_and_few_rows_keep_the_prior():
    torch.manual_seed(0)
    useful, useless = torch.randn(2, 4000, 3) * 2
    labels = torch.multinomial((0.5 * useful).softmax(1), 1)[:, 0]
    scores, stances = torch.stack([useful, useless], 1), [0, 1, 2]
    assert_close(fit_weights(scores, labels, stances, [1.0, 0.0]), tensor([0.5, 0.0]), atol=0.04, rtol=0)
    assert_close(fit_weights(scores[:0], labels[:0], stances, [1.0, 0.0]), tensor([1.0, 0.0]))


def test_topics_are_fitted_the_same_twice():
    posts = [Example(row["text"], row["target"], index % 3) for index, row in enumerate(make_posts())]
    assert torch.equal(fit_topics(posts, 3, 3, seed=1).topics.weights, fit_topics(posts, 3, 3, seed=1).topics.weights)
