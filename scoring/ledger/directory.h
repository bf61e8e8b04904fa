/*
 * Node names to slots. Every scheduler call looks up thousands of names, so this is one flat table
 * and one block of names, where a chained hash would visit every node's memory.
 */
#ifndef SCORING_LEDGER_DIRECTORY_H
#define SCORING_LEDGER_DIRECTORY_H

#include <stddef.h>
#include <stdint.h>

#include "common/buffer.h"

#define NO_SLOT UINT32_MAX

#define DIRECTORY_BATCH 32

struct directory_query {
	const char *name;
	size_t length;
};

struct directory_cell {
	uint32_t name_at; /* in the records, just after its slot; 0 in an empty cell */
	uint16_t length;
	uint16_t tag; /* more bits of the hash, to spare most comparisons */
};

/* Start from { 0 }. */
struct directory {
	struct directory_cell *cells;
	size_t capacity; /* a power of two */
	size_t count;
	struct buffer records; /* each a slot and a name */
	size_t record_count;   /* those of removed names too, until the next rebuild */
};

/* NO_SLOT if it is not there. */
uint32_t directory_find(const struct directory *directory, const char *name, size_t length);
/* As directory_find() for up to DIRECTORY_BATCH names, whose waits for memory then overlap. */
void directory_find_batch(const struct directory *directory, const struct directory_query *queries,
			  size_t count, uint32_t *slots);
/* The name must be new, and is copied. */
void directory_add(struct directory *directory, const char *name, uint32_t slot);
void directory_remove(struct directory *directory, const char *name);
void directory_free(struct directory *directory);

#endif
