"""How often the silver labels that DAN learns from its built-in sentences agree with Pang and Lee's corpus."""

import corpora
import torch

from cosd_hf import DANForDomainAdaptation, load
from cosd_hf.training.dan.arguments import DANArguments
from cosd_hf.training.dan.domains import Domain
from cosd_hf.training.dan.subjectivity import BITS, read_corpus, silver_labels
from cosd_hf.training.trainer import Trainer


def main() -> None:
    parser = corpora.parser(__doc__)
    parser.add_argument("--model", default="default")
    options, trainer = parser.parse_args(), Trainer(DANArguments())
    model = DANForDomainAdaptation.on_encoder_of(load(options.model).model).to(trainer.device)
    sentences = read_corpus([options.data / name for name in corpora.SUBJECTIVITY], "film", seed=1)
    asked = [each for each in sentences if each.label in BITS.values()][::4]
    known, scored = (Domain.read(model, rows, trainer, "") for rows in (read_corpus(None, "film", 0), asked))
    for kind, silver in silver_labels(known.examples, known.means(), scored.means()).items():
        right = (silver.cpu() > 0.5) == torch.tensor([each.label == BITS[kind] for each in scored.examples])
        print(f"{kind}: {right.float().mean():.1%} of {len(right)} right")


if __name__ == "__main__":
    main()
