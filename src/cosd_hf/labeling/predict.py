"""`cosd predict`: every row of a table labelled, in bounded memory."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, Unpack

from tqdm.auto import tqdm
from xxhash import xxh3_128

from ..data.columns import Classes, ReadKeywords, plain
from ..data.examples import Posts
from ..data.table import Table, Unreadable
from ..data.writers import Output, keys_of
from ..fingerprint import fingerprint
from ..loading import ModelSource, config_of, load_predictor
from ..models.errors import StanceError
from ..models.labels import UNSURE
from ..outputs import cannot_write
from ..processes import join_processes, on_main_process
from .journal import Journal
from .options import read_options, with_classes_of
from .records import Labeller, Question, Records, added_columns

logger = logging.getLogger(__name__)
CHUNK_ROWS = {"cpu": 512, "gpu": 4096}
STANDARD_OUTPUT = "-"


def predict(
    data: Any,
    output: str | Path | None = None,
    *,
    model: ModelSource = None,
    target: str | None = None,
    text_column: str | None = None,
    target_column: str | None = None,
    classes: Classes = None,
    min_confidence: float = 0.0,
    overwrite: bool = False,
    **read: Unpack[ReadKeywords],
) -> Any:
    """Add `predicted_stance`, each class's probability and a `status` to the rows of `data`.

    ```python
    rows = cosd_hf.predict([{"text": "We need more of them!"}], target="wind power")
    counts = cosd_hf.predict("posts.csv", "labelled.xlsx", model="runs/wind")
    ```

    Without an `output` it returns the rows: a DataFrame for a DataFrame, else a list of dicts. With one, it returns
    the count of each status, with `unsure` rows apart, and resumes if it is called again after a stop.

    Args:
        output: A file, or `"-"` for CSV on standard output.
        model: A name, a folder, a model or a pipeline; the default general model if `None`.
        classes: If given, they must be the model's.
        min_confidence: A row whose best probability is lower gets the label `unsure`.
    """
    if not 0 <= min_confidence <= 1:
        raise StanceError(f"--min-confidence: {min_confidence} is not a probability. Use a value from 0 to 1.")
    layout = read_options(target=target, text_column=text_column, target_column=target_column, classes=classes, **read)
    destination = Output(None if output == STANDARD_OUTPUT else output, overwrite, [data, model], layout.escape)
    config = config_of(model)
    posts = Posts(data, with_classes_of(config, layout), needs_target=False)
    posts.fall_back_on(lambda: config.only_target)
    destination.check_fits(posts.table, len(added_columns(posts.layout.label_set)))
    job = _Job(posts, min_confidence)
    if job.state.num_processes > 1 and (destination.path is None or posts.table.name == "standard input"):
        raise StanceError("Several processes need files to share. Name an input file and pass --output.")
    try:
        on_main_process(destination.claim)
        job.load(model)
        if output is None:
            return job.returned(data)
        return job.write(destination, job.label()) if destination.path is None else job.resume(destination)
    finally:
        destination.release()


class _Job:
    """Made in one quick pass, so that a damaged file is refused before the work and the time left is known."""

    def __init__(self, posts: Posts, min_confidence: float) -> None:
        self.posts, self.min_confidence, self.total = posts, min_confidence, 0
        self.records, self.added = Records(posts.layout.label_set), added_columns(posts.layout.label_set)
        digest, told = xxh3_128(), False
        for number, cells, question in self._questions():
            digest.update(_bytes_of(question))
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
            if type(cells) is Unreadable:
                yield number, cells, "unreadable"
            else:
                text, target, is_post = self.posts.read(number, cells)
                yield number, cells, "not_a_post" if not is_post else (text, target) if text else "empty_text"

    def load(self, model: ModelSource) -> None:
        self.predictor = load_predictor(model, device=self.state.device)
        self.size = CHUNK_ROWS["cpu" if self.predictor.device.type == "cpu" else "gpu"]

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

        def rows() -> Iterator[list[Any]]:
            for cells, added in self._joined(chunks):
                statuses[UNSURE if added[0] == UNSURE else added[-1]] += 1
                yield cells + added

        destination.write(self.posts.table, _kept_names(self.posts.table, self.added), self.added, rows())
        return dict(statuses)

    def returned(self, data: Any) -> Any:
        names, rows = _kept_names(self.posts.table, self.added), list(self._joined(self.label(quiet=True)))
        if not hasattr(data, "itertuples"):
            keys = keys_of([*names, *self.added])
            return [dict(zip(keys, cells + added, strict=True)) for cells, added in rows]
        # The frame's own index, names and types stay.
        frame = data.rename(columns={old: new for old, new in zip(data.columns, names, strict=True) if new != str(old)})
        return frame.assign(**{name: [added[i] for _, added in rows] for i, name in enumerate(self.added)})

    def _joined(self, chunks: Iterable[bytes]) -> Iterator[tuple[list[Any], list[Any]]]:
        digest, records = xxh3_128(), chain.from_iterable(map(self.records.layout.iter_unpack, chunks))
        for row, record in zip_longest(self._questions(), records):
            if row is None or record is None:
                break
            digest.update(_bytes_of(row[2]))
            yield row[1], self.records.cells(record, self.min_confidence)
        else:
            if digest.hexdigest() == self.digest:
                return
        raise StanceError(f"{self.posts.table.name} changed while it was being labelled. Run the command again.")


def _bytes_of(question: Question) -> bytes:
    return (question if isinstance(question, str) else f"\0{question[0]}\0{question[1]}\0").encode("utf-8", "replace")


def _kept_names(table: Table, added: Iterable[str]) -> list[str]:
    """An input column named like one of ours keeps its values under another name."""
    ours, names = set(map(plain, added)), []
    for name in table.columns:
        new = name
        while plain(new) in ours or (new != name and new in table.columns):
            new = f"input_{new}"
        if new != name:
            logger.info(f"The input's column {name!r} is kept as {new!r}.")
        names.append(new)
    return names
