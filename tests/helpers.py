"""Tiny encoders and made-up posts, built on the spot."""

import csv
import os
import random
import subprocess
import sys

import numpy as np
import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, PreTrainedTokenizerFast

from cosd_hf.training.dan import objective

objective.STEPS = 12  # DAN's views; the tests that need them to converge ask for more.
STANCES = ["favor", "against", "none"]
CUES = {
    "favor": ["love", "great", "welcome", "hope", "clean", "brilliant"],
    "against": ["hate", "awful", "ruin", "waste", "ugly", "harm"],
    "none": ["meeting", "tuesday", "lunch", "weather", "report", "agenda"],
}
FILLER = "town people road coast money plan year street school river council market bridge garden".split()  # noqa: SIM905
TARGETS = ["wind power", "night trains"]
SPECIAL = ["[CLS]", "[PAD]", "[SEP]", "[UNK]"]
FAST = {"epochs": 6, "learning_rate": 3e-3, "precision": "float32"}
ARCHITECTURES = {
    "bert": {},
    "roberta": {"type_vocab_size": 1},
    "xlm-roberta": {"type_vocab_size": 1},
    "modernbert": {"cls_token_id": 0, "sep_token_id": 2},
    "deberta-v2": {
        "relative_attention": True,
        "share_att_key": True,
        "pos_att_type": ["p2c", "c2p"],
        "position_buckets": 16,
        "norm_rel_ebd": "layer_norm",
        "position_biased_input": False,
        "pooler_hidden_size": 32,
    },
    "bart": {"decoder_layers": 1, "decoder_attention_heads": 2, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32},
}


def make_posts(count=180, targets=TARGETS, stances=STANCES, seed=0):
    """Each post has two words that give its stance away."""
    chooser, rows = random.Random(seed), []
    for index in range(count):
        stance = stances[index // len(targets) % len(stances)]
        words = chooser.sample(CUES[stance], 2) + chooser.sample(FILLER, chooser.randint(2, 7))
        chooser.shuffle(words)
        rows.append({"text": " ".join(words), "target": targets[index % len(targets)], "label": stance})
    return rows


def make_encoder(folder, architecture="bert", nli_labels=None, tokenizer=None, layers=3):
    words = [*FILLER, *(cue for cues in CUES.values() for cue in cues), *" ".join(TARGETS).split()]
    words += ["i", "support", "the", "author", "is", "in", "favor", "of", "against", "none", "."]
    vocabulary = {word: index for index, word in enumerate(SPECIAL + words)}
    backend = Tokenizer(models.WordLevel(vocabulary, "[UNK]"))
    backend.normalizer, backend.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    second = "$B:1 [SEP]:1" if architecture == "bert" else "$B [SEP]"
    backend.post_processor = processors.TemplateProcessing(
        "[CLS] $A [SEP]", f"[CLS] $A [SEP] {second}", [("[CLS]", 0), ("[SEP]", 2)]
    )
    names = ["input_ids", "attention_mask", *(["token_type_ids"] if architecture == "bert" else [])]
    special = dict(zip(("cls_token", "pad_token", "sep_token", "unk_token"), SPECIAL, strict=True))
    tokenizer = tokenizer or PreTrainedTokenizerFast(tokenizer_object=backend, model_input_names=names, **special)
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 32, "num_hidden_layers": layers, "num_attention_heads": 2, "intermediate_size": 64}
    ids = {"pad_token_id": tokenizer.pad_token_id, "bos_token_id": 0, "eos_token_id": 2}
    labels = {"id2label": dict(enumerate(nli_labels))} if nli_labels else {}
    config = AutoConfig.for_model(
        architecture,
        vocab_size=len(tokenizer),
        max_position_embeddings=66,
        initializer_range=0.1,
        **sizes,
        **ids,
        **labels,
        **ARCHITECTURES[architecture],
    )
    torch.manual_seed(0)
    (AutoModelForSequenceClassification if nli_labels else AutoModel).from_config(config).save_pretrained(folder)
    return str(folder)


def write_csv(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return str(path)


def zero_second_half(path):
    """As a copy that broke off leaves a file."""
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def scores_of(results):
    return np.array([[result["scores"][stance] for stance in STANCES] for result in results])


def assert_same_weights(one, other):
    one, other = (each if isinstance(each, dict) else each.state_dict() for each in (one, other))
    torch.testing.assert_close(one, other, atol=0, rtol=0)


def python(*arguments, env=None, check=True, **options):
    """Run a fresh interpreter that cannot ask questions."""
    options.setdefault("input", "")
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env={**os.environ, **(env or {})}, capture_output=True, text=True, **options)
    assert not check or done.returncode == 0, done.stdout + done.stderr[-5000:]
    return done
