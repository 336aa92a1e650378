"""As much of the Hugging Face hub as its standard client needs to upload a folder and to download it again."""

import hashlib
import json
import re
from base64 import b64decode
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote, urlsplit

import yaml


def commit_of(files):
    return hashlib.sha1(repr(sorted(files.items())).encode()).hexdigest()


def hub_server():
    """Its `repos` hold each model's files by revision, of which "main" is one."""

    class Hub(BaseHTTPRequestHandler):
        def do_POST(self):
            path, body = urlsplit(self.path).path, self.rfile.read(int(self.headers["Content-Length"]))
            address = f"http://{self.headers['Host']}"
            if path == "/api/repos/create":
                name = "{organization}/{name}".format(**json.loads(body))
                self.repos.setdefault(name, {"main": {}})
                return self.send({"url": f"{address}/{name}"})
            if path == "/api/validate-yaml":
                bases = yaml.safe_load(json.loads(body)["content"].split("---")[1]).get("base_model", [])
                errors = [{"message": f"{name} is no model on the hub"} for name in bases if name not in self.repos]
                return self.send({"errors": errors}, 400 if errors else 200)
            name, action = re.match(r"/api/models/([^/]+/[^/]+)/(\w+)", path).groups()
            if action == "preupload":
                mode = {"uploadMode": "regular", "shouldIgnore": False}
                return self.send({"files": [{"path": file["path"], **mode} for file in json.loads(body)["files"]]})
            added = [line["value"] for line in map(json.loads, body.splitlines()) if line["key"] == "file"]
            files = self.repos[name]["main"] | {file["path"]: b64decode(file["content"]) for file in added}
            commit = commit_of(files)
            self.repos[name] |= {"main": files, commit: files}
            return self.send({"commitUrl": f"{address}/{name}/commit/{commit}", "commitOid": commit})

        def do_GET(self):
            form = r"(?:/api/models)?/([^/]+/[^/]+)(?:/(revision|tree|resolve)/([^/]+)/?(.*))?"
            asked = re.fullmatch(form, unquote(urlsplit(self.path).path))
            name, action, revision, path = asked.groups() if asked else [None] * 4
            if (files := self.repos.get(name, {}).get(revision or "main")) is None:
                return self.send({}, 404, {"X-Error-Code": "RepoNotFound"})
            commit = {"X-Repo-Commit": commit_of(files)}
            if action == "resolve" and path in files:
                return self.send(files[path], 200, commit | {"ETag": f'"{commit_of({path: files[path]})}"'})
            if path:
                return self.send({}, 404, commit | {"X-Error-Code": "EntryNotFound"})
            if action == "tree":
                entries = [
                    {"path": one, "size": len(data), "oid": commit_of({one: data})} for one, data in files.items()
                ]
                return self.send([entry | {"type": "file"} for entry in entries])
            return self.send({"id": name, "sha": commit_of(files), "siblings": [{"rfilename": one} for one in files]})

        def do_HEAD(self):
            self.do_GET()

        def send(self, body, status=200, headers=None):
            data = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in {"Content-Length": len(data), **(headers or {})}.items():
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(data)

    Hub.repos = {}
    return Hub
