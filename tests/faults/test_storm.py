import pytest

from tests.support import chaos
from tests.support.deployment import Deployment


@pytest.mark.thorough_on_celery
def test_no_acknowledged_result_is_lost_whatever_is_killed(backend, tmp_path):
    with Deployment(tmp_path, backend, claim_seconds=chaos.CLAIM_SECONDS, workers=2) as deployment:
        audit = chaos.storm(deployment, seed=1, rounds=1)
    assert len(audit.faults) == (9 if backend else 3)
    assert len(audit.acknowledged) > 100
    assert (audit.lost, audit.repeated_steps) == (0, 0)
