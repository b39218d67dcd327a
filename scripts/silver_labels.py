"""The accuracy of the silver subjectivity labels on Pang and Lee's corpus."""

import corpora
import torch

from cosd_hf import DANForDomainAdaptation, load
from cosd_hf.training.dan.adaptation import Domain
from cosd_hf.training.dan.arguments import DANArguments
from cosd_hf.training.dan.subjectivity import read_corpus, silver_labels
from cosd_hf.training.trainer import Trainer


def main() -> None:
    data = corpora.parser(__doc__).parse_args().data
    trainer = Trainer(DANArguments())
    model = DANForDomainAdaptation.on_encoder_of(load().model, pooling="nli+mean").to(trainer.device)
    sentences = read_corpus([data / name for name in corpora.SUBJECTIVITY], "film", seed=1)
    sets = {"built in": read_corpus(None, "film", 0), "the corpus": sentences[::2], "scored": sentences[1::2]}
    domains = {name: Domain.encode(model, examples, trainer, name) for name, examples in sets.items()}
    scored = domains.pop("scored")
    truth = torch.tensor([each.label for each in scored.examples])
    for name, known in domains.items():
        right = silver_labels(known.examples, known.features, scored.features).cpu() == truth
        print(f"From {len(known.examples)} sentences, {name}: {right.float().mean():.1%} of {len(truth)} right")


if __name__ == "__main__":
    main()
