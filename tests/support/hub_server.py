"""A fake Hub on loopback, with the endpoints that `huggingface_hub` calls to push and to load."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

WRITER, READER = "hf_writer", "hf_reader"
"""The tokens of the account `owner`."""

_REPO = r"(?P<name>[\w.-]+/[\w.-]+?)"
_STATIC_SPACE_FILES = {
    "README.md": b"---\nsdk: static\n---\nCheck out the configuration reference.",
    "index.html": b"<h1>Welcome to your static Space!</h1>",
    "style.css": b"",
}
_API = rf"/api/(?P<kind>model|space)s/{_REPO}"


@dataclass
class Repository:
    private: bool
    commits: list = field(default_factory=lambda: [{".gitattributes": b""}])
    is_protected: bool = False

    @property
    def files(self):
        return self.commits[-1]

    def get_sha(self, index):
        return hashlib.sha1(repr((index, self.commits[index])).encode()).hexdigest()


class HttpError(Exception):
    def __init__(self, status, code="", message=""):
        self.response = (status, {"error": message}, {"X-Error-Code": code, "X-Error-Message": message})


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def reset(self):
        self.repositories = {"model": {}, "space": {}}
        self.blobs, self.fetched, self.down = {}, [], False
        self.errors = {}
        """Maps a pattern of request lines to the `HttpError` that answers them."""

    def get_files(self, name="owner/m", kind="model"):
        return self.repositories[kind][name].files

    def write_files(self, directory, name="owner/m", kind="model"):
        for path, content in self.get_files(name, kind).items():
            (directory / path).parent.mkdir(parents=True, exist_ok=True)
            (directory / path).write_bytes(content)


class Handler(BaseHTTPRequestHandler):
    def handle_request(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if self.server.down:
            return
        try:
            status, content, headers = self.route(f"{self.command} {unquote(urlsplit(self.path).path)}")
        except HttpError as error:
            status, content, headers = error.response
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for header in {"Content-Length": len(content), **headers}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content)

    do_GET = do_HEAD = do_POST = do_PUT = handle_request

    def log_message(self, *_):
        pass

    def route(self, request_line):
        if self.token not in ("", WRITER, READER):
            raise HttpError(401, message="Invalid credentials in Authorization header")
        for pattern, error in self.server.errors.items():
            if re.search(pattern, request_line):
                raise error
        for pattern, handler in {
            "GET /api/whoami-v2": lambda: {"name": "owner"},
            "POST /api/validate-yaml": dict,
            "POST /api/repos/create": self.create,
            rf"GET {_API}(?:/revision/(?P<revision>.+))?": self.get_info,
            rf"GET {_API}/tree/(?P<revision>[^/]+)(?:/(?P<directory>.+))?": self.list_tree,
            rf"POST {_API}/preupload/main": self.preupload,
            rf"POST /(?:spaces/)?{_REPO}\.git/info/lfs/objects/batch": self.create_upload_urls,
            r"PUT /blobs/(?P<oid>\w+)": lambda oid: self.server.blobs.update({oid: self.body}),
            rf"POST {_API}/commit/main": self.commit,
            rf"PUT {_API}/settings": self.update_settings,
            rf"(?:GET|HEAD) /(?P<space>spaces/)?{_REPO}/resolve/(?P<revision>[^/]+)/(?P<path>.+)": self.resolve,
        }.items():
            if match := re.fullmatch(pattern, request_line):
                result = handler(**match.groupdict())
                return result if isinstance(result, tuple) else (200, result, {})
        raise HttpError(404, message=f"The fake Hub has no route for {request_line}")

    def get_snapshot(self, kind, name, revision=None):
        repository = self.server.repositories[kind].get(name)
        if repository is None or (repository.private and not (self.token and name.startswith("owner/"))):
            raise HttpError(404 if self.token else 401, "RepoNotFound")
        shas = list(map(repository.get_sha, range(len(repository.commits))))
        if (sha := shas[-1] if revision in (None, "main") else revision) not in shas:
            raise HttpError(404, "RevisionNotFound")
        return repository, sha, repository.commits[shas.index(sha)]

    def check_write_access(self, name):
        if self.token != WRITER or not name.startswith("owner/"):
            raise HttpError(403 if self.token else 401, message="No write access")

    def create(self):
        request = json.loads(self.body)
        kind, name = request.get("type", "model"), f"{request['organization'] or 'owner'}/{request['name']}"
        self.check_write_access(name)
        status = 409 if name in self.server.repositories[kind] else 200
        files = {".gitattributes": b""} | (_STATIC_SPACE_FILES if request.get("sdk") == "static" else {})
        self.server.repositories[kind].setdefault(name, Repository(request.get("visibility") == "private", [files]))
        return status, {"url": f"{self.server.url}/{'spaces/' * (kind == 'space')}{name}"}, {}

    def get_info(self, kind, name, revision):
        repository, sha, files = self.get_snapshot(kind, name, revision)
        return {
            "id": name,
            "sha": sha,
            "private": repository.private,
            "visibility": "protected" if repository.is_protected else "private" if repository.private else "public",
            "siblings": [{"rfilename": path} for path in files],
        }

    def list_tree(self, kind, name, revision, directory):
        files = self.get_snapshot(kind, name, revision)[2]
        if directory:
            raise HttpError(404, "EntryNotFound")
        return [
            {"type": "file", "path": path, "size": len(files[path]), "oid": _compute_blob_hash(files[path])}
            for path in files
        ]

    def resolve(self, space, name, revision, path):
        _, sha, files = self.get_snapshot("space" if space else "model", name, revision)
        if path not in files:
            return 404, {}, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": sha}
        self.server.fetched.append(path)
        return 200, files[path], {"ETag": f'"{_compute_blob_hash(files[path])}"', "X-Repo-Commit": sha}

    def preupload(self, kind, name):
        self.check_write_access(name)
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        modes = {path: "lfs" if path.endswith((".safetensors", ".onnx", ".jpg")) else "regular" for path in paths}
        return {"files": [{"path": path, "uploadMode": mode, "shouldIgnore": False} for path, mode in modes.items()]}

    def create_upload_urls(self, name):
        objects = json.loads(self.body)["objects"]
        for blob in objects:
            blob["actions"] = {"upload": {"href": f"{self.server.url}/blobs/{blob['oid']}"}}
        return {"objects": objects}

    def commit(self, kind, name):
        self.check_write_access(name)
        repository, _, files = self.get_snapshot(kind, name)
        repository.commits.append(files := dict(files))
        for line in map(json.loads, self.body.splitlines()):
            match line:
                case {"key": "file", "value": {"path": path, "content": content}}:
                    files[path] = base64.b64decode(content)
                case {"key": "lfsFile", "value": {"path": path, "oid": oid}}:
                    files[path] = self.server.blobs[oid]
                case {"key": "deletedFile", "value": {"path": path}}:
                    del files[path]
        sha = repository.get_sha(len(repository.commits) - 1)
        return {"commitOid": sha, "commitUrl": f"{self.server.url}/{'spaces/' * (kind == 'space')}{name}/commit/{sha}"}

    def update_settings(self, kind, name):
        self.check_write_access(name)
        repository = self.get_snapshot(kind, name)[0]
        repository.private, repository.is_protected = json.loads(self.body)["visibility"] == "private", False


def _compute_blob_hash(content):
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()
