"""Tables for a terminal."""


def aligned(rows: list[list[str]]) -> list[str]:
    from cosd_hf.models import explanations

    return explanations.aligned(rows)
