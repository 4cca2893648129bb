"""Runs the companion's own tests, which are written for Node's test runner."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.support import places


@pytest.mark.parametrize("file", sorted(Path(__file__).parent.glob("*.test.mjs")), ids=lambda file: file.name)
def test_a_part_of_the_companion(file):
    command = [places.node(), "--test", "--test-reporter=tap", file]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=100)
    assert done.returncode == 0, done.stdout
    assert re.search(r"^# pass [1-9]", done.stdout, re.MULTILINE)
