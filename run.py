#!/usr/bin/env python3
"""Set up .venv/ if it is needed, then run the `cosd` command, or the tests with `python run.py test`."""

import hashlib
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
CHECKS = (
    ["ruff", "check"],
    ["ruff", "format", "--check"],
    ["mypy"],
    ["pytest", "--numprocesses", "2", "--dist", "worksteal"],
)


def set_up():
    stamp, wanted = ROOT / ".venv" / "installed", hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print("Installing into .venv/. This takes a few minutes, once.", file=sys.stderr)
    venv.create(ROOT / ".venv", symlinks=sys.platform != "win32", with_pip=True)  # As `python -m venv` does.
    install = [PYTHON, "-m", "pip", "install", "--quiet", "--quiet", "--no-compile", "--editable", f"{ROOT}[dev]"]
    if subprocess.call(install, stdout=sys.stderr):
        sys.exit("The installation failed. It needs Python 3.13 or later and a network.")
    stamp.write_text(wanted)


def main(arguments):
    set_up()
    if arguments[:1] != ["test"]:
        return subprocess.call([PYTHON, "-m", "cosd_cli", *arguments])
    checks = [["pytest", *arguments[1:]]] if arguments[1:] else CHECKS
    # All at once, since mypy alone would leave a core idle.
    running = {" ".join(check): subprocess.Popen([PYTHON, "-m", *check], cwd=ROOT) for check in checks}
    failed = [name for name, process in running.items() if process.wait()]
    return f"Failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
