"""`cosd predict`: every row of a table labelled, in bounded memory."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import batched, chain, islice, zip_longest
from pathlib import Path
from typing import Any, Unpack

from tqdm.auto import tqdm
from xxhash import xxh3_128

from ..data.columns import Classes, ReadKeywords, Targets, names_beside
from ..data.examples import Posts
from ..data.table import Unreadable
from ..data.writers import Output, keys_of
from ..fingerprint import fingerprint
from ..loading import ModelSource, config_of, load_predictor
from ..models.errors import StanceError
from ..models.inputs import Query
from ..models.labels import UNSURE
from ..models.windows import MAX_CHARACTERS
from ..outputs import cannot_write
from ..processes import join_processes, on_main_process
from .journal import Journal
from .options import read_options, with_classes_of
from .posts import PostsToLabel
from .records import Labeller, Question, Records, added_columns, bytes_of

logger = logging.getLogger(__name__)
CHUNK_ROWS = {"cpu": 512, "gpu": 4096}
_ROW_CHARACTERS = 500  # Longer rows come in smaller chunks, so that progress is saved as often.
STANDARD_OUTPUT = "-"


def predict(
    data: Any,
    output: str | Path | None = None,
    *,
    model: ModelSource = None,
    target: Targets = None,
    text_column: str | None = None,
    target_column: str | None = None,
    classes: Classes = None,
    min_confidence: float = 0.0,
    wide: bool = False,
    exact: bool = False,
    overwrite: bool = False,
    **read: Unpack[ReadKeywords],
) -> Any:
    """Add `predicted_stance`, each class's probability, a `status` and a long text's `evidence` to the rows of `data`.

    ```python
    rows = cosd_hf.predict([{"text": "We need more of them!"}], target="wind power")
    counts = cosd_hf.predict("posts.csv", "labelled.xlsx", model="runs/wind")
    ```

    Without an `output` it returns the rows: a DataFrame for a DataFrame, else a list of dicts. With one, it returns
    the count of each status, with `unsure` rows apart, and resumes if it is called again after a stop.

    Args:
        output: A file, or `"-"` for CSV on standard output.
        model: A name, a folder, a model or a pipeline; the default general model if `None`.
        target: One; or a list, or a dict of names and wordings, for a row for each text and target.
        wide: Several targets get columns of their own instead.
        exact: Compute in float32.
        classes: If given, they must be the model's.
        min_confidence: A row whose best probability is lower gets the label `unsure`.
    """
    if not 0 <= min_confidence <= 1:
        raise StanceError(f"--min-confidence: {min_confidence} is not a probability. Use a value from 0 to 1.")
    layout = read_options(target=target, text_column=text_column, target_column=target_column, classes=classes, **read)
    inputs = [data, model, read.get("targets")]
    destination = Output(None if output == STANDARD_OUTPUT else output, overwrite, inputs, layout.escape)
    config = config_of(model)
    posts = PostsToLabel(data, with_classes_of(config, layout), needs_target=False)
    posts.fall_back_on(lambda: config.only_target)
    if wide and (layout.target or posts.table is posts.source):
        raise StanceError(
            "--wide needs several targets, and a file that has each text once. Repeat --target, or leave --wide out."
        )
    job = _Job(posts, min_confidence, wide)
    destination.check_fits(job.table, len(job.added))
    if job.state.num_processes > 1 and (destination.path is None or posts.table.name == "standard input"):
        raise StanceError("Several processes need files to share. Name an input file and pass --output.")
    try:
        on_main_process(destination.claim)
        job.load(model, exact)
        if output is None:
            return job.returned(data)
        return job.write(destination, job.label()) if destination.path is None else job.resume(destination)
    finally:
        destination.release()


class _Job:
    """Made in one quick pass, so that a damaged file is refused before the work and the time left is known."""

    def __init__(self, posts: Posts, min_confidence: float, wide: bool) -> None:
        self.posts, self.min_confidence, self.total, self.characters = posts, min_confidence, 0, 0
        self.records, self.added = Records(posts.layout.label_set), added_columns(posts.layout.label_set)
        self.table, self.targets_in_row = posts.table, 1
        if wide:
            targets = posts.layout.named_targets
            self.table, self.targets_in_row = posts.source, len(targets)
            self.added = {f"{name}_{target}": kind for target in targets for name, kind in self.added.items()}
        digest, told = xxh3_128(), False
        for number, cells, question in self._questions():
            digest.update(bytes_of(question))
            self.characters += len(question.text) if isinstance(question, Query) else 0
            self.total += 1
            if type(cells) is Unreadable and not told:
                told = True
                logger.info(f"{posts.table.place(number)} gets the status 'unreadable': {cells.problem}.")
        if not self.total:
            raise StanceError(f"{posts.table.name} has a header but no rows. Add the texts to label.")
        # Of all that a record depends on. Other columns are copied from the input only at the end.
        self.digest, self.state = digest.hexdigest(), join_processes()

    def _questions(self) -> Iterator[tuple[int, list[Any], Question]]:
        for number, cells in self.posts.table.records():
            yield number, cells, "unreadable" if type(cells) is Unreadable else self._question(number, cells)

    def _question(self, number: int, cells: list[Any]) -> Question:
        text, target, is_post = self.posts.read(number, cells)
        if not (is_post and 0 < len(text) <= MAX_CHARACTERS):
            return "not_a_post" if not is_post else "text_too_long" if text else "empty_text"
        return Query(text, self.posts.layout.wording(target), self.posts.context(cells))

    def load(self, model: ModelSource, exact: bool) -> None:
        self.predictor = load_predictor(model, self.state.device, exact)
        rows = CHUNK_ROWS["cpu" if self.predictor.device.type == "cpu" else "gpu"]
        self.size = min(rows, rows * _ROW_CHARACTERS * self.total // (self.characters + 1) + 1)

    def label(self, journal: Journal | None = None, quiet: bool = False) -> Iterator[bytes]:
        """The records of this process's chunks that are not yet in the journal."""
        labeller, process, processes = Labeller(self.predictor, self.records), *self._place()
        finished = journal.finished_chunks(process) if journal else 0
        done = min(finished * self.size * processes, self.total)
        if done and not process:
            logger.info(f"Resuming after {done:,} rows.")
        questions = (question for _, _, question in self._questions())
        own = islice(enumerate(iter(lambda: list(islice(questions, self.size)), [])), process, None, processes)
        for index, chunk in islice(own, finished):
            labeller.label(chunk, journal.chunk(index) if journal else None)
        pace = {"mininterval": 1, "delay": 1, "smoothing": 0.05}
        with tqdm(total=self.total, initial=done, unit="row", disable=quiet or process > 0, **pace) as bar:
            for _, chunk in own:
                yield labeller.label(chunk)
                bar.update(min(len(chunk) * processes, self.total - bar.n))

    def _place(self) -> tuple[int, int]:
        return self.state.process_index, self.state.num_processes

    def resume(self, destination: Output) -> dict[str, int]:
        assert destination.path is not None
        process, processes = self._place()
        journal = Journal(destination.path, self.size * self.records.layout.size, processes)
        model = [fingerprint(self.predictor.model), self.records.names]
        job = {"input": self.digest, "model": model, "number or kind of devices": [processes, self.size]}
        job["arithmetic (--exact)"] = self.predictor.arithmetic
        try:
            on_main_process(lambda: journal.claim(job, destination.overwrite))
            for records in self.label(journal):
                journal.append(process, records)
        except OSError as error:
            raise cannot_write(journal.folder, error) from error
        self.state.wait_for_everyone()
        counts = on_main_process(lambda: self.write(destination, journal.chunks(-(-self.total // self.size))))
        on_main_process(journal.remove)
        return dict(counts)

    def write(self, destination: Output, chunks: Iterable[bytes]) -> dict[str, int]:
        statuses: Counter[str] = Counter()
        rows = (cells + added for cells, added in self._rows(chunks, statuses))
        destination.write(self.table, names_beside(self.table.columns, self.added), self.added, rows)
        return dict(statuses)

    def returned(self, data: Any) -> Any:
        names = names_beside(self.table.columns, self.added)
        rows = list(self._rows(self.label(quiet=True), Counter()))
        if not hasattr(data, "itertuples"):
            keys = keys_of([*names, *self.added])
            return [dict(zip(keys, cells + added, strict=True)) for cells, added in rows]
        # The frame's own index, names and types stay.
        columns = {name: [added[i] for _, added in rows] for i, name in enumerate(self.added)}
        if self.table is not self.posts.source:
            data = data.iloc[[number - 1 for number, _ in self.table.records()]]
            columns = {names.pop(): [cells[-1] for cells, _ in rows], **columns}
        frame = data.rename(columns={old: new for old, new in zip(data.columns, names, strict=True) if new != str(old)})
        return frame.assign(**columns)

    def _rows(self, chunks: Iterable[bytes], statuses: Counter[str]) -> Iterator[tuple[list[Any], list[Any]]]:
        """Each row's own cells and ours. It counts the `statuses` as it goes."""
        for answers in batched(self._joined(chunks), self.targets_in_row):
            for _, (label, *_, status, _) in answers:
                statuses[UNSURE if label == UNSURE else status] += 1
            yield answers[0][0][: len(self.table.columns)], [cell for _, added in answers for cell in added]

    def _joined(self, chunks: Iterable[bytes]) -> Iterator[tuple[list[Any], list[Any]]]:
        digest, records = xxh3_128(), chain.from_iterable(map(self.records.layout.iter_unpack, chunks))
        for row, record in zip_longest(self._questions(), records):
            if row is None or record is None:
                break
            digest.update(bytes_of(row[2]))
            yield row[1], self.records.cells(record, row[2], self.min_confidence)
        else:
            if digest.hexdigest() == self.digest:
                return
        raise StanceError(f"{self.posts.table.name} changed while it was being labelled. Run the command again.")
