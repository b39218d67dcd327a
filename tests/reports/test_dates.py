import pytest

from cosd_hf import StanceError
from cosd_hf.reports.dates import day_of, periods_of


def periods(cells, period="day", order=None):
    found = periods_of({day_of(cell): "line 2" for cell in cells}, period, order)
    return [found[day_of(cell)] for cell in cells]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-03-14", "2024-03-14T23:59:00+05:30", "2024/03/14", "2024年3月14日", "14.03.2024", "3/14/2024 9:05 PM"),
        *("March 14, 2024", "March-14-2024", "14-Mar-24", "14MAR2024:09:00:00", "Thursday, 14th of March 2024 at 9:05"),
        *("Thu Mar 14 20:19:24 +0000 2024", "Thu, 14 Mar 2024 20:19:24 GMT", 1710417600, "1710417600000"),
        *("20240314", "2024031412", "202403141230", "20240314T123000Z"),
    ],
)
def test_dates_in_their_usual_spellings(cell):
    assert periods([cell]) == ["2024-03-14"]


def test_periods_and_the_order_that_a_column_shows():
    names = [periods(["2024-12-30"], period)[0] for period in ("week", "month", "quarter", "year")]
    assert names == ["2025-W01", "2024-12", "2024-Q4", "2024"]
    assert periods(["01/02/2024", "01/13/2024", "", "NA"]) == ["2024-01-02", "2024-01-13", "no date", "no date"]
    assert periods(["01/02/2024"], order="day-first") == ["2024-02-01"]
    assert periods(["24/01/13"], order="year-first") == ["2024-01-13"]
    assert periods(["March 2024", "May 2024"], "month") == ["2024-03", "2024-05"]


@pytest.mark.parametrize(
    "cells",
    [
        *(["01/02/2024"], ["13/01/2024", "01/13/2024"], ["24-01-13"], ["24/01/13"], ["2024-02-01", "13/01/2024"]),
        *(["2024"], ["March 3"], ["soon"], ["23390"], ["19737"], ["2024-13-01"], ["240115"]),
        *(["45365"], ["1768000000000000001"], ["2024-03-14", "1710417600"], ["2024-03-14 to 2024-05-01"]),
        *(["14 marras 2024"], ["2024-03-145"]),
    ],
)
def test_an_unclear_date_is_an_error(cells):
    with pytest.raises(StanceError, match="line 2"):
        periods(cells, "month")
