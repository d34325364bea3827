"""Publishing: `selection` and `wording` choose the text, `arrangement` lays it out, `files` writes it."""
