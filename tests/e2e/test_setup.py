"""The set-up script's route to the official releases, against a mirror on loopback."""

import hashlib
import io
import os
import re
import shutil
import subprocess
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from harness.process import ROOT

PROGRAMS = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"]
# All that the script may run: neither conda nor apt is among them.
UTILITIES = "awk bash curl gzip install ln mkdir mktemp paste rm sed sha256sum tar uname"


def archive_of(program):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        member = tarfile.TarInfo(f"release/{program}")
        member.size = len(program)
        archive.addfile(member, io.BytesIO(program.encode()))
    return packed.getvalue()


class Mirror(BaseHTTPRequestHandler):
    """Each program holds its own name. Checksums come in the form that their makers use."""

    def do_GET(self):
        body = self.published(self.path.rpartition("/")[2])
        if self.server.damaged and self.server.damaged.search(self.path):
            body += b"!"
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)

    def published(self, name):
        files = self.server.files
        if name == "SHA256SUMS":
            return "".join(f"{self.checksum(file)}  {file}\n" for file in files).encode()
        if name.endswith(".sha256"):
            return self.checksum(name.removesuffix(".sha256")).encode()
        if name.endswith(".sha256sum"):
            file = name.removesuffix(".sha256sum")
            return f"{self.checksum(file)}  {file}\n".encode()
        files[name] = archive_of(name.split("-")[0]) if name.endswith(".gz") else name.encode()
        return files[name]

    def checksum(self, name):
        return hashlib.sha256(self.server.files[name]).hexdigest()


@pytest.fixture
def mirror():
    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.files, server.damaged = {}, None
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


@pytest.fixture
def set_up(mirror, tmp_path):
    path = tmp_path / "path"
    path.mkdir()
    for utility in UTILITIES.split():
        (path / utility).symlink_to(shutil.which(utility))
    own = {
        "PATH": path,
        "HOME": tmp_path,
        "SLICEFIT_DOWNLOAD_MIRROR": f"http://127.0.0.1:{mirror.server_port}",
    }

    def run(*jobs, **env):
        command = [ROOT / "scripts/setup.sh", *jobs]
        return subprocess.run(command, env=own | env, capture_output=True, text=True)

    return run


def installed(home):
    return {path.name: path.read_text() for path in home.glob(".cache/slicefit/bin/*")}


def test_releases_are_downloaded_once(set_up, mirror, tmp_path):
    first = set_up("kubernetes", "helm")
    assert first.returncode == 0, first.stderr
    assert "installing the official release of kubernetes" in first.stdout
    assert installed(tmp_path) == {program: program for program in [*PROGRAMS, "helm"]}

    mirror.files.clear()
    assert set_up("kubernetes", "helm").returncode == 0
    assert not mirror.files


@pytest.mark.parametrize("damaged", [r"/kube-scheduler$", r"/etcd-[^/]*\.tar\.gz$"])
def test_a_damaged_download_installs_nothing(set_up, mirror, tmp_path, damaged):
    mirror.damaged = re.compile(damaged)
    result = set_up("kubernetes")
    assert result.returncode == 2
    assert "does not match its published checksum" in result.stderr
    assert not (tmp_path / ".cache").exists()


def test_a_named_folder_is_used_instead_and_must_be_complete(set_up, mirror, tmp_path):
    folder = tmp_path / "my kubernetes"
    folder.mkdir()
    incomplete = set_up("kubernetes", SLICEFIT_KUBERNETES_BIN=folder)
    assert incomplete.returncode == 2
    assert "must hold: etcd kube-apiserver" in incomplete.stderr

    for program in PROGRAMS:
        (folder / program).touch(0o755)
    assert set_up("kubernetes", SLICEFIT_KUBERNETES_BIN=os.fspath(folder)).returncode == 0
    assert not mirror.files
