/* The `gpus` list, which adds cards to a catalogue or corrects them. */
#ifndef POLICIES_GPUS_H
#define POLICIES_GPUS_H

#include "policies/fields.h"
#include "scoring/catalogue.h"

extern const struct field gpu_fields[];

/* Its target is a struct catalogue. */
field_reader gpus_read;
/* The card that a scalar names. If it is unknown, notes a fault and gives NULL. */
const struct gpu_model *gpus_find(const struct reading *reading, const struct catalogue *catalogue);
/* Sets the name and compute slices from text like 3g.40gb, 1g.10gb+me or 1g.10gb.me. */
bool gpus_parse_profile(const char *typed, struct mig_profile *profile);
/* policies/catalogue.yaml, as it was at build time. */
extern const char gpus_built_in[];

#endif
