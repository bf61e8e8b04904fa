#include "scoring/delivery/admissions.h"

#include "common/hash.h"
#include "common/text.h"

static void forget(struct admissions *admissions, struct admission *admission)
{
	DL_DELETE(admissions->oldest, admission);
	admissions->count--;
	pod_free(admission->pod);
	free(admission);
}

void admissions_add(struct admissions *admissions, struct pod *pod, int64_t now_ms)
{
	struct admission *admission = xcalloc(1, sizeof(*admission));

	*admission = (struct admission){ .pod = pod, .at_ms = now_ms };
	DL_APPEND(admissions->oldest, admission);
	if (++admissions->count > ADMISSIONS_MAX)
		forget(admissions, admissions->oldest);
}

/* Later webhooks may add containers and CPU, so only the GPU is compared. */
static bool ask_alike(const struct request *a, const struct request *b)
{
	return a->gpu_request_count > 0 && a->gpu_request_count == b->gpu_request_count &&
	       text_equal(a->namespace, b->namespace) &&
	       text_equal(a->gpu_requests->resource, b->gpu_requests->resource) &&
	       a->gpu_requests->units == b->gpu_requests->units &&
	       need_equal(a->gpu_requests->memory, b->gpu_requests->memory);
}

void admissions_meet(struct admissions *admissions, const struct request *request)
{
	struct admission *admission = request->is_annotated ? admissions->oldest : NULL;

	while (admission != NULL && !ask_alike(request, &admission->pod->request))
		admission = admission->next;
	if (admission != NULL)
		forget(admissions, admission);
}

void admissions_expire(struct admissions *admissions, int64_t now_ms)
{
	while (admissions->oldest != NULL &&
	       admissions->oldest->at_ms <= now_ms - ADMISSION_LIFE_MS)
		forget(admissions, admissions->oldest);
}

void admissions_free(struct admissions *admissions)
{
	admissions_expire(admissions, INT64_MAX);
}
