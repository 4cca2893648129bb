import os

import pytest

from tray_app.engine.helper import Helper, HelperFailed


def test_a_file_that_cannot_be_read_does_not_end_the_helper(tmp_path):
    with Helper() as helper:
        pid = helper.call(os.getpid)
        with pytest.raises(HelperFailed):
            helper.call(os.listdir, tmp_path / "gone")
        assert helper.call(os.getpid) == pid != os.getpid()
