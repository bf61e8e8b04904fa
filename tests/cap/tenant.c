/*
 * A program that uses a GPU, real or stand-in. Its arguments are steps, and each prints one line:
 *   see          total=MIB free=MIB nvml_total=MIB nvml_used=MIB
 *   take:N       N MiB, or N% of the total that it sees: "took MIB" or "refused CODE"
 *   fill:N[,M]   pieces of N MiB until one is refused, or it has M MiB: "took MIB"
 *   race:N       the same, from several threads
 *   free         all that it took
 *   route:NAME   how memory is taken from now on
 *   by:NAME      how functions are found: runtime, cuda11, ptsz, dlsym or linking
 *   stay         until it is ended; at once, with status 1, if a step has failed
 *   -            more steps from standard input
 * and those at the end of `steps`, below.
 */
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/cap/functions.h"

enum {
	MAX_PIECES = 4096,
	THREADS = 8,
	FLOAT_FORMAT = 32,
	PINNED = 1
};

static char by[16] = "runtime";
static int device;
static handle context, stream;
static bool has_failed;

static void *find(const char *name)
{
	bool links = strcmp(by, "linking") == 0;
	void *library = dlopen(*name == 'c' ? CUDA_LIBRARY : NVML_LIBRARY,
			       RTLD_NOW | (links ? RTLD_GLOBAL : 0));
	void *found = NULL, *look_up;
	char base[64];

	snprintf(base, sizeof(base), "%.*s", (int)strcspn(name, "_"), name);
	if (library == NULL) {
		printf("no driver: %s\n", dlerror());
		exit(1);
	}
	if (links || *name != 'c' || strcmp(by, "dlsym") == 0)
		return dlsym(links ? RTLD_DEFAULT : library, name);
	if (strcmp(by, "cuda11") == 0) {
		((__typeof__(cuGetProcAddress) *)dlsym(library, "cuGetProcAddress"))(base, &found,
										     11080, 0);
		return found;
	}
	/* The runtime asks the function for itself first. */
	((__typeof__(cuGetProcAddress_v2) *)dlsym(library, "cuGetProcAddress_v2"))(
		"cuGetProcAddress", &look_up, 12000, 0, NULL);
	((__typeof__(cuGetProcAddress_v2) *)look_up)(base, &found,
						     strstr(name, "CtxCreate") ? 11000 : 12000,
						     strcmp(by, "ptsz") == 0 ? 2 : 0, NULL);
	return found;
}

#define CALL(name, ...) ((__typeof__(name) *)find(#name))(__VA_ARGS__)

struct properties {
	struct location location;
	char rest[72];
};
#define PROPERTIES(place)                                                                          \
	(&(struct properties){ .location = { PINNED, 0, place, device } }.location)

static int take_plain(handle *key, size_t bytes)
{
	return CALL(cuMemAlloc_v2, key, bytes);
}

static int take_managed(handle *key, size_t bytes)
{
	return CALL(cuMemAllocManaged, key, bytes, 1);
}

/* Nearly half of each row is padding. */
static int take_pitched(handle *key, size_t bytes)
{
	return CALL(cuMemAllocPitch_v2, key, &(size_t){ 0 }, 516, bytes / 1024, 4);
}

static int take_array(handle *key, size_t bytes)
{
	return CALL(cuArrayCreate_v2, key,
		    &(struct array_2d){ 8192, bytes / 8192 / 16, FLOAT_FORMAT, 4 });
}

static int take_volume(handle *key, size_t bytes)
{
	return CALL(cuArray3DCreate_v2, key,
		    &(struct array_3d){ 512, 512, bytes / MIB, FLOAT_FORMAT, 1, 0 });
}

/* Two levels, of four fifths and one fifth. */
static int take_mipmap(handle *key, size_t bytes)
{
	return CALL(cuMipmappedArrayCreate, key,
		    &(struct array_3d){ 8192, bytes / 5 * 4 / 8192 / 16 / 16 * 16, 0, FLOAT_FORMAT,
					4, 0 },
		    2);
}

/* The handle goes at once, and the mapping alone keeps the memory. */
static int take_mapped(handle *key, size_t bytes)
{
	handle memory;

	return CALL(cuMemCreate, &memory, bytes, PROPERTIES(ON_DEVICE), 0) ?: CALL(cuMemAddressReserve, key, bytes, 0, 0, 0)
		?: CALL(cuMemMap, *key, bytes, 0, memory, 0) ?: CALL(cuMemRelease, memory);
}

static int take_on_host(handle *key, size_t bytes)
{
	return CALL(cuMemCreate, key, bytes, PROPERTIES(3), 0);
}

static int take_async(handle *key, size_t bytes)
{
	return CALL(cuMemAllocAsync, key, bytes, stream);
}

static int take_pooled(handle *key, size_t bytes)
{
	static handle pool;

	return (pool != 0 ? 0 : CALL(cuMemPoolCreate, &pool, PROPERTIES(ON_DEVICE)))
		       ?: CALL(cuMemAllocFromPoolAsync, key, bytes, pool, stream);
}

static int take_by_node(handle *key, size_t bytes)
{
	struct allocation_node node = { .bytes = bytes };
	handle graph, executable;

	memcpy(node.pool_and_access, PROPERTIES(ON_DEVICE), sizeof(struct location));
	return CALL(cuGraphCreate, &graph, 0) ?: CALL(cuGraphAddMemAllocNode, &(handle){ 0 }, graph, NULL, 0, &node)
		?: CALL(cuGraphInstantiateWithFlags, &executable, graph, 0) ?: (*key = node.address, CALL(cuGraphLaunch, executable, stream));
}

static int take_by_capture(handle *key, size_t bytes)
{
	uint64_t parameters[4] = { UPLOAD_AT_ONCE, stream };
	handle graph, executable;

	return CALL(cuStreamBeginCapture_v2, stream, 0) ?: take_async(key, bytes) ?: CALL(cuStreamEndCapture, stream, &graph)
		?: CALL(cuGraphInstantiateWithParams, &executable, graph, parameters) ?: CALL(cuGraphLaunch, executable, stream);
}

static int free_plain(handle key, size_t bytes)
{
	(void)bytes;
	return CALL(cuMemFree_v2, key);
}

static int free_array(handle key, size_t bytes)
{
	(void)bytes;
	return CALL(cuArrayDestroy, key);
}

static int free_mipmap(handle key, size_t bytes)
{
	(void)bytes;
	return CALL(cuMipmappedArrayDestroy, key);
}

static int free_mapped(handle key, size_t bytes)
{
	return CALL(cuMemUnmap, key, bytes);
}

static int free_async(handle key, size_t bytes)
{
	(void)bytes;
	return CALL(cuMemFreeAsync, key, stream) ?: CALL(cuStreamSynchronize, stream);
}

static const struct route {
	const char *name;
	int (*take)(handle *key, size_t bytes), (*free)(handle key, size_t bytes);
} routes[] = {
	{ "plain", take_plain, free_plain },
	{ "managed", take_managed, free_plain },
	{ "pitched", take_pitched, free_plain },
	{ "array", take_array, free_array },
	{ "volume", take_volume, free_array },
	{ "mipmap", take_mipmap, free_mipmap },
	{ "mapped", take_mapped, free_mapped },
	{ "async", take_async, free_async },
	{ "pooled", take_pooled, free_async },
	{ "node", take_by_node, free_async },
	{ "capture", take_by_capture, free_async },
	{ "host", take_on_host, NULL },
	{ 0 },
}, *route = routes;

static struct piece {
	const struct route *route;
	handle key;
	size_t bytes;
} pieces[MAX_PIECES + THREADS];
static _Atomic size_t piece_count, taken_bytes;

static int take_piece(size_t bytes)
{
	handle key;
	int status = piece_count < MAX_PIECES ? route->take(&key, bytes) : -1;

	if (status == 0) {
		pieces[piece_count++] = (struct piece){ route, key, bytes };
		taken_bytes += bytes;
	}
	return status;
}

static int start(void)
{
	if (context != 0)
		return 0;
	return CALL(cuInit, 0) ?: CALL(cuDevicePrimaryCtxRetain, &context, device) ?: CALL(cuCtxSetCurrent, context) ?: CALL(cuStreamCreate, &stream, 0);
}

static int see(const char *value)
{
	struct nvml_memory memory = { 0 };
	size_t free = 0, total = 0;
	handle card;
	int status = CALL(cuMemGetInfo_v2, &free, &total) ?: CALL(nvmlInit_v2, ) ?: CALL(nvmlDeviceGetHandleByIndex_v2, (unsigned)device, &card)
		?: CALL(nvmlDeviceGetMemoryInfo, card, &memory);

	(void)value;
	if (status == 0)
		printf("total=%zu free=%zu nvml_total=%lu nvml_used=%lu\n", total / MIB, free / MIB,
		       memory.total / MIB, memory.used / MIB);
	return status;
}

static int take(const char *value)
{
	char *unit;
	size_t bytes = strtoull(value, &unit, 10) * MIB, total = 0;

	if (*unit == '%' && CALL(cuDeviceTotalMem_v2, &total, device) == 0)
		bytes = total / MIB * (bytes / MIB) / 100 * MIB;
	return take_piece(bytes) ?: printf("took %zu\n", bytes / MIB) < 0;
}

static void *fill_pieces(void *value)
{
	char *rest;
	size_t bytes = strtoull(value, &rest, 10) * MIB;
	size_t max_bytes = *rest == ',' ? strtoull(rest + 1, NULL, 10) * MIB : SIZE_MAX;

	CALL(cuCtxSetCurrent, context);
	while (taken_bytes < max_bytes && take_piece(bytes) == 0)
		;
	return NULL;
}

static int fill_from(int thread_count, const char *value)
{
	pthread_t threads[THREADS];

	taken_bytes = 0;
	for (int i = 0; i < thread_count; i++)
		pthread_create(&threads[i], NULL, fill_pieces, (void *)value);
	for (int i = 0; i < thread_count; i++)
		pthread_join(threads[i], NULL);
	return printf("took %zu\n", taken_bytes / MIB) < 0;
}

static int fill(const char *value)
{
	return fill_from(1, value);
}

static int race(const char *value)
{
	return fill_from(THREADS, value);
}

static int done(int status)
{
	return status ?: puts("ok") < 0;
}

static int free_all(const char *value)
{
	int status = 0;

	(void)value;
	while (status == 0 && piece_count > 0) {
		const struct piece *piece = &pieces[--piece_count];

		status = piece->route->free(piece->key, piece->bytes);
	}
	return done(status);
}

/* A graph that takes and frees N MiB three times over, launched three times. */
static int replay(const char *value)
{
	handle graph, executable = 0, key;
	int status = CALL(cuStreamBeginCapture_v2, stream, 0);

	for (int i = 0; i < 3; i++)
		status = status ?: take_async(&key, strtoull(value, NULL, 10) * MIB) ?: CALL(cuMemFreeAsync, key, stream);
	status = status ?: CALL(cuStreamEndCapture, stream, &graph) ?: CALL(cuGraphInstantiateWithFlags, &executable, graph, 0);
	for (int i = 0; i < 3; i++)
		status = status ?: CALL(cuGraphLaunch, executable, stream);
	return done(status);
}

static int choose_route(const char *name)
{
	for (route = routes; route->name != NULL; route++)
		if (strcmp(route->name, name) == 0)
			return done(0);
	exit(2);
}

static int choose_look_up(const char *name)
{
	snprintf(by, sizeof(by), "%s", name);
	return done(0);
}

static int choose_card(const char *number)
{
	device = (int)strtol(number, NULL, 10);
	context = 0;
	return done(0);
}

/* context:make, context:destroy, context:reset or context:module */
static int change_context(const char *how)
{
	static handle made;

	if (strcmp(how, "make") == 0)
		return done(CALL(cuCtxCreate_v2, &made, 0, device));
	if (strcmp(how, "destroy") == 0)
		return done(CALL(cuCtxDestroy_v2, made) ?: CALL(cuCtxSetCurrent, context));
	if (strcmp(how, "module") == 0)
		return done(CALL(cuModuleLoadData, &(handle){ 0 }, ""));
	context = 0;
	return done(CALL(cuDevicePrimaryCtxReset_v2, device));
}

static void leave(int signal_number)
{
	(void)signal_number;
	_exit(0);
}

static int stay(const char *value)
{
	(void)value;
	signal(SIGTERM, leave); /* which process 1 would otherwise ignore */
	while (!has_failed)
		pause();
	exit(1);
}

/* The child asks NVML what is used, and lives until standard input closes. */
static int fork_child(const char *value)
{
	struct nvml_memory memory = { 0 };
	handle card = 0;

	(void)value;
	if (fork() != 0)
		return 0;
	CALL(nvmlInit_v2, );
	CALL(nvmlDeviceGetHandleByIndex_v2, 0, &card);
	CALL(nvmlDeviceGetMemoryInfo, card, &memory);
	printf("nvml_used=%lu\n", memory.used / MIB);
	poll(&(struct pollfd){ .fd = STDIN_FILENO }, 1, -1);
	_exit(0);
}

static void run(char *text)
{
	static const struct step {
		const char *name;
		int (*run)(const char *value);
		bool needs_context;
	} steps[] = {
		{ "see", see, true },
		{ "take", take, true },
		{ "fill", fill, true },
		{ "race", race, true },
		{ "free", free_all, true },
		{ "route", choose_route, false },
		{ "by", choose_look_up, false },
		{ "stay", stay, false },
		{ "card", choose_card, false },
		{ "replay", replay, true },
		{ "context", change_context, true },
		{ "fork", fork_child, false },
		{ 0 },
	};
	const char *name = strsep(&text, ":\n");
	const struct step *step = steps;
	int status;

	while (step->name != NULL && strcmp(step->name, name) != 0)
		step++;
	if (step->name == NULL)
		exit(2);
	status = (step->needs_context ? start() : 0) ?: step->run(strsep(&text, "\n") ?: "");
	if (status != 0)
		printf("refused %d\n", status);
	has_failed = has_failed || status != 0;
}

int main(int argc, char **argv)
{
	char line[128];

	setlinebuf(stdout);
	for (int i = 1; i < argc; i++) {
		if (strcmp(argv[i], "-") != 0)
			run(argv[i]);
		while (strcmp(argv[i], "-") == 0 && fgets(line, sizeof(line), stdin) != NULL)
			run(line);
	}
	return has_failed;
}
