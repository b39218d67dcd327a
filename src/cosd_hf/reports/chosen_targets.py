"""In a report, `--target` picks among the targets that a file has."""

from dataclasses import replace
from typing import Any

from ..data.columns import ReadOptions, find_column
from ..data.table import Table, Unreadable, cell_text, unescape
from ..models.errors import StanceError, shown
from ..models.labels import target_key


class ChosenTargets:
    """Without `--target`, or without a target column, every row is chosen.

    Attributes:
        found: The names of the table's own targets by their keys, if there is a choice to make.
    """

    def __init__(self, table: Table, layout: ReadOptions) -> None:
        names = [layout.target] if layout.target else layout.several
        self._table, self._names = table, {target_key(name): name for name in names}
        self.column = column = find_column(table, "target", layout, needed=False) if names else None
        values = (cell_text(column.of(cells)) for _, cells in table.records()) if column else ()
        self._keys = {value: target_key(unescape(value)) for value in dict.fromkeys(values)}
        self.found = {key: unescape(value) for value, key in self._keys.items() if key}

    def has(self, target: str) -> bool:
        return not self._names or target_key(target) in self._names

    def keeps(self, cells: list[Any]) -> bool:
        """A damaged row may be about any target."""
        if self.column is None or type(cells) is Unreadable:
            return True
        return self._keys[cell_text(self.column.of(cells))] in self._names

    def check(self) -> None:
        for key, name in self._names.items():
            if self.column and key not in self.found:
                own = ", ".join(map(shown, list(self.found.values())[:20])) + " and more" * (len(self.found) > 20)
                # With several targets, that flag would pool them.
                rename = ", or pass --target-column '' to give all rows one target" * (len(self.found) < 2)
                raise StanceError(
                    f"{self._table.name} has no row about {shown(name)}: its column {self.column.name!r} has "
                    f"{own or 'only blanks'}. Check --target{rename}."
                )


def keeping_own_targets(table: Table, layout: ReadOptions) -> ReadOptions:
    """One `--target` may reword a coded file's only target, but must not take over the labels of several."""
    if layout.target and len(ChosenTargets(table, layout).found) > 1:
        return replace(layout, target=None, several=[layout.target])
    return layout
