/* The names of MIG profiles and GPU resources. */
#ifndef SCORING_MODEL_PROFILE_H
#define SCORING_MODEL_PROFILE_H

#include <stdbool.h>
#include <stdint.h>

#include "scoring/model/vocabulary.h"

struct profile_name {
	char text[PROFILE_SIZE]; /* as a resource spells it: 1g.10gb.me */
	uint32_t compute_slices;
	bool shares_memory; /* a compute instance, such as 1c.3g.20gb, within a larger slice */
};

/* Takes any letter case, nvidia-smi's spelling, and a resource's name. */
bool profile_name_parse(const char *text, struct profile_name *out);
/* Whether NVIDIA's device plugin hands out GPUs under this name. */
bool resource_is_gpu(const char *name);

#endif
