import pytest

from tests.drills.kills import drill

pytestmark = pytest.mark.drill


def test_killed_workers_and_jobs_resume_to_identical_weights(tmp_path):
    assert drill(tmp_path, kills=2) >= 2
