import base64
import json

import pytest
from starlette.testclient import TestClient

import s2s_hub
from s2s_hub.serving import app
from support.images import draw_photos
from support.paths import SAVED_DIRECTORY


def create_client(model_directory):
    return TestClient(app.create_app(s2s_hub.pipeline(model_directory)))


@pytest.fixture(scope="module")
def client():
    return create_client(SAVED_DIRECTORY / "seq2seq-1")


def test_response_has_the_records_of_predict_json(client, cli):
    inputs = ["shima", "", "tuΩ"]
    response = client.post("/predict", json={"inputs": inputs, "parameters": {"n_best": 2}})
    printed = cli("predict", SAVED_DIRECTORY / "seq2seq-1", *inputs, "--n-best", 2, "--json")[1]
    assert response.json() == list(map(json.loads, printed.splitlines()))
    assert client.get("/health").json() == {"status": "ok", "task": "g2p"}


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ("{", 400, "not valid JSON"),
        ("[" * 100_000, 400, "not valid JSON"),
        ({"input": ["a"]}, 400, '"inputs"'),
        ({"inputs": ["a"] * 1001}, 413, "1,001 inputs"),
        ({"inputs": [7]}, 422, "JSON string"),
        ({"inputs": ["a" * 100_001]}, 422, "100,000 characters"),
        ({"inputs": ["a"], "parameters": {"num_beam": 1}}, 422, "Did you mean 'num_beams'"),
        ({"inputs": ["a"], "parameters": {"max_new_tokens": 10**7}}, 422, "at most 5,000"),
        ({"inputs": ["a"], "parameters": {"lookup": "table.tsv"}}, 422, "wrong type"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_invalid_request_gets_a_client_error(client, body, status, message):
    response = client.post("/predict", content=body if isinstance(body, str) else json.dumps(body))
    assert response.status_code == status
    assert message in response.json()["error"]


def test_size_and_queue_limits(monkeypatch):
    monkeypatch.setattr(app, "MAX_BODY_BYTES", 50)
    monkeypatch.setattr(app, "MAX_QUEUED_INPUTS", 1)
    client = create_client(SAVED_DIRECTORY / "seq2seq-1")
    assert client.post("/predict", json={"inputs": ["a" * 50]}).status_code == 413
    response = client.post("/predict", json={"inputs": ["a", "b"]})
    assert (response.status_code, response.headers["Retry-After"]) == (503, "1")


def test_image_is_sent_as_base64_and_never_as_a_path(captioner_directory, tmp_path):
    client, path = create_client(captioner_directory), tmp_path / draw_photos(tmp_path, 1, seed=1)[0][0]
    data_uri = f"data:image/jpeg;base64,{base64.b64encode(path.read_bytes()).decode()}"
    (record,) = client.post("/predict", json={"inputs": [data_uri]}).json()
    assert record["output"] == s2s_hub.pipeline(captioner_directory)(path)
    assert client.post("/predict", json={"inputs": [str(path)]}).status_code == 422


def test_series_is_sent_as_csv_text():
    text = "date,value\n" + "".join(f"{2000 + index // 12}-{index % 12 + 1:02}-01,{index}\n" for index in range(60))
    (record,) = create_client(SAVED_DIRECTORY / "forecaster-1").post("/predict", json={"inputs": [text]}).json()
    assert record["output"][0]["date"] == "2005-01-01"
