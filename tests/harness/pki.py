"""Throw-away certificates, made with the openssl command."""

import secrets
import ssl
import subprocess
from pathlib import Path
from typing import NamedTuple


class KeyPair(NamedTuple):
    certificate: Path
    key: Path


class Authority:
    def __init__(self, folder, name="ca"):
        self._folder = Path(folder)
        self.certificate, self.key = self._create(f"/CN={name}", "-addext", "keyUsage=keyCertSign")

    def issue(self, name, group=None, hosts=("IP:127.0.0.1", "DNS:localhost")):
        """A pair that serves on loopback, and that Kubernetes reads as this user and group."""
        return self._create(
            f"/CN={name}" + (f"/O={group}" if group else ""),
            *("-CA", self.certificate, "-CAkey", self.key),
            *("-addext", "basicConstraints=CA:FALSE"),
            *("-addext", "extendedKeyUsage=serverAuth,clientAuth"),
            *("-addext", "subjectAltName=" + ",".join(hosts)),
        )

    def client_context(self, pair=None):
        """Trusts this authority alone, and shows the pair if there is one."""
        context = ssl.create_default_context(cafile=self.certificate)
        if pair:
            context.load_cert_chain(*pair)
        return context

    def _create(self, subject, *flags):
        stem = self._folder / secrets.token_hex(4)
        pair = KeyPair(stem.with_suffix(".crt"), stem.with_suffix(".key"))
        subprocess.run(
            ["openssl", "req", "-x509", "-nodes", "-days", "30", "-subj", subject]
            + ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"]
            + ["-out", pair.certificate, "-keyout", pair.key, *flags],
            check=True,
            capture_output=True,
        )
        return pair
