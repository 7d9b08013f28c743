"""Stands in for GitHub's git server, with `git http-backend`."""

import base64
import os
import subprocess

TOKEN = "github_pat_the_real_one_0123456789"
GIT = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "HOME": "/nonexistent"}


class Forge:
    def __init__(self, folder):
        self.folder = folder
        for name in ("me/app", "other/app"):
            self.git("init", "-q", "--bare", "-b", "main", folder / f"{name}.git")

    def git(self, *words):
        return subprocess.run(["git", *words], env=GIT, check=True, capture_output=True).stdout

    def refs(self, name="me/app"):
        lines = self.git("-C", self.folder / f"{name}.git", "for-each-ref").decode().splitlines()
        return {line.split()[2]: line.split()[0] for line in lines}

    def serve_git(self, seen):
        wanted = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
        if seen.headers["Authorization"] != f"Basic {wanted}":
            return 401, {"WWW-Authenticate": 'Basic realm="git"'}, b""
        path, _, query = seen.path.partition("?")
        variables = {
            **GIT,
            "GIT_PROJECT_ROOT": str(self.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "someone",
            "REQUEST_METHOD": seen.method,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": seen.headers["Content-Type"] or "",
            "HTTP_CONTENT_ENCODING": seen.headers["Content-Encoding"] or "",
            "HTTP_GIT_PROTOCOL": seen.headers["Git-Protocol"] or "",
        }
        output = subprocess.run(
            ["git", "http-backend"], env=variables, input=seen.body, capture_output=True
        ).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        return int(headers.pop("Status", "200")[:3]), headers, body
