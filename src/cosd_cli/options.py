"""Flags that several commands share. A flag that is not given is not passed on, so the library holds the defaults."""

from argparse import SUPPRESS, Action, ArgumentParser, ArgumentTypeError, Namespace
from typing import Any

PERIODS = ("day", "week", "month", "quarter", "year")
DATE_ORDERS = ("day-first", "month-first", "year-first")
PRECISIONS = ("auto", "float32", "bfloat16")

TABLE = (
    "CSV, TSV, JSONL, JSON, Parquet or XLSX, gzipped or not; a folder of .txt files; a dataset's folder or Hub id; "
    "- for standard input"
)
CHOSEN_TARGET = "use only this target's rows, or name the target of a file that has none"


class _OneOrSeveral(Action):
    """A value, or a list if the flag is repeated."""

    def __call__(self, parser: ArgumentParser, namespace: Namespace, value: Any, flag: str | None = None) -> None:
        if (before := getattr(namespace, self.dest, None)) is not None:
            value = [*before, value] if isinstance(before, list) else [before, value]
        setattr(namespace, self.dest, value)


def add_model(parser: ArgumentParser, required: bool = False) -> None:
    default = "" if required else " (default: the default general model)"
    parser.add_argument(
        "--model", required=required, help=f"fast, a model's folder or Hub name, or an NLI checkpoint{default}"
    )


def add_exact(parser: ArgumentParser) -> None:
    parser.add_argument("--exact", action="store_true", help="compute in float32, which is slower")


def refuse_model(parser: ArgumentParser) -> None:
    """For the commands where people try --model, because the others have it."""

    def refuse(_: str) -> None:
        raise ArgumentTypeError(
            "use --from or --encoder for what to start from, or --output for the new model's folder"
        )

    parser.add_argument("--model", type=refuse, help=SUPPRESS)


def add_overwrite(parser: ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace an existing output")


def add_examples(parser: ArgumentParser, use: str) -> None:
    parser.add_argument("--examples", nargs="+", metavar="FILE", help=f"the files that the model was trained on, {use}")
    add_coders(parser)  # Those files are read as they were in training.


def add_coders(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("files with the labels of several coders")
    group.add_argument("--coders", metavar="A,B,...", help="their columns, or some of the names in --coder-column")
    group.add_argument("--coder-column", metavar="NAME", help="who coded, in a file with a row for each coder and post")
    group.add_argument("--id-column", metavar="NAME", help="match coded posts by this, not by their text")


def add_grouping(parser: ArgumentParser) -> None:
    parser.add_argument("predictions", metavar="PREDICTIONS", help="what `cosd predict` wrote")
    parser.add_argument("--prediction-column", metavar="NAME", help="default: predicted_stance")
    parser.add_argument("--model", help="the model that predicted, which knows its training files by their hashes")
    parser.add_argument("--by", action="append", metavar="COLUMN", help="a column of groups; repeatable")
    parser.add_argument("--date-column", metavar="COLUMN")
    parser.add_argument("--period", choices=PERIODS, help="default: month")
    parser.add_argument("--date-order", choices=DATE_ORDERS, help="for dates such as 01/02/2024")


def add_layout(parser: ArgumentParser, target_help: str = "one target for every row") -> None:
    group = parser.add_argument_group("reading tables (the usual names need no flag; reach nested JSON like data.text)")
    group.add_argument("--target", action=_OneOrSeveral, help=f"{target_help}; repeat it for several")
    group.add_argument("--targets", metavar="FILE", help="a table of targets, with the columns target and wording")
    for role in ("text", "target", "label", "split"):
        group.add_argument(f"--{role}-column", metavar="NAME", help=f"the column of each row's {role}")
    group.add_argument("--context-column", metavar="NAME", help="the post that each text replies to")
    group.add_argument("--labels", metavar="MAP", help="what the labels mean, as in 0=against,1=favor,2=none")
    group.add_argument(
        "--classes", metavar="A,B,...", help="2 to 10 classes of your own, instead of favor,against,none"
    )
    group.add_argument("--ordinal", action="store_true", help="the classes are the steps of a scale, in order")
    group.add_argument("--encoding", help="such as utf-8 or cp1252")
    group.add_argument("--delimiter", help="one character, or tab")
    group.add_argument("--sheet", help="the sheet of a workbook")
    group.add_argument(
        "--no-escape",
        dest="escape",
        action="store_false",
        help="no apostrophe before CSV cells that look like formulas",
    )


def add_run(parser: ArgumentParser) -> None:
    parser.add_argument("--output", required=True, metavar="DIR", help="the folder for the model")
    add_overwrite(parser)
    group = parser.add_argument_group("training")
    group.add_argument("--from", dest="start", metavar="MODEL", help="train on from fast, a folder or a Hub name")
    group.add_argument("--encoder", help="begin with a bare encoder instead: a Hub name or a folder")
    group.add_argument("--epochs", type=int, metavar="N", help="passes over the rows")
    group.add_argument("--seed", type=int, metavar="N", help="default: 0")
    group.add_argument("--batch-size", type=int, metavar="N", help="rows a step, over all processes together")
    group.add_argument("--learning-rate", type=float, metavar="RATE", help="the default depends on the start")
    group.add_argument("--gradient-accumulation", type=int, metavar="N", help="passes a step; more need less memory")
    group.add_argument("--precision", choices=PRECISIONS, help="auto is bfloat16 where the device is fast at it")
    group.add_argument("--dropout", type=float, metavar="RATE", help="replaces every dropout rate")
    group.add_argument("--max-length", type=int, metavar="TOKENS", help="default: 512")
    group.add_argument(
        "--hypothesis", dest="hypotheses", action="append", metavar="TEXT", help="a sentence with {target}; repeatable"
    )
    group.add_argument(
        "--checkpoint-seconds", type=float, metavar="S", help="how often to save progress (default: 120)"
    )
