import ast
import sys
from pathlib import Path

from helpers import python

import cosd_hf
from cosd_cli import adapt, options
from cosd_hf.reports import dates
from cosd_hf.training.arguments import PRECISIONS
from cosd_hf.training.dan.arguments import METHODS

PACKAGE = Path(cosd_hf.__file__).parent
LAYERS = """models outputs fingerprint processes data metrics onnx_runner general loading labeling export reports
    training serving"""


def imports(path):
    """(relative, dotted name from the package's root or from outside)."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from ((False, each.name) for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = path.relative_to(PACKAGE).parts[: -node.level] if node.level else ()
            yield node.level > 0, ".".join([*base, *filter(None, [node.module])])


def test_imports_point_one_way():
    rank = {name: index for index, name in enumerate(LAYERS.split())}
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        used = {name.split(".")[0] for relative, name in imports(path) if relative and name}
        assert own.startswith("__") or all(rank[name] <= rank[own] for name in used), path


def test_the_code_beside_the_weights_needs_only_torch_and_transformers():
    allowed = {"torch", "transformers", "numpy", "safetensors", "huggingface_hub", "regex", *sys.stdlib_module_names}
    for path in (PACKAGE / "models").glob("*.py"):
        assert {name.split(".")[0] for relative, name in imports(path) if not relative} <= allowed, path


def test_a_wrong_flag_is_answered_without_loading_the_library():
    done = python("-X", "importtime", "-m", "cosd_cli", "predict", "posts.csv", "--tagret", "x", check=False)
    assert "unrecognized arguments: --tagret" in done.stderr
    assert " torch" not in done.stderr


def test_the_command_offers_the_librarys_choices():
    assert (tuple(dates.PERIODS), tuple(dates.DATE_ORDERS)) == (options.PERIODS, options.DATE_ORDERS)
    assert options.PRECISIONS == PRECISIONS
    assert tuple(METHODS) == adapt.METHODS
