"""Linux namespaces, to give a program the host name and the files that it would have in a pod."""

import subprocess
from functools import cache

_UNSHARE = ["unshare", "--user", "--map-root-user", "--uts", "--mount"]
UNAVAILABLE = "this system does not let users create namespaces"


@cache
def is_available():
    return subprocess.run([*_UNSHARE, "true"], capture_output=True).returncode == 0


def with_host_name(process, name):
    """kube-scheduler signs the Lease with its host name, and has no flag to change that."""
    return _after(process, 'hostname "$0"', name)


def with_service_account(process, folder):
    place = "/var/run/secrets/kubernetes.io"
    script = (
        f'mount -t tmpfs none /var/run && mkdir -p {place} && ln -s "$0" {place}/serviceaccount'
    )
    return _after(process, script, folder)


def _after(process, script, argument):
    process.command = [*_UNSHARE, "sh", "-c", f'{script} && exec "$@"', argument, *process.command]
    return process
