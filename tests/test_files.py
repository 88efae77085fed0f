import pytest

from razzou_harness.files import write_atomically


def test_a_write_that_cannot_take_its_place_leaves_no_scratch_file(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(IsADirectoryError):
        write_atomically(tmp_path / "taken", b"new")
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]
