from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from brain.errors import FormatError
from brain.text.dates.instants import parse_instant

SPELLINGS = {
    "2026-03-22T09:14:00+00:00": [
        *("2026-03-22T09:14:00Z", "2026-03-22t09:14:00z", "2026-03-22 09:14", "2026/3/22 9:14 UTC"),
        *("22.03.2026 09:14", "3/22/2026 9:14 AM", "Sun, 22 Mar 2026 09:14:00 GMT", "20260322091400"),
        *("March 22nd, 2026 at 9:14 a.m.", "9:14 am on 22 March, 2026", "Sun Mar 22 09:14:00 UTC 2026"),
        *(1774170840, 1774170840000, "1774170840", 1774170840.0, "2026年3月22日 9:14"),
    ],
    "2026-03-22T21:14:00-05:00": [
        *("2026-03-22T21:14:00-0500", "2026-03-22 9:14 PM EST", "22-Mar-2026 21:14 UTC-5"),
        "Sun Mar 22 2026 21:14:00 GMT-0500 (Central Daylight Time)",
    ],
    "2026-03-03T00:00:00+00:00": ["2026-03-03", "03/03/2026", 20260303, "3 March 2026 12am"],
}


@pytest.mark.parametrize(("value", "iso"), [(value, iso) for iso in SPELLINGS for value in SPELLINGS[iso]])
def test_timestamp_formats(value, iso):
    assert parse_instant(value).isoformat() == iso


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("01/02/2024", "ambiguous"),
        ("13/02/24", "four digits"),
        ("2026-03-22 09:14 IST", "no single time zone"),
        (2026, "too small"),
        *((value, "not a date") for value in ("2026-02-30", "yesterday", "", True, None, [], 1e300)),
    ],
)
def test_a_refusal_names_the_cause(value, cause):
    with pytest.raises(FormatError, match=cause):
        parse_instant(value)


@given(st.text("0129-/:.TZ+ apmMar", max_size=25) | st.text() | st.floats() | st.integers())
def test_anything_gives_an_aware_time_or_a_format_error(value):
    with suppress(FormatError):
        assert parse_instant(value).utcoffset() is not None
