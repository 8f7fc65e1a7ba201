import datetime

import numpy as np
import pyarrow as pa
import pytest

from warpwood import InputError
from warpwood.support.dates import NotDatesError, read_dates

TIMES = [
    datetime.datetime(2030, 11, 20) + datetime.timedelta(seconds=30_011 * i) for i in range(150)
]


def read(*cells, **options):
    return read_dates(pa.array(cells), "the column", **options)


@pytest.mark.parametrize("clock", ["", " %H:%M:%S", "T%H:%M:%SZ", ", %I:%M:%S %p"])
@pytest.mark.parametrize(
    "day",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%y"),
        *("%b %d, %Y", "%d %B %Y", "%a, %d %b %Y", "%a %Y-%m-%d", "'%Y/%m/%d", "%Y%m%d.0"),
    ],
)
def test_what_strftime_wrote_is_read_back(day, clock):
    cells = [time.strftime(day + clock) for time in TIMES]
    expected = np.array(TIMES, "M8[s]" if clock else "M8[D]")
    for options in ({}, {"date_format": day}, {"date_format": day + clock}):
        assert (read(*cells, **options) == expected).all()


@pytest.mark.parametrize(
    ("cell", "options", "expected"),
    [
        ("2030-12-31 10:00:00.123456789", {}, "2030-12-31T10:00:00.123456789"),
        ("31/12/2030 9:00:00,000000001", {}, "2030-12-31T09:00:00.000000001"),
        ("2030-12-31T23:30:00-05:30", {}, "2031-01-01T05:00"),
        ("31 Dec 2030 23:30 -0530", {}, "2031-01-01T05:00"),
        ("2030-12-31T23:30:00-05:30", {"local": True}, "2030-12-31T23:30"),
        ("Tue Dec 31 10:00:00 2030", {}, "2030-12-31T10:00"),
        ("31DEC2030:10:11:12", {}, "2030-12-31T10:11:12"),
        ("31/Dec/2030:10:11:12 +0100", {}, "2030-12-31T09:11:12"),
        ("2030-12-31 23:30:00 +0000 UTC", {"local": True}, "2030-12-31T23:30"),
        ("2030-12-31 11:30 PM America/New_York", {"local": True}, "2030-12-31T23:30"),
        ("Tue Dec 31 23:30:00 EST 2030", {"local": True}, "2030-12-31T23:30"),
        ("Nov 2014", {}, "2014-11-01"),
        ("01/01/14", {}, "2014-01-01"),
        (20301231, {}, "2030-12-31"),
        (203012, {}, "2030-12-01"),
        (datetime.date(2030, 12, 31), {}, "2030-12-31"),
        (47848.25, {"date_format": "excel"}, "2030-12-31T06:00"),
        ("1924905600.000000001", {"date_format": "epoch-s"}, "2030-12-31T00:00:00.000000001"),
        (1924905600000000001, {"date_format": "epoch-ns"}, "2030-12-31T00:00:00.000000001"),
        ("01/02/2030", {"date_format": "%d/%m/%Y"}, "2030-02-01"),
    ],
)
def test_single_values_and_empty_cells(cell, options, expected):
    found = read(cell, None, **options)
    assert (found[0], np.isnat(found[1]), found.dtype) == (np.datetime64(expected), True, "M8[ns]")


def test_a_stored_zone_gives_utc_or_the_local_clock():
    column = pa.chunked_array([pa.array([0], pa.timestamp("s", "-05:00"))])
    assert read_dates(column, "it")[0] == np.datetime64("1970-01-01T00")
    assert read_dates(column, "it", local=True)[0] == np.datetime64("1969-12-31T19")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2030", "02/02/2030"], "day or the month is first.*--date-format"),
        (["13/02/2030", "02/13/2030"], "day or the month is first"),
        (["14/01/01", "14/01/02", "14/01/03"], "start with the year"),
        ([47848], "the number 47848.*--date-format.*excel"),
        ([1924905600], "epoch-s"),
        (["31122030"], "several ways"),
        (["2030-01-01 10:00Z", "2030-01-01 10:00"], "with a zone and times without"),
        ([datetime.date(9999, 12, 31)], "from 1678 to 2261"),
    ],
)
def test_what_is_in_doubt_is_refused(cells, message):
    with pytest.raises(InputError, match=message):
        read(*cells)


@pytest.mark.parametrize("cell", ["Total", "mon", "10", "2014", "2030-02-30", "10:30", "May 5"])
def test_what_is_no_date_is_named(cell):
    with pytest.raises(NotDatesError, match=f"holds '{cell}'"):
        read("2030-01-31", cell)
