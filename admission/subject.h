/* A pod or a template under review, and what can be said of either. */
#ifndef ADMISSION_SUBJECT_H
#define ADMISSION_SUBJECT_H

#include "admission/review.h"
#include "scoring/delivery/delivery.h"

struct subject {
	const json_t *object; /* borrowed */
	struct pod *pod;      /* only its request, labels, constraints and ownership */
	bool is_from_hami;    /* it may have had a GPU resource, before it was translated */
	/* Its devices come only by claims of its own, which one scheduler alone may allocate. */
	bool is_default_schedulers;
	bool is_ours; /* slicefit will place it; only subject_open() sets this */
};

void subject_read(const json_t *pod, const char *namespace, struct subject *out);
/*
 * Translates the pod in place, reads it, and checks it. False if it is denied; free it either way.
 * It takes the lock for itself.
 */
bool subject_open(struct admitter *admitter, const struct review *review, json_t *pod,
		  struct subject *out, struct verdict *verdict);
/* A second call does nothing. */
void subject_free(struct subject *subject);

/* Whether the pod is for a scheduler that is neither this one nor the default. */
bool names_another_scheduler(const struct admitter *admitter, const json_t *pod);
/* For a subject with GPU requests. */
struct applicant subject_applicant(const struct subject *subject);
/* Denies what is wrong in any cluster. False if it did. */
bool subject_check(const struct subject *subject, struct verdict *verdict);
/*
 * With the lock held, chooses the delivery of a subject that has GPU requests, and adds the
 * warnings about it. PROSPECT_NONE is left to the caller.
 */
void subject_choose(struct admitter *admitter, const struct review *review,
		    const struct subject *subject, struct verdict *verdict, struct delivery *out);
/* Only warns, even where nothing could fit. It takes the lock for itself. */
void subject_advise(struct admitter *admitter, const struct review *review,
		    const struct subject *subject, struct verdict *verdict);

#endif
