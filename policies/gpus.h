/* The `gpus` list, which adds cards to a catalogue or corrects them. */
#ifndef POLICIES_GPUS_H
#define POLICIES_GPUS_H

#include "policies/fields.h"
#include "scoring/model/catalogue.h"

extern const struct field gpu_fields[];

/* Its target is a struct catalogue. */
field_reader gpus_read;
/* As catalogue_find(), but the name may also be spelt as nvidia-smi prints it. */
const struct gpu_model *gpus_named(const struct catalogue *catalogue, const char *typed,
				   const char *profile);
/* Notes that a scalar names no card. */
void gpus_refuse(const struct reading *reading, const struct catalogue *catalogue);
/* policies/catalogue.yaml, as it was at build time. */
extern const char gpus_built_in[];

#endif
