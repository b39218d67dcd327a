"""As much of the Hub's HTTP interface as uploads and downloads need, on loopback."""

import base64
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

import httpx2
import pytest
from huggingface_hub import constants, set_client_factory
from huggingface_hub.utils._http import default_client_factory, hf_request_event_hook

TOKEN = "hf_standin"


class StandInHub(ThreadingHTTPServer):
    """`repos[name]` has `private` and `branches`; a branch maps paths to bytes."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.repos, self.url = {}, f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def environment(self, home):
        limits = {"HF_HUB_ETAG_TIMEOUT": "30", "HF_HUB_DOWNLOAD_TIMEOUT": "30", "HF_HUB_DISABLE_XET": "1"}
        return {"HF_ENDPOINT": self.url, "HF_HOME": str(home), "HF_TOKEN": "", **limits}

    @contextmanager
    def in_this_process(self, home):
        """The client has read its environment long ago, so each of its requests is also turned here."""

        def turn(request):
            request.url = httpx2.URL(self.url).copy_with(raw_path=request.url.raw_path)

        def client():
            return httpx2.Client(event_hooks={"request": [hf_request_event_hook, turn]}, timeout=60, trust_env=False)

        with pytest.MonkeyPatch.context() as patch:
            template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, self.url)
            patch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
            patch.setattr(constants, "ENDPOINT", self.url)
            patch.setattr(constants, "HF_HUB_CACHE", str(home))
            patch.setattr(constants, "HF_HUB_DISABLE_XET", True)
            patch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
            patch.setattr(constants, "HF_HUB_OFFLINE", False)
            set_client_factory(client)
            try:
                yield patch
            finally:
                set_client_factory(default_client_factory)


def _sha(files):
    return f"{abs(hash(frozenset(files.items()))):040x}"  # Bytes remember their hash, and each request asks for it.


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _send(self, content, status=200, **headers):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    @property
    def _signed_in(self):
        return self.headers.get("Authorization") == f"Bearer {TOKEN}"

    def do_POST(self):
        path, body = unquote(urlparse(self.path).path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if path == "/api/validate-yaml":
            return self._send({})
        if not self._signed_in:
            return self._send({"error": "Invalid token"}, 401)
        if path == "/api/repos/create":
            asked = json.loads(body)
            name = f"{asked['organization']}/{asked['name']}"
            private = asked.get("private") or asked.get("visibility") == "private"
            self.server.repos.setdefault(name, {"private": private, "branches": {"main": {}}})
            return self._send({"url": f"{self.server.url}/{name}"})
        name, action, branch = re.fullmatch(r"/api/models/([^/]+/[^/]+)/(\w+)/(.+)", path).groups()
        branches = self.server.repos[name]["branches"]
        if action == "branch":
            branches.setdefault(branch, dict(branches["main"]))
            return self._send({})
        if action == "preupload":
            answer = {"uploadMode": "regular", "shouldIgnore": False}
            return self._send({"files": [{"path": each["path"], **answer} for each in json.loads(body)["files"]]})
        for line in map(json.loads, body.splitlines()):
            if line["key"] == "file":
                branches[branch][line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "deletedFile":
                del branches[branch][line["value"]["path"]]
        sha = _sha(branches[branch])
        return self._send({"commitUrl": f"{self.server.url}/{name}/commit/{sha}", "commitOid": sha})

    def do_GET(self):
        pattern = r"(?:/api)?(?:/models|/datasets)?/([^/]+/[^/]+)(?:/(\w+)/([^/]+)/?(.*))?"
        match = re.fullmatch(pattern, unquote(urlparse(self.path).path))
        name, action, revision, file = match.groups() if match else [None] * 4
        repo = self.server.repos.get(name)
        if repo is None or (repo["private"] and not self._signed_in):
            return self._send({}, 404, X_Error_Code="RepoNotFound")
        files = {**repo["branches"], **{_sha(each): each for each in repo["branches"].values()}}.get(revision or "main")
        if files is None:
            return self._send({}, 404, X_Error_Code="RevisionNotFound")
        if action in (None, "revision"):
            siblings = [{"rfilename": each} for each in files]
            return self._send({"id": name, "private": repo["private"], "sha": _sha(files), "siblings": siblings})
        if action == "tree" and not file:
            return self._send(
                [{"type": "file", "path": p, "size": len(c), "oid": _sha({p: c})} for p, c in files.items()]
            )
        if action == "resolve" and file in files:
            return self._send(files[file], ETag=f'"{_sha({file: files[file]})}"', X_Repo_Commit=_sha(files))
        return self._send({}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=_sha(files))

    do_HEAD = do_GET
