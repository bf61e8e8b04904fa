"""Starting and stopping, and the policy file while the server runs."""

import re

import pytest

from harness import nodes, slicefit
from harness.pods import gpu_pod, node_of, pod
from harness.process import free_port
from harness.wait import stays, wait_until

BAD_POLICY = """\
apiVersion: slicefit.io/v1
kind: Policy
scoring:
  strategy: binpack
memory:
  reserved: 512
  maxfil: 90%
"""


def test_help_lists_the_commands_and_each_has_its_own():
    overview = slicefit.run("--help")
    assert overview.returncode == 0
    for command in ["serve", "scheduler-config", "check"]:
        assert re.search(rf"^ +{command} ", overview.stdout, re.MULTILINE)
        page = slicefit.run(command, "--help")
        assert page.returncode == 0
        assert f"slicefit {command}" in page.stdout


def test_version():
    result = slicefit.run("--version")
    assert result.returncode == 0
    assert re.fullmatch(r"slicefit \d+\.\d+\.\d+\n", result.stdout)


@pytest.mark.parametrize(
    "arguments, advice",
    [
        (["srve"], "serve"),
        (["serve", "--polcy", "p.yaml"], "--policy"),
        (["serve", "--policy"], "--policy"),
        (["serve", "--kubeconfig", "absent.yaml"], "absent.yaml"),
        (["scheduler-config"], "--url"),
    ],
    ids=str,
)
def test_bad_usage_exits_2_with_advice(arguments, advice):
    result = slicefit.run(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert advice in result.stderr


def test_a_bad_policy_stops_start_up_with_all_its_faults(plane, tmp_path):
    (tmp_path / "policy.yaml").write_text(BAD_POLICY)
    flags = ["--kubeconfig", plane.kubeconfig(), "--listen", f"127.0.0.1:{free_port()}"]
    result = slicefit.run("serve", *flags, "--policy", "policy.yaml", cwd=tmp_path)
    assert result.returncode == 2
    for line, fix in [(4, "pack"), (6, "512Mi"), (7, "maxFill")]:
        assert re.search(rf"policy\.yaml:{line}: .*{fix}", result.stderr), result.stderr


def test_a_port_in_use_is_reported(cluster):
    address = f"127.0.0.1:{cluster.serve().port}"
    result = slicefit.run("serve", "--kubeconfig", cluster.plane.kubeconfig(), "--listen", address)
    assert result.returncode == 2
    assert address in result.stderr


def test_it_grants_nothing_until_it_has_read_the_cluster_and_stops_cleanly_meanwhile(cluster):
    unreachable = cluster.plane.kubeconfig(server=f"https://127.0.0.1:{free_port()}")
    server = cluster.serve(kubeconfig=unreachable, wait=False)
    wait_until(lambda: server.client.is_ok("/healthz"), "the server to be alive")
    assert server.get("/readyz").status == 503
    asking = cluster.add(gpu_pod("p"))
    assert server.filter(asking, ["a100"]).error
    assert server.bind(asking, "a100")
    assert server.stop() == 0


def test_it_stops_cleanly_in_a_burst_and_the_next_one_carries_on(cluster):
    cluster.add(*(nodes.time_sliced(f"a100-{n}", replicas=8) for n in range(10)))
    server = cluster.serve()
    cluster.api.create_all(gpu_pod(f"p-{n}", {"memory": "9Gi"}) for n in range(45))
    cluster.scheduler(cluster.scheduler_config(server.url), wait=False)
    wait_until(lambda: any(cluster.placements().values()), "the first bind")
    assert server.stop() == 0
    server.start()
    cluster.wait_settled(bound=40)


def test_a_changed_policy_takes_effect_and_wakes_waiting_pods(cluster):
    cluster.add(nodes.whole("a100"))
    server = cluster.schedule(policy={"memory": {"maxFill": "50%"}})
    cluster.refuse(gpu_pod("p", {"memory": "30Gi"}))
    server.write_policy({"memory": {"maxFill": "80%"}})
    cluster.wait_bound("p")


def test_a_bad_or_missing_policy_leaves_the_old_one_in_force(cluster):
    cluster.add(nodes.whole("a100"))
    server = cluster.serve(policy={"memory": {"maxFill": "50%"}})
    large = gpu_pod("p", {"memory": "30Gi"})

    server.write_policy(BAD_POLICY)
    wait_until(lambda: f"{server.policy_path.name}:4" in server.log(), "the fault to be logged")
    assert not server.accepts(large, "a100")
    server.policy_path.unlink()
    stays(lambda: not server.accepts(large, "a100"), "the old policy holds", for_s=1.5)

    server.write_policy({})
    wait_until(lambda: server.accepts(large, "a100"), "the mended policy")


def test_a_reload_keeps_what_was_granted(cluster):
    cluster.add(nodes.time_sliced("v100", nodes.V100))
    server = cluster.schedule(policy={"memory": {"reserved": "4Gi"}})
    cluster.place(gpu_pod("half", {"fraction": "1/2"}))
    server.write_policy({"memory": {"reserved": "0Mi"}})
    wait_until(lambda: server.accepts(gpu_pod("p", {"memory": "10Gi"}), "v100"), "the reload")
    assert not server.accepts(gpu_pod("p", {"memory": "10241Mi"}), "v100")


def test_a_pool_is_kept_for_its_namespaces_and_has_its_own_settings(cluster):
    cluster.add_namespace("research")
    cluster.add(nodes.time_sliced("lab", nodes.V100, labels={"pool": "lab"}))
    pool = {
        "name": "lab",
        "nodeSelector": {"pool": "lab"},
        "namespaces": ["research"],
        "memory": {"overcommit": 2},
    }
    cluster.schedule(policy={"pools": [pool]})
    cluster.refuse(gpu_pod("outsider"), saying="pool")
    for name in "ab":
        cluster.place(gpu_pod(name, {"memory": "15Gi"}, namespace="research"))


def test_a_namespace_has_a_least_isolation_and_a_default_size(cluster):
    cluster.add(nodes.time_sliced("sliced"), nodes.mig_single("small", "1g.5gb", 7))
    cluster.add(nodes.whole("whole"))
    cluster.schedule(policy={"namespaces": {"default": {"isolation": "hardware", "memory": "8Gi"}}})
    assert node_of(cluster.place(gpu_pod("plain"))) == "whole"
    assert node_of(cluster.place(gpu_pod("lax", {"isolation": "none", "memory": "1Gi"}))) == "small"
    cluster.refuse(gpu_pod("plain-too"))
    cluster.place(pod("no-gpu"))


def test_a_card_can_be_added_to_the_catalogue(cluster):
    cluster.add(nodes.gke("new", "nvidia-z900", units=1))
    server = cluster.serve(policy={})
    assert not server.accepts(gpu_pod("p", {"memory": "8Gi"}), "new")
    server.write_policy({"gpus": [{"name": "nvidia-z900", "memory": "64Gi"}]})
    wait_until(lambda: server.accepts(gpu_pod("p", {"memory": "8Gi"}), "new"), "the new card")


def test_it_can_extend_the_default_scheduler(cluster):
    cluster.add(nodes.time_sliced("a10g", nodes.A10G))
    name = "default-scheduler"
    server = cluster.serve("--scheduler-name", name, policy={"memory": {"reserved": "10Gi"}})
    cluster.scheduler(cluster.scheduler_config(server.url, name))
    cluster.place(pod("web", schedulerName=name))
    cluster.refuse(gpu_pod("model", {"memory": "16Gi"}, schedulerName=name))
    server.write_policy({})
    cluster.wait_bound("model")


def test_a_users_text_cannot_break_a_log_line(cluster):
    cluster.add(nodes.whole("a100"))
    server = cluster.serve()
    server.objection(gpu_pod("p", {"memory": 'first\nsecond" \x1b[2J'}), "a100")
    server.bind({"metadata": {"name": "third\nfourth", "namespace": "x", "uid": "y"}}, "a100")
    lines = server.log().splitlines()
    assert any("first" in line and "second" in line for line in lines)
    assert any("third" in line and "fourth" in line for line in lines)
    assert all(line.isprintable() for line in lines)
