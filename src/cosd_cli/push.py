"""Upload a model with its card and code to the Hugging Face Hub."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="MODEL", help="a model's folder, default or fast")
    parser.add_argument("repo_id", metavar="REPO", help="such as my-org/my-stance")
    who = parser.add_mutually_exclusive_group()
    who.add_argument("--private", action="store_true", help="refuse a repo that is public; a new one is private anyway")
    who.add_argument("--public", dest="private", action="store_false", help="make a new repo public")
    parser.add_argument("--revision", metavar="BRANCH", help="created if it is new")
    parser.add_argument("--token", help="default: HF_TOKEN, or that of `hf auth login`")
    parser.add_argument("--license", metavar="ID", help="for the card, such as mit or cc-by-4.0")
    parser.add_argument("--language", action="append", metavar="CODE", help="for the card, such as de; repeatable")


def run(folder: str, repo_id: str, **options: Any) -> str:
    from huggingface_hub.errors import HFValidationError
    from huggingface_hub.utils import httpx

    from cosd_hf.loading import load_trained, locate
    from cosd_hf.models.errors import StanceError

    if not Path(locate(folder)).is_dir():
        raise StanceError(f"{folder}: no such folder. Name the --output of a training run, default or fast.")
    model = load_trained(folder)
    try:
        return str(model.push_to_hub(repo_id, **options).commit_url)
    except (httpx.HTTPError, HFValidationError) as error:
        reason = str(error).splitlines()[0]
        raise StanceError(
            f"{repo_id}: the upload failed ({reason}). Check the name, and sign in with `hf auth login` or --token."
        ) from None
