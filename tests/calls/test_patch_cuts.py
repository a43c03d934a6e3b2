"""Each added line keeps its file, however the patch is cut."""

import pytest

from streamhooks.calls.patches import PatchReader
from tests.support.runs import every_cut

BLOCK = "<<<<<<< SEARCH\nold\n=======\nnew\n>>>>>>> REPLACE\n"


@pytest.mark.parametrize("is_certain", [True, False])
def test_the_name_before_a_later_block(is_certain):
    for pieces in every_cut(f"{BLOCK}src/b.py\n{BLOCK}"):
        reader = PatchReader(is_certain=is_certain)
        texts = [text for piece in pieces for text in reader.feed(piece)] + reader.finish()
        added = [text for text in texts if text.role == "added"]
        assert (added[0].file.paths, added[-1].file.paths) == ((), ("src/b.py",)), pieces


def test_lines_that_look_like_a_header_in_another_style():
    for pieces in every_cut("--- a/a.sql\n+++ b/a.sql\n@@\n--- x\n+++ x\n+new\n"):
        reader = PatchReader()
        texts = [text for piece in pieces for text in reader.feed(piece)] + reader.finish()
        added = [text for text in texts if text.role == "added" and "a.sql" in text.file.paths]
        assert "".join(text.text for text in added) == "++ x\nnew\n", pieces
