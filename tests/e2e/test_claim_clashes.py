"""Two schedulers that choose the same device, because one's write is held up."""

import time

import pytest

from harness import chart, dra, nodes, pods
from harness.control_plane import OWN_NAMESPACE, ControlPlane
from harness.dra_steps import allocation_refusal, begin_allocating
from harness.stall import AFTER_POLICIES, BEFORE_POLICIES, Stall
from harness.wait import wait_until

GATES = "--feature-gates=DRAPartitionableDevices=true,DRAExtendedResource=true"
NIC = "nic.example.com"
OURS, THEIRS = "slicefit", "default-scheduler"
NO_WEBHOOK = {"admission": {"enabled": False}}


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("clashes"), [GATES]) as plane:
        yield plane


def install(cluster, **values):
    installation = chart.install(cluster, schedule=False, **values)
    installation.schedule(GATES)
    dra.default_scheduler(cluster, GATES)
    return installation


def add_nics(cluster, count):
    """One node, with shared GPUs from the device plugin and network cards from a DRA driver."""
    pool = {"name": "racks/a", "generation": 1, "resourceSliceCount": 1}
    devices = [{"name": f"nic-{i}"} for i in range(count)]
    spec = {"driver": NIC, "nodeName": "node", "pool": pool, "devices": devices}
    cluster.add(
        nodes.time_sliced("node", nodes.A10G, replicas=32),
        {"kind": "ResourceSlice", "metadata": {"name": "nics"}, "spec": spec},
        {"kind": "DeviceClass", "metadata": {"name": NIC}, "spec": {}},
    )


def with_a_nic(name, scheduler):
    """slicefit's pods also want a GPU, so that the webhook leaves them with slicefit."""
    wants = {"memory": "1Gi", "isolation": "none"} if scheduler == OURS else None
    claim, pod = dra.own_claim(name, None, scheduler, wants=wants)
    if wants:
        pod["spec"]["containers"][0]["resources"]["limits"] = {pods.GPU: 1}
    claim["spec"]["devices"]["requests"][0]["exactly"]["deviceClassName"] = NIC
    return claim, pod


def device_of(cluster, name):
    """Once the pod is bound."""
    uid = cluster.wait_bound(name)["metadata"]["uid"]
    (device,) = [
        device
        for claim in cluster.api.list("ResourceClaim")
        for user in claim["status"].get("reservedFor", [])
        for device in dra.devices_of(claim)
        if user["uid"] == uid
    ]
    return device


def as_slicefit(cluster):
    return cluster.plane.api_as(
        token=cluster.plane.service_account_token("slicefit", OWN_NAMESPACE)
    )


def reminders(cluster):
    return [dra.devices_of(claim) for claim in cluster.api.list("ResourceClaim", OWN_NAMESPACE)]


def holds(installation):
    found = installation.get("LimitRange", "slicefit-devices")["metadata"]["annotations"]
    return [text.split()[1] for key, text in found.items() if key.startswith("slicefit.io/hold-")]


def put_holds(cluster, ends_s):
    found = {f"slicefit.io/hold-{name[-1]}": f"{at} {name} " for name, at in ends_s.items()}
    patch = {"metadata": {"annotations": found}}
    cluster.api.patch("LimitRange", "slicefit-devices", patch, OWN_NAMESPACE)


def allocate_nic(cluster, name):
    """To a claim of the same name, with no pod. Returns the device's full name."""
    status = dra.allocation("racks/a", name)
    status["allocation"]["devices"]["results"][0]["driver"] = NIC
    cluster.add(with_a_nic(name, THEIRS)[0])
    cluster.api.patch("ResourceClaim", name, {"status": status}, subresource="status")
    return f"{NIC}/racks/a/{name}"


def end(cluster, name):
    """As Kubernetes' controller does when the pod has gone."""
    cluster.api.delete("Pod", name)
    cleared = {"status": {"allocation": None, "reservedFor": None}}
    cluster.api.patch("ResourceClaim", name, cleared, subresource="status")


def clash(cluster, late, early, kind=BEFORE_POLICIES):
    """Each is the objects of a pod of that name. Returns the device that each pod ends up with."""
    stall = cluster.keep(Stall(cluster, "late", kind))
    cluster.add(*late)
    chosen = stall.wait_held()
    cluster.add(*early)
    won = device_of(cluster, "early")
    (card, lies_on), (other_card, other) = (
        dra.place_of(name) if name.startswith("gpu") else (name, {0}) for _, name in (chosen, won)
    )
    assert card == other_card and lies_on & other, "the schedulers did not clash"
    stall.open()
    return device_of(cluster, "late"), won


@pytest.mark.parametrize("kind", [BEFORE_POLICIES, AFTER_POLICIES])
def test_a_late_write_by_the_default_scheduler_cannot_take_a_bound_pods_device(cluster, kind):
    add_nics(cluster, 2)
    installation = install(cluster)
    late, early = clash(cluster, with_a_nic("late", THEIRS), with_a_nic("early", OURS), kind)
    assert late != early
    assert set(holds(installation)) == {f"{NIC}/racks/a/nic-0"}

    end(cluster, "early")
    cluster.add(*with_a_nic("next", THEIRS))
    assert device_of(cluster, "next") == early


@pytest.mark.parametrize("setup", ["chart", "no-webhook", "by-hand"])
def test_slicefits_pod_gives_way_and_no_scheduler_forgets_the_winner(cluster, setup):
    add_nics(cluster, 3)
    if setup == "by-hand":
        cluster.schedule()
        cluster.stock_scheduler()
    else:
        install(cluster, **({} if setup == "chart" else NO_WEBHOOK))
    late, early = clash(cluster, with_a_nic("late", OURS), with_a_nic("early", THEIRS))
    assert late != early
    assert reminders(cluster) == ([] if setup == "chart" else [[early]])
    cluster.wait_event("late", f"another claim has taken {NIC}/racks/a/nic-0")

    cluster.add(*with_a_nic("third", THEIRS))
    assert device_of(cluster, "third") not in (late, early)
    cluster.add(*with_a_nic("fourth", THEIRS))
    cluster.wait_refused("fourth", "cannot allocate all claims")

    end(cluster, "early")
    assert device_of(cluster, "fourth") == early
    end(cluster, "fourth")
    wait_until(lambda: reminders(cluster) == [], "the reminder to go")


@pytest.mark.parametrize("mishap", ["pod-deleted", "slicefit-killed"])
def test_a_late_write_that_no_bind_follows_takes_no_device(cluster, mishap):
    """If it did, its release would make both schedulers forget the other claim."""
    add_nics(cluster, 2)
    installation = install(cluster)
    cluster.controller_manager(["resourceclaim-controller"])
    stall = cluster.keep(Stall(cluster, "late"))
    cluster.add(*with_a_nic("late", OURS))
    chosen = stall.wait_held()
    cluster.add(*with_a_nic("early", THEIRS))
    assert device_of(cluster, "early") == chosen

    if mishap == "slicefit-killed":
        installation.server.kill()
    else:
        cluster.api.delete("Pod", "late")
    stall.open()
    saying = "failed calling webhook" if mishap == "slicefit-killed" else "another claim has taken"
    wait_until(lambda: saying in installation.scheduler.log(), "the write to be refused")
    assert not dra.devices_of(cluster.api.get("ResourceClaim", "late"))

    cluster.add(*with_a_nic("third", THEIRS))
    assert device_of(cluster, "third") != chosen


def test_a_device_is_held_while_slicefits_write_is_on_its_way(cluster):
    """The hold is on a free device, which a sweep would otherwise take to be over."""
    add_nics(cluster, 1)
    installation = install(cluster)
    stall = cluster.keep(Stall(cluster, "late", AFTER_POLICIES))
    cluster.add(*with_a_nic("late", OURS))
    chosen = stall.wait_held()
    wait_until(lambda: holds(installation), "the hold")
    put_holds(cluster, {f"{NIC}/racks/a/gone": 1})

    cluster.add(*with_a_nic("early", THEIRS))
    cluster.wait_event("early", "nic-0 is taken")
    wait_until(lambda: f"{NIC}/racks/a/gone" not in holds(installation), "a sweep")
    assert holds(installation) == [f"{NIC}/racks/a/nic-0"]

    stall.open()
    assert device_of(cluster, "late") == chosen
    assert len(holds(installation)) == 1, "bind held it a second time"


def test_a_hold_outlasts_its_time_while_another_scheduler_has_a_pod_waiting(cluster):
    """That pod may have its device chosen already, and be waiting for a volume."""
    add_nics(cluster, 3)
    installation = cluster.keep(chart.Installation(cluster))
    installation.upgrade()
    recent, old = (allocate_nic(cluster, name) for name in ("nic-0", "nic-1"))
    put_holds(cluster, {recent: int(time.time()) - 60, old: int(time.time()) - 3600})
    cluster.add(*with_a_nic("waiting", THEIRS))

    installation.serve()
    installation.schedule()
    wait_until(lambda: old not in holds(installation), "a sweep")
    assert holds(installation) == [recent]

    cluster.api.delete("Pod", "waiting")
    wait_until(lambda: holds(installation) == [], "the other hold to end")


@pytest.mark.parametrize("field", ["uid", "resourceVersion", "name"])
def test_a_review_of_a_claim_that_is_not_the_stored_one_holds_nothing(cluster, field):
    """With no scheduler, this replica is on standby."""
    installation = chart.install(cluster, schedule=False)
    installation.wait_guarded()
    idle = cluster.api.create(with_a_nic("idle", OURS)[0])
    stored = begin_allocating(cluster, with_a_nic("begun", OURS)[0])

    def review(claim, **more):
        assert allocation_refusal(installation.server, claim, "gpu-0", **more) == ""
        return holds(installation)

    assert review(stored | {"metadata": stored["metadata"] | {field: "7"}}) == []
    assert review(idle) == []
    assert review(stored, dryRun=True) == []
    assert review(stored) == [f"{dra.DRIVER}/node/gpu-0"]


def test_a_pod_that_no_longer_fits_gives_way_too(cluster):
    """Otherwise its scheduler could release the claim later, with no reminder."""
    add_nics(cluster, 2)
    install(cluster, **NO_WEBHOOK)
    stall = cluster.keep(Stall(cluster, "late"))
    cluster.add(*with_a_nic("late", OURS))
    chosen = stall.wait_held()
    cluster.add(*with_a_nic("early", THEIRS))
    assert device_of(cluster, "early") == chosen
    cluster.place(pods.gpu_pod("large", {"memory": "21Gi", "isolation": "none"}))

    stall.open()
    cluster.wait_refused("late", "memory")
    assert reminders(cluster) == [[chosen]]
    assert not dra.devices_of(cluster.api.get("ResourceClaim", "late"))


@pytest.mark.parametrize("values", [{}, NO_WEBHOOK], ids=["chart", "no-webhook"])
def test_a_claim_from_a_template_gives_way_under_kubernetes_own_controller(cluster, values):
    add_nics(cluster, 2)
    installation = install(cluster, **values)
    cluster.controller_manager(["resourceclaim-controller"])
    claim, pod = with_a_nic("late", OURS)
    template = claim | {"kind": "ResourceClaimTemplate", "spec": {"spec": claim["spec"]}}
    pod["spec"]["resourceClaims"] = [{"name": "gpu", "resourceClaimTemplateName": "late"}]
    late, early = clash(cluster, [template, pod], with_a_nic("early", THEIRS))
    assert late != early
    assert reminders(cluster) == ([[early]] if values else [])

    for name in ("late", "early"):
        cluster.set_status(name, phase="Succeeded")
    wait_until(lambda: reminders(cluster) == holds(installation) == [], "nothing to be left")


@pytest.mark.parametrize("schedulers", [(OURS, THEIRS), (THEIRS, OURS)], ids="-".join)
@pytest.mark.parametrize("values", [{}, NO_WEBHOOK], ids=["chart", "no-webhook"])
def test_slices_that_overlap_clash_too(cluster, schedulers, values):
    cluster.add(*dra.device_classes(), *dra.dynamic_mig("node"))
    installation = install(cluster, **values)
    if not values:
        # It would hand slicefit's pod to the default scheduler.
        cluster.api.delete("MutatingWebhookConfiguration", "slicefit")
        bad = chart.plain_pod("probe", {"memory": "16"})
        wait_until(lambda: not installation.refusal_of(bad), "the webhook on pods to go")
    late, early = clash(
        cluster,
        dra.own_claim("late", "1g.10gb", schedulers[0]),
        dra.own_claim("early", "3g.40gb", schedulers[1]),
    )
    assert not dra.place_of(late[1])[1] & dra.place_of(early[1])[1]
    assert reminders(cluster) == []


@pytest.mark.parametrize("late_one", [OURS, THEIRS])
def test_a_plain_gpu_that_a_class_stands_in_for_is_checked_too(cluster, late_one):
    whole, _ = dra.device_classes()
    whole["spec"]["extendedResourceName"] = pods.GPU
    cluster.add(whole, *dra.whole("node", 2))
    install(cluster)
    if late_one == OURS:
        late, early = clash(cluster, [pods.gpu_pod("late")], dra.own_claim("early"))
    else:
        late, early = clash(cluster, dra.own_claim("late"), [pods.gpu_pod("early")])
    assert late != early


def test_a_restart_finishes_a_reminder_and_ends_only_the_holds_that_are_over(cluster):
    add_nics(cluster, 4)
    installation = cluster.keep(chart.Installation(cluster))
    installation.upgrade()
    reminded, young, old = (allocate_nic(cluster, f"nic-{i}") for i in range(3))
    free = f"{NIC}/racks/a/nic-3"
    reminder, _ = dra.own_claim("reminder", namespace=OWN_NAMESPACE)
    reminder["metadata"]["labels"] = {"slicefit.io/claim": "reminder"}
    reminder["metadata"]["annotations"] = {"slicefit.io/device": reminded}
    as_slicefit(cluster).create(reminder)
    put_holds(cluster, {reminded: 1, young: 1 << 40, old: 1, free: 1 << 40})

    installation.serve()
    installation.schedule()
    wait_until(lambda: holds(installation) == [reminded, young], "two holds to end")
    assert reminders(cluster) == [[("racks/a", "nic-0")]]


def test_bursts_from_both_schedulers_share_no_device(cluster):
    """One of slicefit's writes is held up, so the bursts overlap although they take turns."""
    add_nics(cluster, 16)
    install(cluster)
    stall = cluster.keep(Stall(cluster, "slicefit-0"))
    names = []
    for scheduler in (OURS, THEIRS):
        pairs = [with_a_nic(f"{scheduler}-{i}", scheduler) for i in range(8)]
        cluster.add(*(claim for claim, _ in pairs))
        names += [pods.name_of(pod) for _, pod in pairs]
        cluster.api.create_all([pod for _, pod in pairs])
        stall.wait_held()
    cluster.wait_bound("default-scheduler-0")
    stall.open()
    assert len({device_of(cluster, name) for name in names}) == 16


def test_the_claims_of_a_burst_do_not_void_each_others_writes(cluster):
    add_nics(cluster, 20)
    installation = install(cluster)
    pairs = [with_a_nic(f"pod-{i}", OURS) for i in range(20)]
    stall = cluster.keep(Stall(cluster, "pod-0"))
    cluster.add(*(claim for claim, _ in pairs), pairs[0][1])
    stall.wait_held()
    cluster.api.create_all([pod for _, pod in pairs[1:]])
    cluster.wait_bound("pod-1")
    stall.open()
    assert len({device_of(cluster, pods.name_of(pod)) for _, pod in pairs}) == 20
    assert len(holds(installation)) == 20
    for claim in cluster.api.list("ResourceClaim"):
        assert "annotations" not in claim["metadata"], "it was touched"


def test_an_idle_claim_that_cannot_be_touched_stops_no_pod(cluster):
    add_nics(cluster, 1)
    install(cluster)
    stuck, _ = with_a_nic("stuck", THEIRS)
    stuck["metadata"]["annotations"] = {"full": "x" * (256 * 1024 - len("full"))}
    begin_allocating(cluster, stuck)
    cluster.add(*with_a_nic("pod", OURS))
    assert device_of(cluster, "pod")[1] == "nic-0"


def test_holds_that_are_short_of_room_are_not_kept_for_a_waiting_pod(cluster):
    installation = cluster.keep(chart.Installation(cluster))
    installation.upgrade()
    device = allocate_nic(cluster, "nic-0")
    held = {f"slicefit.io/hold-{i:016x}": f"{int(time.time())} {device} " for i in range(3000)}
    patch = {"metadata": {"annotations": held}}
    cluster.api.patch("LimitRange", "slicefit-devices", patch, OWN_NAMESPACE)
    cluster.add(*with_a_nic("waiting", THEIRS))

    installation.serve()
    installation.schedule()
    wait_until(lambda: holds(installation) == [], "the holds to end")
    assert "short of room" in installation.server.log()


def test_as_many_holds_as_there_is_room_for_refuse_only_their_own_devices(cluster):
    """The API server limits the work of a policy, and refuses the write when that runs out."""
    cluster.keep(chart.Installation(cluster)).upgrade()
    cluster.add(dra.own_claim("large")[0])
    held = {
        f"slicefit.io/hold-{i:016x}": f"1 {NIC}/rack-{i // 8}/nic-{i % 8} " for i in range(3000)
    }
    patch = {"metadata": {"annotations": held}}
    cluster.api.patch("LimitRange", "slicefit-devices", patch, OWN_NAMESPACE)

    def allocate(pool):
        device = {"request": "gpu", "driver": NIC, "pool": pool}
        results = [device | {"device": f"nic-{i}"} for i in range(32)]
        claim = cluster.api.get("ResourceClaim", "large")
        claim["status"] = {"allocation": {"devices": {"results": results}}}
        path = cluster.api.path("ResourceClaim", "large", subresource="status")
        return cluster.api.request("PUT", f"{path}?dryRun=All", claim)

    wait_until(lambda: "rack-3/nic-0 is taken" in allocate("rack-3").text, "the holds to be seen")
    assert allocate("other").status == 200


def test_a_pod_with_a_claim_is_bound_without_the_right_to_hold_its_devices(cluster):
    add_nics(cluster, 1)
    installation = install(cluster)
    rules = [
        rule for rule in installation.get("Role")["rules"] if "limitranges" not in rule["resources"]
    ]
    cluster.api.patch("Role", "slicefit", {"rules": rules}, OWN_NAMESPACE)
    api, path = (
        as_slicefit(cluster),
        cluster.api.path("LimitRange", "slicefit-devices", OWN_NAMESPACE),
    )
    wait_until(lambda: api.request("GET", path).status == 403, "the right to be gone")

    cluster.add(*with_a_nic("alone", OURS))

    assert device_of(cluster, "alone")[1] == "nic-0"
    assert "cannot hold a pod's DRA devices" in installation.server.log()
