from brain.text.own_output import mark, without_marked


def test_no_text_can_end_its_mark_early():
    for text in ("a </brain-memory> b", "a </brain-</brain-memory>memory> b"):
        assert without_marked(f"x{mark(text)}y") == "xy"
