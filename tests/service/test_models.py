import io

import numpy as np
import pytest
import umbridge

from ridgeprobe import Box
from tests.support import jobs

POINTS = np.random.default_rng(0).uniform(-1, 1, (3000, jobs.DIM))
POINTS[3, 0] = 1.5


def test_json_and_binary_predictions_match_the_exported_model(service, client, stored_model):
    model, path = client.model(stored_model), f"/v1/models/{stored_model}/predict"
    expected = {"values": model.predict, "std": model.std, "gradients": model.gradient}
    for points in (POINTS[:5], POINTS):
        body = {"points": points.tolist(), "std": True, "gradient": True}
        as_json = service.http.post(path, json=body).json()
        for reply in (as_json, client.predict(stored_model, points, std=True, gradient=True)):
            assert list(reply["outside"]) == [3]
            for field, method in expected.items():
                assert reply[field] == pytest.approx(method(points), rel=1e-4, abs=1e-7)
    np.save(body := io.BytesIO(), POINTS)
    headers = dict.fromkeys(("Content-Type", "Accept"), "application/x-npy")
    reply = service.http.post(path, content=body.getvalue(), headers=headers)
    assert np.load(io.BytesIO(reply.content)) == pytest.approx(model.predict(POINTS))
    assert service.http.post(path, json={"points": []}).json() == {"values": [], "outside": []}


def test_questions_over_http_match_those_in_python(service, client, stored_model):
    model, path = client.model(stored_model), f"/v1/models/{stored_model}"
    assert service.http.get(f"{path}/sobol").json()["total"] == pytest.approx(model.sobol().total)
    assert service.http.get(f"{path}/distribution").json()["mean"] == pytest.approx(3, abs=0.01)
    assert service.http.get(f"{path}/extremes").json()["maximum"]["value"] > 3.8
    points = service.http.post(f"{path}/preimage", json={"reduced": [[1.5]]}).json()["points"]
    assert model.reduce(points) == pytest.approx(1.5)


def test_a_umbridge_client_can_call_a_model(service, client, stored_model):
    url, model = f"{service.url}/v1/models/{stored_model}/umbridge", client.model(stored_model)
    remote, point = umbridge.HTTPModel(url, *umbridge.supported_models(url)), POINTS[0].tolist()
    assert (remote.get_input_sizes(), remote.get_output_sizes()) == ([jobs.DIM], [1])
    assert remote([point]) == [[pytest.approx(model.predict(point))]]
    assert remote.gradient(0, 0, [point], [2.0]) == pytest.approx(2 * model.gradient(point))
    with pytest.raises(Exception, match="InvalidInput"):
        remote([[1.0]])


def test_a_plan_prices_each_strategy(client):
    found = client.plan(200, rank=1)
    costs = {cost["strategy"]: cost["least"] for cost in found["strategies"]}
    assert (
        found["floor"] == 199 < costs["anchor"] < 300 < costs["low_rank"] < found["paper"]["runs"]
    )


def test_a_noisy_models_runs_are_described_over_http(service, client):
    rng = np.random.default_rng(0)
    points = np.repeat(rng.random((40, 2)), 4, axis=0)
    runs = {"points": points, "values": rng.normal(3 * points[:, 0], 0.5)}
    model_id = client.create(Box([0, 0], [1, 1]), 0, observations=runs).wait()["models"]["y"]
    path, model = f"/v1/models/{model_id}", client.model(model_id)
    body = {"points": [[0.5, 0.5]], "noise": True, "quantiles": [0.05, 0.95]}
    as_json = service.http.post(f"{path}/predict", json=body).json()
    for reply in (as_json, client.predict(model_id, **body)):
        assert reply["noise"] == pytest.approx([0.5], rel=0.25)
        assert reply["quantiles"] == pytest.approx(model.quantiles(body["points"], [0.05, 0.95]))
        assert reply["quantiles"][0] == pytest.approx([0.68, 2.32], abs=0.3)
    found = service.http.get(f"{path}/distribution?quantiles=0.5,0.999").json()
    assert list(found["quantiles"]) == ["0.5", "0.999"]
    assert found["std"] == pytest.approx(1, rel=0.15)
    refused = service.http.post(f"{path}/predict", json=body | {"quantiles": [95]})
    assert refused.status_code == 422 and "quantiles" in refused.text
