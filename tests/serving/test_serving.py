"""A real server on a free port of loopback, called as a program and as the page's script would call it."""

import io
import json
import socket
import tempfile
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from html import unescape
from http.client import HTTPConnection
from pathlib import Path
from re import search
from time import sleep

import httpx2
import numpy as np
import pytest
from helpers import make_posts, scores_of

import cosd_hf
from cosd_hf import Predictor, StanceError
from cosd_hf.serving import batching, endpoint, files, guard
from cosd_hf.serving.server import running

POSTS = [{"text": post["text"], "target": post["target"]} for post in make_posts(80, seed=4)]
WIND = {"target": "wind power"}
LONG = "The town council meeting. " * 20 + "I hate the ugly awful plan."
TABLE = "id,text\n" + "".join(f"{index},{post['text']}\n" for index, post in enumerate(POSTS))


@pytest.fixture(scope="module")
def detect(cosd_folder):
    return cosd_hf.load(cosd_folder)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("scratch")


@pytest.fixture(scope="module")
def client(detect, scratch):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tempfile, "tempdir", str(scratch))
        with running(detect, port=0) as url, httpx2.Client(base_url=url, trust_env=False, timeout=60) as client:
            yield client
    assert list(scratch.glob("cosd-*")) == []


def ask(client, inputs, **parameters):
    response = client.post("/predict", json={"inputs": inputs, "parameters": parameters})
    assert response.status_code == 200, response.text
    return response.json()


def join(client, name, data, visitor="visitor"):
    index = next(each["id"] for each in client.get("/config").json()["dependencies"] if each["api_name"] == name)
    return client.post("/gradio_api/queue/join", json={"fn_index": index, "data": data, "session_hash": visitor})


def press(client, name, *data, visitor="visitor"):
    """What the page shows in the end."""
    join(client, name, data, visitor).raise_for_status()
    lines = client.get("/gradio_api/queue/data", params={"session_hash": visitor}).text.splitlines()
    messages = [json.loads(line.removeprefix("data:")) for line in lines if line]
    return next(each["output"]["data"][0] for each in messages if each["msg"] == "process_completed")


def as_file(path):
    return {"path": str(path), "meta": {"_type": "gradio.FileData"}}


def label_file(client, name, content, targets="wind power", text_column="", context_column="", **options):
    (path,) = client.post("/gradio_api/upload", files={"files": (name, content)}).json()
    return press(client, "file", as_file(path), targets, text_column, "", context_column, **options)


def link_in(shown):
    return unescape(search('href="(.*?)"', shown)[1])


def kept(scratch):
    return [path.name for path in scratch.rglob("*") if path.is_file() and path.stat().st_size]


def eventually(condition):
    return any(condition() or sleep(0.05) for _ in range(400))


def test_the_endpoint_answers_as_the_pipeline_but_always_with_a_list(client, detect):
    text = POSTS[0]["text"]
    assert client.get("/health").json() == {"status": "ok"}
    assert ask(client, text, **WIND) == ask(client, {"text": text, **WIND}) == [detect(text, **WIND)]
    assert ask(client, text, top_k=None, **WIND) == detect(text, top_k=None, **WIND)
    assert ask(client, [text], explain=True, **WIND) == detect([text], explain=True, **WIND)
    several = {"target": {"wind": "wind power", "zoos": "zoos"}, "context": "ugly town"}
    np.testing.assert_allclose(scores_of(ask(client, text, **several)), scores_of(detect(text, **several)), atol=1e-5)
    assert ask(client, [LONG], **WIND) == detect([LONG], **WIND)
    assert ask(client, []) == []
    assert ask_raw(client, '{"inputs": "love \\ud83d", "parameters": {"target": "zoos \\ud83d"}}').status_code == 200
    np.testing.assert_allclose(scores_of(ask(client, POSTS * 2)), scores_of(detect(POSTS * 2)), atol=1e-5)


def ask_raw(client, content):
    return client.post("/predict", content=content)


def test_concurrent_requests_share_passes_and_get_their_own_answers(client, detect, monkeypatch):
    expected, predict, sizes = scores_of(detect(POSTS[:16])), Predictor.predict, []
    arrived, enqueue = threading.Semaphore(0), batching.Batcher.predict

    def once_all_have_arrived(predictor, queries):
        assert sizes or all(arrived.acquire(timeout=30) for _ in range(16))
        sizes.append(len(queries))
        return predict(predictor, queries)

    monkeypatch.setattr(batching.Batcher, "predict", lambda *each: arrived.release() or enqueue(*each))
    monkeypatch.setattr(Predictor, "predict", once_all_have_arrived)
    bodies = [{"inputs": post} for post in [*POSTS[:8], {"text": " ", **WIND}, *POSTS[8:16]]]
    with ThreadPoolExecutor(17) as threads:
        responses = list(threads.map(lambda body: client.post("/predict", json=body), bodies))
    assert responses.pop(8).status_code == 400
    np.testing.assert_allclose(scores_of([each.json()[0] for each in responses]), expected, atol=1e-5)
    assert sum(sizes) == 16
    assert len(sizes) <= 4


def test_a_full_server_says_so_and_drops_the_job_of_a_client_that_left(detect, monkeypatch):
    began, left, sizes, predict = threading.Event(), threading.Event(), [], Predictor.predict

    def once_the_client_has_left(predictor, queries):
        began.set()
        assert left.wait(30)
        sizes.append(len(queries))
        return predict(predictor, queries)

    monkeypatch.setattr(Predictor, "predict", once_the_client_has_left)
    monkeypatch.setattr(endpoint, "MAX_REQUESTS", 1)
    with running(detect, port=0) as url, httpx2.Client(base_url=url, trust_env=False) as other:
        leaver = HTTPConnection(other.base_url.host, other.base_url.port)
        leaver.request("POST", "/predict", json.dumps({"inputs": POSTS}))
        assert began.wait(30)
        leaver.close()
        assert other.post("/predict", json={"inputs": []}).status_code == 429
        left.set()
        assert eventually(lambda: other.post("/predict", json={"inputs": []}).status_code == 200)
    assert sum(sizes) == batching.CPU_SLICE


def test_a_round_is_cut_only_where_that_saves_much_padding():
    assert batching.of_like_length([20, 22, 21]) == [[0, 2, 1]]
    assert batching.of_like_length([20, 300, 22, 60, 61, 21]) == [[0, 5, 2], [3, 4], [1]]


def test_a_failed_pass_does_not_stop_the_server(client, detect, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Predictor, "predict", lambda *_: 1 / 0)
        assert client.post("/predict", json={"inputs": POSTS[0]}, headers={"Connection": "close"}).status_code == 500
    assert ask(client, POSTS[0]) == [detect(POSTS[0])]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 400, "not JSON"),
        (b'{"inputs": "caf\xe9"}', 400, "not JSON"),
        pytest.param(b"[" * 1_000_000, 400, "not JSON", id="deep"),
        (["love"], 400, "not a JSON object"),
        ({"text": "love"}, 400, "'inputs' is missing"),
        ({"inputs": "love", **WIND}, 400, "'target' is unknown"),
        ({"inputs": "love", "parameters": {"traget": "zoos"}}, 400, "'parameters.traget' is unknown"),
        ({"inputs": "love", "parameters": {"top_k": 0, **WIND}}, 400, "'parameters.top_k' is 0"),
        ({"inputs": "love", "parameters": {"explain": "no", **WIND}}, 400, "'parameters.explain' is 'no'"),
        ({"inputs": "love"}, 400, "the target is None"),
        ({"inputs": "love", "parameters": {"target": 5}}, 400, "the target is 5"),
        ({"inputs": "love", "parameters": {"target": "town " * 400}}, 400, "is longer than"),
        ({"inputs": ["love", None], "parameters": WIND}, 400, "input 1: the text is None"),
        ({"inputs": {"text": ["love"], "target": 1}}, 400, "'text' is a list"),
        ({"inputs": ["love"] * 10_001, "parameters": WIND}, 413, "10,001 pairs"),
        ({"inputs": ["love"] * 51, "parameters": {"target": ["a", "b"], "explain": True}}, 413, "With explain"),
        ({"inputs": "love", "parameters": {"top_k": 1, "explain": True, **WIND}}, 400, "one of the two"),
        ({"inputs": "love", "parameters": {"top_k": None, "explain": True, **WIND}}, 400, "one of the two"),
        ({"inputs": "love " * 50_000, "parameters": {"target": [*map(str, range(99))]}}, 413, "20,000,000 characters"),
        ({"inputs": "love", "parameters": {"target": [["zoos"]]}}, 400, "target"),
        ({"inputs": "love", "parameters": {"context": 5, **WIND}}, 400, "the context is 5"),
    ],
)
def test_a_bad_request_is_told_its_cause(client, body, status, cause):
    response = ask_raw(client, body if isinstance(body, bytes) else json.dumps(body))
    assert response.status_code == status
    assert cause in response.json()["error"]


def test_a_large_request_is_refused_with_or_without_its_length(client, monkeypatch):
    for content in (b" " * (endpoint.MAX_BYTES + 1), iter([b" " * endpoint.MAX_BYTES, b" "])):
        response = ask_raw(client, content)
        assert (response.status_code, "10 MB" in response.text) == (413, True)
    assert client.get("/predict").status_code == 405
    monkeypatch.setattr(guard, "MAX_UPLOAD_BYTES", len(TABLE))
    assert "file is larger" in client.post("/gradio_api/upload", files={"files": ("posts.csv", TABLE)}).json()["error"]


def test_the_page_shows_labels_and_reasons_and_keeps_words_as_text(client, detect):
    text = "love brilliant town <img> a<b"
    shown = press(client, "text", text, "wind power\n\n <img> \n", "")
    assert f'wind power: <span class="stance">{detect(text, **WIND)["label"]}</span>' in shown
    assert all(each in shown for each in ("&lt;img&gt;: <span", "brilliant</span>", "Topics", "Similar coded posts"))
    assert "<img" not in shown
    assert "<blockquote>" not in shown
    passage = detect(LONG, context="love", **WIND)["evidence"]["text"]
    assert f"<blockquote>{passage}</blockquote>" in press(client, "text", LONG, "wind power", "love")
    assert "Enter a text, and a target" in press(client, "text", "love", None, None)


def test_a_file_comes_back_labelled_and_nothing_is_kept(client, detect, scratch, tmp_path):
    (tmp_path / "in.csv").write_text(TABLE)
    cosd_hf.predict(tmp_path / "in.csv", tmp_path / "out.csv", model=detect, **WIND)
    with client.stream("GET", "/gradio_api/heartbeat/leaver"):
        shown = label_file(client, "my posts.csv", TABLE, visitor="leaver")
        rows, expected = client.get(link_in(shown)).text.splitlines(), (tmp_path / "out.csv").read_text().splitlines()
        assert [row.split(",")[:3] for row in rows] == [row.split(",")[:3] for row in expected]
        assert kept(scratch) == ["my posts-labelled.csv"]
        assert client.get("/labelled/").status_code == 404
    assert eventually(lambda: not kept(scratch))


def test_a_file_takes_several_targets_and_a_context(client, detect):
    content = '{"said": "love", "before": "hate"}\n'
    shown = label_file(client, "a.jsonl", content, "wind power\nzoos", "said", "before")
    rows = [json.loads(line) for line in client.get(link_in(shown)).text.splitlines()]
    expected = detect("love", ["wind power", "zoos"], context="hate")
    assert [row["target"] for row in rows] == ["wind power", "zoos"]
    assert [row["p_favor"] for row in rows] == pytest.approx([each["scores"]["favor"] for each in expected], abs=1e-5)
    label_file(client, "b.csv", b"")
    assert client.get(link_in(shown)).status_code == 404  # The next file replaces it.


def test_a_job_reports_progress_and_ends_when_its_visitor_leaves(detect, tmp_path):
    store, heard = files.Files(batching.Batcher(detect), tmp_path), []

    def report(done, total):
        heard.append((done, total))
        if done:
            store.forget("visitor")

    (store.uploads / "posts.csv").write_text(TABLE)
    with pytest.raises(StanceError, match="The page was closed"):
        store.label("visitor", store.uploads / "posts.csv", ["zoos"], report)
    assert heard == [(0, 80), (32, 80)]
    assert kept(tmp_path) == []


def test_a_stop_ends_a_files_job_quietly(detect, monkeypatch, caplog):
    sizes, predict = [], Predictor.predict

    def once_the_stop_has_begun(predictor, queries):
        sizes.append(len(queries))
        assert predictor._stopped.wait(30)
        return predict(predictor, queries)

    monkeypatch.setattr(Predictor, "predict", once_the_stop_has_begun)
    with httpx2.Client(trust_env=False) as other, running(detect, port=0) as other.base_url:
        (path,) = other.post("/gradio_api/upload", files={"files": ("posts.csv", TABLE)}).json()
        join(other, "file", [as_file(path), "zoos", "", "", ""])
        open_page = other.send(other.build_request("GET", "/gradio_api/heartbeat/visitor"), stream=True)
        assert eventually(lambda: sizes)
    open_page.close()
    assert len(sizes) == 1
    assert not Path(path).parents[2].exists()
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


def test_a_stop_ends_an_explanation(detect):
    batcher = batching.Batcher(detect)
    predictor = batcher.pipeline().predictor
    (prediction,) = predictor.predict([query := predictor.query("love", "zoos")])
    batcher.close()
    with pytest.raises(StanceError, match="stopping"):
        predictor.explain(query, prediction)


def zipped(text):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("posts.csv", text)
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (b"", {}, "posts.csv is empty"),
        (zipped(TABLE), {}, "posts.csv is an archive"),
        (zipped(TABLE)[:200], {}, "posts.csv cannot be read"),
        (TABLE + "80,one more\n", {}, "more than 80 rows"),
        (TABLE, {"text_column": "<img>"}, "&lt;img&gt;"),
        (TABLE, {"targets": ""}, "target"),
        (TABLE, {"targets": "\n".join(map(str, range(21)))}, "at most 20"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_told_its_cause_and_not_kept(client, scratch, monkeypatch, content, options, cause):
    monkeypatch.setattr(files, "MAX_ROWS", 80)
    shown = label_file(client, "posts.csv", content, **options)
    assert 'role="alert"' in shown
    assert cause in shown
    assert str(scratch) not in shown
    assert kept(scratch) == []


def test_no_file_of_the_user_and_no_address_is_fetched(client, scratch):
    (mine := scratch / "mine.csv").write_text(TABLE)
    (uploads,) = scratch.glob("cosd-*/uploads")
    for path in (mine, uploads / ".." / ".." / "mine.csv", client.base_url.join("/health")):
        assert client.get(f"/gradio_api/file={path}").status_code == 404
        assert client.get(f"/gradio_api/proxy={path}").status_code == 404
        assert join(client, "file", [as_file(path), "zoos", "", "", ""]).status_code == 403
        assert join(client, "text", [as_file(path), "zoos", ""]).status_code == 403
    for folder in ("labelled", "static", "assets", "svelte"):
        for path in (mine, Path("../../mine.csv"), Path("../" * 12 + str(mine))):
            assert client.get(f"/{folder}/{str(path).replace('/', '%2F')}").status_code in (403, 404)
    mine.unlink()


def test_other_sites_are_kept_out_and_the_page_turns_to_none(client):
    assert client.get("/health", headers={"Host": "localhost:1"}).status_code == 200
    for path in ("/", "/health", "/config"):
        assert client.get(path, headers={"Host": "other.example"}).status_code == 400
    for path in ("/predict", "/gradio_api/upload"):
        assert client.post(path, json={"inputs": POSTS[0]}, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
    assert client.get("/").headers["Content-Security-Policy"].startswith("default-src 'self'")
    config = client.get("/config").json()
    assert (config["analytics_enabled"], config["run_history"]) == (False, False)


def test_the_command_names_a_port_that_it_cannot_use(cosd):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Choose another --port" in cosd("serve", "--port", taken.getsockname()[1], fails=True)
    assert "is not a port" in cosd("serve", "--port", 70000, fails=True)
    assert "--host is empty" in cosd("serve", "--host", "", fails=True)
