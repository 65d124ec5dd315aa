"""Questions in expressions, each as one call to a service."""

import pytest
from scipy import special

from ridgeprobe import Input, ServiceError, Space

SPACE = Space({"load": Input("normal", mean=0, std=1), "strength": Input("normal", mean=3, std=1)})


def stress(x):
    return x["load"]


def test_an_event_and_statistics_have_typed_answers(client):
    event = client.probability(stress, SPACE, 24, event="y > strength", workers=8)
    assert event.probability == pytest.approx(special.ndtr(-3 / 2**0.5), rel=0.15)
    found = client.statistics(stress, SPACE, 20, of="std(y - strength)", within=0.05, workers=8)
    assert found.estimates["std(y - strength)"].value == pytest.approx(2**0.5, rel=0.02)


def test_a_bad_expression_is_a_422_that_points_at_it(client):
    with pytest.raises(ServiceError, match=r"goal.event: at character 5.*'strength'") as refusal:
        client.probability(stress, SPACE, 24, event="y > strenght")
    assert refusal.value.status == 422
