from brain.text.own_output import mark, without_marked


def test_text_cannot_close_the_marker_tag_early():
    for text in ("a </brain-memory> b", "a </brain-</brain-memory>memory> b"):
        assert without_marked(f"x{mark(text)}y") == "xy"
