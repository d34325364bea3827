import jinja2
import pytest

from dream.prompts import prompt


def test_values_are_inserted_as_plain_text():
    text = "{{ 7 * 7 }} {% if %} $task <b> & 'quotes'\r\nend"
    assert prompt("repair", findings=text).endswith(f"left out.\n\n{text}")


def test_a_missing_value_is_an_error():
    with pytest.raises(jinja2.UndefinedError):
        prompt("repair")
