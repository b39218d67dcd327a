import ast
import sys
from pathlib import Path

import cosd_hf

PACKAGE = Path(cosd_hf.__file__).parent
LAYERS = "models outputs fingerprint processes data metrics onnx_runner general loading labeling export reports training serving cli"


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
