import pytest

from vouchgate.cli.spreadsheet import csv_text


@pytest.mark.parametrize(
    "text", ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=A1", "007", "3/4", "1e5", "9" * 16]
)
def test_text_that_a_spreadsheet_would_run_or_change_is_marked(text):
    assert csv_text([[text]]) == f"'{text}\r\n"


def test_numbers_and_plain_text_are_left_alone():
    assert csv_text([[-0.5, None, "12", "0", "3 apples", "a=b"]]) == "-0.5,,12,0,3 apples,a=b\r\n"
