"""`cosd predict`: every row of a table labelled, in bounded memory."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm
from xxhash import xxh3_128

from ..data.columns import ReadOptions, plain
from ..data.examples import Posts
from ..data.table import Table, Unreadable
from ..data.writers import Output
from ..fingerprint import fingerprint
from ..loading import load_pipeline, only_target
from ..models.errors import StanceError
from ..processes import join_processes, on_main_process
from .journal import Journal
from .verdicts import ADDED_COLUMNS, UNSURE, VERDICT, Labeller, Pair, added_cells

logger = logging.getLogger(__name__)
CHUNK_ROWS = {"cpu": 512, "gpu": 4096}


def predict(
    data: Any,
    output: str | Path | None = None,
    *,
    model: Any = None,
    min_confidence: float = 0.0,
    overwrite: bool = False,
    **layout: Any,
) -> dict[str, int]:
    """Write `data` with five more columns to `output`, or as CSV to standard output.

    Returns the count of each status, with `unsure` rows apart. Called again after a stop, it resumes.

    Args:
        model: A name, a folder, a model or a pipeline; zero-shot if `None`.
        min_confidence: A row whose best probability is lower gets the label `unsure`.
        layout: The fields of `ReadOptions`.
    """
    if not 0 <= min_confidence <= 1:
        raise StanceError(f"--min-confidence: {min_confidence} is not a probability. Use a value from 0 to 1.")
    posts = Posts(data, ReadOptions(**layout), needs_target=False)
    destination = Output(output, overwrite, [data], posts.layout.escape)
    posts.fall_back_on(lambda: only_target(model))
    destination.check_fits(posts.table)
    total, digest = _survey(posts)
    state = join_processes()
    if state.num_processes > 1 and (output is None or str(data) == "-"):
        raise StanceError("Several processes need files to share. Name an input file and pass --output.")
    pipeline = load_pipeline(model, device=state.device)
    size = CHUNK_ROWS["cpu" if pipeline.device.type == "cpu" else "gpu"]
    statuses: Counter[str] = Counter()

    def write(chunks: Iterable[bytes]) -> Counter[str]:
        rows = _joined(posts, chunks, min_confidence, statuses, digest)
        destination.write(posts.table, _kept_names(posts.table), ADDED_COLUMNS, rows)
        return statuses

    if output is None:
        return dict(write(_label_chunks(posts, pipeline, size, total, state)))
    journal = Journal(output, size, state.num_processes)
    job = {
        "input": digest,
        "model": fingerprint(pipeline.model),
        "number or kind of devices": [journal.processes, size],
    }
    try:
        on_main_process(lambda: journal.claim(job, overwrite))
        for verdicts in _label_chunks(posts, pipeline, size, total, state, journal):
            journal.append(state.process_index, verdicts)
        state.wait_for_everyone()
        counts = on_main_process(lambda: write(journal.chunks(-(-total // size))))
        on_main_process(journal.remove)
    finally:
        journal.release()
    return dict(counts)


def _chunks(posts: Posts, size: int) -> Iterator[list[Pair]]:
    pairs = (None if type(cells) is Unreadable else posts.pair(cells) for _, cells in posts.table.records())
    return iter(lambda: list(islice(pairs, size)), [])


class _Digest:
    """Of all that a verdict depends on. Other columns are copied from the input only at the end."""

    def __init__(self) -> None:
        self.hash = xxh3_128()

    def add(self, posts: Posts, cells: list[Any]) -> None:
        self.hash.update("\0".join((*posts.pair(cells), type(cells).__name__)).encode("utf-8", "replace"))


def _survey(posts: Posts) -> tuple[int, str]:
    """One quick pass, so that a damaged file is refused before the work and the time left is known."""
    digest, total, unreadable = _Digest(), 0, False
    for total, (number, cells) in enumerate(posts.table.records(), 1):  # noqa: B007
        digest.add(posts, cells)
        if type(cells) is Unreadable and not unreadable:
            unreadable = True
            logger.info(f"{posts.table.place(number)} gets the status 'unreadable': {cells.problem}.")
    if not total:
        raise StanceError(f"{posts.table.name} has a header but no rows. Add the texts to label.")
    return total, digest.hash.hexdigest()


def _label_chunks(
    posts: Posts, pipeline: Any, size: int, total: int, state: Any, journal: Journal | None = None
) -> Iterator[bytes]:
    """The verdicts of this process's chunks that are not yet in the journal."""
    labeller, processes = Labeller(pipeline), state.num_processes
    finished = journal.finished_chunks(state.process_index) if journal else 0
    done = min(finished * size * processes, total)
    if done and state.is_main_process:
        logger.info(f"Resuming after {done:,} rows.")
    own = islice(enumerate(_chunks(posts, size)), state.process_index, None, processes)
    for index, pairs in islice(own, finished):
        labeller.label(pairs, journal.chunk(index) if journal else None)
    quiet = not state.is_main_process
    with tqdm(total=total, initial=done, unit="row", disable=quiet, mininterval=1, delay=1, smoothing=0.05) as bar:
        for _, pairs in own:
            yield labeller.label(pairs)
            bar.update(min(len(pairs) * processes, total - bar.n))


def _joined(
    posts: Posts, chunks: Iterable[bytes], min_confidence: float, statuses: Counter[str], expected: str
) -> Iterator[list[Any]]:
    digest, verdicts = _Digest(), chain.from_iterable(map(VERDICT.iter_unpack, chunks))
    for (_, cells), verdict in zip_longest(posts.table.records(), verdicts, fillvalue=(None, None)):
        if cells is None or verdict[0] is None:
            break
        digest.add(posts, cells)
        added = added_cells(verdict, min_confidence)
        statuses[UNSURE if added[0] == UNSURE else added[-1]] += 1
        yield cells + added
    else:
        if digest.hash.hexdigest() == expected:
            return
    raise StanceError(f"{posts.table.name} changed while it was being labelled. Run the command again.")


def _kept_names(table: Table) -> list[str]:
    """An input column named like one of ours keeps its values under another name."""
    ours, names = set(map(plain, ADDED_COLUMNS)), []
    for name in table.columns:
        new = name
        while plain(new) in ours or (new != name and new in table.columns):
            new = f"input_{new}"
        if new != name:
            logger.info(f"The input's column {name!r} is kept as {new!r}.")
        names.append(new)
    return names
