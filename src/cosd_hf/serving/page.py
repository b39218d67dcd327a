"""The page. All that it shows of a visitor's words goes through `page.html`, which escapes them."""

from collections.abc import Iterator
from importlib.resources import files as resources
from pathlib import Path
from typing import Any

import gradio as gr
from jinja2 import Template

from ..models.errors import StanceError
from .batching import Batcher
from .files import Files

MAX_TARGETS = 20
CSS = resources(__package__).joinpath("page.css").read_text("utf-8")
_SHOW: Any = Template(resources(__package__).joinpath("page.html").read_text("utf-8"), autoescape=True).module
_SWEEP = (60, 600)  # Each minute, delete the uploads that no job has taken within ten.


def build_page(batcher: Batcher, files: Files) -> gr.Blocks:
    def label_text(text: str, targets: str, context: str) -> Iterator[str]:
        """The labels come first, as the reasons take many more passes."""
        try:
            named = _lines(targets)
            if not (text or "").strip() or not named:
                raise StanceError("Enter a text, and a target: what the stance is about, such as wind power.")
            for explain in (False, True):
                yield _SHOW.results(text, batcher.pipeline()(text, named, context=context, explain=explain))
        except StanceError as error:
            yield _SHOW.problem(str(error).removeprefix("input 0: "))

    def label_file(
        upload: str,
        targets: str,
        text_column: str,
        target_column: str,
        context_column: str,
        request: gr.Request,
        progress: gr.Progress = gr.Progress(),  # noqa: B008  Gradio finds it by this default.
    ) -> str:
        def report(done: int, total: int) -> None:
            progress((done, total), unit="rows")

        columns = _given(text_column=text_column, target_column=target_column, context_column=context_column)
        try:
            return _SHOW.download(*files.label(request.session_hash, Path(upload), _lines(targets), report, **columns))
        except StanceError as error:
            return _SHOW.problem(str(error))
        finally:
            Path(upload).unlink(missing_ok=True)

    def leave(request: gr.Request) -> None:
        files.forget(request.session_hash)

    with gr.Blocks(title="Stance detection", analytics_enabled=False, delete_cache=_SWEEP) as page:
        gr.HTML("<h1>Stance detection</h1>", padding=False)
        with gr.Tab("A text"), gr.Row():
            with gr.Column():
                text = gr.Textbox(label="Text", lines=4, max_lines=12)
                own = batcher.detect.model.config.only_target
                targets = gr.Textbox(own, label="Targets", info="What the stance is about, one a line", lines=2)
                context = gr.Textbox(label="Context", info="If the text is a reply: the post that it answers", lines=2)
                button = gr.Button("Label the text", variant="primary")
            with gr.Column():
                button.click(label_text, [text, targets, context], gr.HTML(elem_classes="shown"), api_name="text")
        with gr.Tab("A file"), gr.Row():
            with gr.Column():
                settings = [
                    gr.Textbox(label="Targets of the file", info="One a line, for every row (--target)", lines=2),
                    gr.Textbox(label="Text column", info="Only if its name is unusual (--text-column)"),
                    gr.Textbox(label="Target column", info="Only if its name is unusual (--target-column)"),
                    gr.Textbox(label="Context column", info="For replies (--context-column)"),
                ]
                upload = gr.UploadButton("Choose a file and label it", variant="primary")
            with gr.Column():
                shown = gr.HTML(elem_classes="shown")
                upload.upload(label_file, [upload, *settings], shown, api_name="file", concurrency_limit=8)
        page.unload(leave)
    return page


def _lines(targets: str | None) -> list[str]:
    named = list(dict.fromkeys(filter(None, map(str.strip, (targets or "").splitlines()))))
    if len(named) > MAX_TARGETS:
        raise StanceError(f"There are {len(named)} targets. Give at most {MAX_TARGETS} at once.")
    return named


def _given(**fields: str | None) -> dict[str, str]:
    return {name: value.strip() for name, value in fields.items() if value and value.strip()}
