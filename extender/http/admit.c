/* POST /admit, and /admit/opted-in, which takes pods without annotations too. */
#include "admission/review.h"
#include "common/clock.h"
#include "common/scanner.h"
#include "common/text.h"
#include "extender/control/claim_check.h"
#include "extender/control/control.h"
#include "extender/http/routes.h"

/* The chart sends only what our own scheduler writes. */
static void review_allocation(struct state *state, const json_t *request, struct verdict *verdict)
{
	const json_t *claim = JSON_AT(request, "object");
	struct error err;

	if (json_is_true(JSON_AT(request, "dryRun")) ||
	    JSON_AT(request, "oldObject", "status", "allocation") != NULL)
		return;
	if (claim_checker_admit(state->control->claim_checker, claim, &err) < 0)
		verdict_deny(verdict, STATUS_FORBIDDEN, "%s", err.text);
}

static void judge(struct state *state, const json_t *request, bool is_opted_in,
		  struct verdict *verdict)
{
	const char *operation = JSON_TEXT(request, "operation");
	bool is_update = text_equal(operation, "UPDATE");
	struct review review = {
		.namespace = JSON_TEXT(request, "namespace"),
		.kind = JSON_TEXT(request, "kind", "kind"),
		.object = JSON_AT(request, "object"),
		.old_object = is_update ? JSON_AT(request, "oldObject") : NULL,
		.is_dry_run = json_is_true(JSON_AT(request, "dryRun")),
		.is_opted_in = is_opted_in,
		.now_ms = clock_now_ms(),
	};

	if (text_equal(review.kind, "ResourceClaim")) {
		review_allocation(state, request, verdict);
		return;
	}
	if (*JSON_TEXT(request, "subResource") != '\0' ||
	    !(is_update || text_equal(operation, "CREATE")))
		return;
	if (text_equal(review.kind, "ConfigMap"))
		review_policy(&review, verdict);
	else if (!text_equal(review.kind, "Pod"))
		review_workload(&state->admitter, &review, verdict);
	else if (!is_update)
		review_pod(&state->admitter, &review, verdict);
}

static void admit(struct state *state, const struct buffer *body, bool is_opted_in,
		  struct reply *reply)
{
	int64_t started_us = clock_now_us();
	struct verdict verdict = { 0 };
	struct error err;
	json_t *call = scanner_parse_body(body, &err);
	const char *uid = JSON_TEXT(call, "request", "uid");

	if (*uid == '\0') {
		reply_error(reply, 400,
			    call == NULL ? err.text
					 : "expected an AdmissionReview, with request.uid");
		goto done;
	}
	judge(state, JSON_AT(call, "request"), is_opted_in, &verdict);
	verdict_write(&verdict, uid, &reply->body);
	state_time_call(state, VERB_ADMIT, started_us);
done:
	verdict_free(&verdict);
	json_decref(call);
}

static void handle_annotated(void *state, const struct buffer *body, struct reply *reply)
{
	admit(state, body, false, reply);
}

static void handle_opted_in(void *state, const struct buffer *body, struct reply *reply)
{
	admit(state, body, true, reply);
}

const struct route admit_route = { "POST", "/admit", SCANNER_BYTES_MAX, handle_annotated };
const struct route admit_opted_in_route = { "POST", "/admit/opted-in", SCANNER_BYTES_MAX,
					    handle_opted_in };
