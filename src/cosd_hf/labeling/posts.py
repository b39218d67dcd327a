"""Posts whose rows are written out again, so each has to come once, beside the target that it was labelled for."""

from ..data.columns import NAMES, ReadOptions, plain
from ..data.examples import Posts
from ..data.table import Table
from ..data.targets import already_repeated, repeated_for
from ..models.labels import target_key


class PostsToLabel(Posts):
    def _targets_to_add(self, table: Table, layout: ReadOptions) -> list[str]:
        names = super()._targets_to_add(table, layout)
        read_as_target = {plain(layout.target_column or "target"), *" ".join(NAMES["target"]).split()}
        if layout.target and not read_as_target.isdisjoint(map(plain, table.columns)):
            names = [layout.target]
        if names and (own := repeated_for(table, layout)):
            if own == set(map(target_key, names)):
                return []
            if "predicted_stance" in table.columns:
                raise already_repeated(table, own)
        return names
