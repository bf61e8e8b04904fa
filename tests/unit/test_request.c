#include <string.h>

#include "cluster/record.h"
#include "scoring/requests/annotations.h"
#include "tests/unit/scene.h"

#define MAIN "nvidia.com/container.main."

static void faults_name_the_annotation_and_the_fix(void **state)
{
	static const char *const rows[][2] = {
		{ "memroy=1Gi", "did you mean slicefit.io/memory?" },
		{ "Slicefit.io/memory=1Gi", "did you mean slicefit.io/memory?" },
		{ "memory=16GB", "slicefit.io/memory: \"16GB\" is ambiguous; write 16Gi" },
		{ "fraction=250%", "\"250 percent\" is not a share" },
		{ "memory=1Gi fraction=0.5", "keep only one" },
		{ "/gpu-fraction=0.5 /gpu-memory=1024", "keep only one" },
		{ "memory=1Gi " MAIN "gpu-memory.request=2Gi", "keep only one" },
		{ "memory=2Gi memory-limit=1Gi", "raise the limit" },
		{ "modes=mig,timeslicing", "did you mean time-slicing?" },
		{ "modes=,", "is not one of" },
		{ "isolation=hard", "did you mean hardware?" },
		{ "profile=3g", "write it like 3g.20gb" },
		{ "models=", "empty" },
		{ "count=0", "from 1 to 64" },
		{ "container=other", "no container \"other\"" },
		{ MAIN "gpu-memory.request=4096", "write 4096Gi or 4096Mi" },
		{ MAIN "gpu-memory.reqest=1Gi", ".gpu-memory.request" },
		{ "nvidia.com/container.other.gpu-memory.request=1Gi",
		  "one of the pod's containers" },
		{ "memory=1Gi modes=mig " MAIN "gpu-compute.mode=sm-sharing", "exclude this mode" },
	};
	struct scene scene = scene_new("");

	(void)state;
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		const char *fault = SCENE_POD(&scene, .annotations = rows[i][0])->request.fault;

		if (fault == NULL || strstr(fault, rows[i][1]) == NULL || strchr(fault, '%'))
			fail_msg("%s: %s", rows[i][0], fault);
	}
	assert_non_null(
		strstr(SCENE_POD(&scene, "", "fraction=1/4 " MAIN "gpu-compute.mode=sm-sharing",
				 .spec = "containers: [{name: web}, {name: main}]")
			       ->request.fault,
		       "slicefit.io/container"));
	assert_non_null(strstr(SCENE_POD(&scene, "gpu=1", "count=2")->request.fault, "as many"));
	assert_non_null(strstr(SCENE_POD(&scene, "gpu=1", MAIN "gpus.devices=all")->request.fault,
			       "only a scheduler"));
	scene_free(&scene);
}

static void every_dialect_gives_the_same_request(void **state)
{
	static const char *const same[] = {
		"memory=2Gi memory-limit=4Gi count=2 modes=mps",
		"memory=2GiB memory-limit=4096mi count=2 modes=SM-Sharing container=MAIN",
		"/gpu-memory=2048 /gpu-memory.limit=4Gi /gpu-fraction-num-devices=2 " MAIN
		"gpu-compute.mode=sm-sharing /gpu-fraction-container-name=main",
		MAIN "gpu-memory.request=2147483648 " MAIN "gpu-memory.limit=4Gi count=2 " MAIN
		     "gpu-compute.mode=sm-sharing",
	};
	struct scene scene = scene_new("");

	(void)state;
	for (size_t i = 0; i < COUNT_OF(same); i++) {
		const struct request *request = &SCENE_POD(&scene, .annotations = same[i])->request;

		assert_null(request->fault);
		assert_true(request_is_fraction(request));
		assert_int_equal(request->gpu_requests->memory.mib, 2048);
		assert_int_equal(request->gpu_requests->limit.mib, 4096);
		assert_int_equal(request->gpu_requests->units, 2);
		assert_int_equal(request->terms.modes, MODE_MPS);
	}
	scene_free(&scene);
}

static void the_gpu_goes_to_the_container_that_users_expect(void **state)
{
	static const char *const rows[][3] = {
		{ "", "[{name: istio-proxy}, {name: app}]", "app" },
		{ "", "[{name: a}, {name: kserve-container}]", "kserve-container" },
		{ ANNOTATION_DEFAULT_CONTAINER "=b", "[{name: kserve-container}, {name: b}]", "b" },
		{ "container=b", "[{name: a}, {name: b}]", "b" },
		{ "", "[{name: istio-proxy}]", "istio-proxy" },
		{ ANNOTATION_DEFAULT_CONTAINER "=a",
		  "[{name: a}, {name: b, resources: {limits: {nvidia.com/gpu: 1}}}]", "b" },
	};
	struct scene scene = scene_new("");

	(void)state;
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		char *annotations = xasprintf("memory=1Gi %s", rows[i][0]);
		char *spec = xasprintf("containers: %s", rows[i][1]);
		const struct pod *pod = SCENE_POD(&scene, .annotations = annotations, .spec = spec);

		assert_int_equal(pod->request.gpu_request_count, 1);
		assert_string_equal(pod->request.gpu_requests->container, rows[i][2]);
		free(annotations);
		free(spec);
	}
	scene_free(&scene);
}

static void some_pods_want_no_gpu(void **state)
{
	struct scene scene = scene_new("");

	(void)state;
	assert_false(request_wants_gpu(&SCENE_POD(&scene, "gpu=0 example.com/gpu=1")->request));
	assert_false(request_wants_gpu(&SCENE_POD(&scene, "", "retry=1 placement={}")->request));
	assert_false(request_wants_gpu(&SCENE_POD(&scene, "", MAIN "gpu-compute.mode=x")->request));
	scene_free(&scene);
}

static void host_requests_are_counted_as_the_scheduler_counts_them(void **state)
{
	struct scene scene = scene_new("");
	const struct pod *pod = SCENE_POD(
		&scene,
		.spec = "overhead: {cpu: 100m}\n"
			"resources: {requests: {memory: 3Gi}}\n"
			"initContainers:\n"
			"- {name: a, restartPolicy: Always, resources: {limits: {cpu: 1}}}\n"
			"- {name: b, resources: {requests: {cpu: 4, memory: 1Gi}}}\n"
			"containers: [{name: c, resources: {requests: {cpu: 0.5}}}]");

	(void)state;
	assert_int_equal(pod->request.host.cpu_milli, 5100);
	assert_int_equal(pod->request.host.memory_mib, 3072);
	scene_free(&scene);
}

/* Running pods carry this text, so every later release must read it. */
static void records_of_version_1_are_read_whole(void **state)
{
	const char *text = "{\"version\":1,\"uid\":\"u\",\"devices\":["
			   "{\"card\":\"GPU-aa\",\"mode\":\"mps\",\"count\":1,\"memoryMiB\":8192},"
			   "{\"resource\":\"nvidia.com/gpu\",\"mode\":\"whole\",\"count\":2,"
			   "\"memoryMiB\":40960}],\"holder\":true}";
	struct grant grant;

	(void)state;
	assert_true(record_read(text, "u", &grant));
	assert_true(grant.has_holder && grant_uses_card(&grant, "GPU-aa"));
	assert_int_equal(grant_total_mib(&grant), 8192 + 2 * 40960);

	char *written = record_write(&grant, "u");

	assert_string_equal(written, text);
	grant_free(&grant);
	assert_false(record_read(text, "another pod", &grant));
	for (size_t length = strlen(text); length-- > 0;) {
		written[length] = '\0';
		assert_false(record_read(written, "u", &grant));
	}
	free(written);
}

static void a_list_of_models_is_read_however_it_is_written(void **state)
{
	static const char *const same[] = {
		"A100-80GB,H100,L4",
		"[A100-80GB,H100,L4]",
		"[\"A100-80GB\",\"H100\",\"L4\"]",
		"A100-80GB\r\nH100\r\nL4\r\n",
		"A100-80GB;H100;L4",
		"A100\u00a080GB,H100,L4",
	};
	struct scene scene = scene_new("");

	(void)state;
	for (size_t i = 0; i < COUNT_OF(same); i++) {
		char *annotation = xasprintf("models=%s", same[i]);
		const char *models = SCENE_POD(&scene, "gpu=1", annotation)->request.terms.models;

		assert_true(product_matches("NVIDIA-A100-SXM4-80GB", models));
		assert_true(product_matches("NVIDIA-H100-NVL", models));
		assert_true(product_matches("NVIDIA-L4", models));
		assert_false(product_matches("NVIDIA-A100-SXM4-40GB", models));
		free(annotation);
	}
	scene_free(&scene);
}

static void a_fault_keeps_its_fix_and_no_control_characters(void **state)
{
	static const char *const rows[][2] = {
		{ "memory", "like 16Gi" },
		{ "profile", "like 3g.20gb" },
		{ "count", "from 1 to 64" },
		{ "container", "container's name" },
	};
	struct scene scene = scene_new("");

	(void)state;
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		char *annotation = xasprintf("%s=a\x1b\x7f\xc2\x9b\u2028z%0900d", rows[i][0], 0);
		const char *fault = SCENE_POD(&scene, "gpu=1", annotation)->request.fault;

		assert_non_null(strstr(fault, "\"a    z0"));
		assert_non_null(strstr(fault, rows[i][1]));
		free(annotation);
	}
	scene_free(&scene);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(faults_name_the_annotation_and_the_fix),
		cmocka_unit_test(every_dialect_gives_the_same_request),
		cmocka_unit_test(the_gpu_goes_to_the_container_that_users_expect),
		cmocka_unit_test(some_pods_want_no_gpu),
		cmocka_unit_test(host_requests_are_counted_as_the_scheduler_counts_them),
		cmocka_unit_test(records_of_version_1_are_read_whole),
		cmocka_unit_test(a_list_of_models_is_read_however_it_is_written),
		cmocka_unit_test(a_fault_keeps_its_fix_and_no_control_characters),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
