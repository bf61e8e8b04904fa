"""Asking `slicefit explain`, and acting on its answer."""

import copy
import json

from harness import slicefit


def explain(flags, subject):
    """The answer about a manifest, or about what a name stands for."""
    arguments = [subject] if isinstance(subject, str) else ["-f", "-"]
    printed = slicefit.run("explain", *arguments, "-o", "json", *flags, stdin=json.dumps(subject))
    assert printed.stderr == ""
    (answer,) = json.loads(printed.stdout)["pods"]
    assert printed.returncode == (0 if answer["fits"] else 1)
    return answer


def verdicts(answer):
    """Each node's verdict, by its name."""
    groups = answer["verdicts"]
    return {node["name"]: group["verdict"] for group in groups for node in group["nodes"]}


def patched(manifest, patch):
    """Applies a JSON Patch of add, remove and replace operations."""
    result = copy.deepcopy(manifest)
    for operation in patch:
        steps = [s.replace("~1", "/").replace("~0", "~") for s in operation["path"].split("/")[1:]]
        parent = result
        for step in steps[:-1]:
            parent = parent[int(step) if isinstance(parent, list) else step]
        last = int(steps[-1]) if isinstance(parent, list) else steps[-1]
        if operation["op"] == "remove":
            del parent[last]
        elif operation["op"] == "add" and isinstance(parent, list):
            parent.insert(last, operation["value"])
        else:
            parent[last] = operation["value"]
    return result
