#include "scoring/ledger/directory.h"

#include <string.h>

#include "common/alloc.h"

static uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
	return hash ^ (hash >> 32);
}

static uint64_t hash_name(const char *name, size_t length)
{
	uint64_t hash = length;
	uint64_t word = 0;

	if (length < sizeof(word)) {
		for (size_t i = 0; i < length; i++)
			word = word << 8 | (unsigned char)name[i];
		return mix(mix(hash, word), 0);
	}
	for (size_t at = 0; at < length; at += sizeof(word)) {
		memcpy(&word, name + MIN(at, length - sizeof(word)), sizeof(word));
		hash = mix(hash, word);
	}
	return mix(hash, 0);
}

/* The name's cell, or the empty one where it would go. */
static struct directory_cell *probe(const struct directory *directory, const char *name,
				    size_t length, uint64_t hash)
{
	for (size_t at = hash;; at++) {
		struct directory_cell *cell = &directory->cells[at & (directory->capacity - 1)];

		if (cell->name == NULL || (cell->tag == hash >> 48 && cell->length == length &&
					   memcmp(cell->name, name, length) == 0))
			return cell;
	}
}

static void settle(struct directory *directory, struct directory_cell cell)
{
	uint64_t hash = hash_name(cell.name, cell.length);

	cell.tag = (uint16_t)(hash >> 48);
	*probe(directory, cell.name, cell.length, hash) = cell;
}

uint32_t directory_find(const struct directory *directory, const char *name, size_t length)
{
	if (directory->count == 0)
		return NO_SLOT;

	const struct directory_cell *cell = probe(directory, name, length, hash_name(name, length));

	return cell->name != NULL ? cell->slot : NO_SLOT;
}

void directory_find_batch(const struct directory *directory, const struct directory_query *queries,
			  size_t count, uint32_t *slots)
{
	size_t mask = directory->capacity - 1;
	uint64_t hashes[DIRECTORY_BATCH];

	for (size_t i = 0; i < count; i++)
		slots[i] = NO_SLOT;
	if (directory->count == 0)
		return;
	for (size_t i = 0; i < count; i++) {
		hashes[i] = hash_name(queries[i].name, queries[i].length);
		__builtin_prefetch(&directory->cells[hashes[i] & mask]);
	}
	for (size_t i = 0; i < count; i++) {
		__builtin_prefetch(directory->cells[hashes[i] & mask].name);
		__builtin_prefetch(directory->cells[(hashes[i] + 1) & mask].name);
	}
	for (size_t i = 0; i < count; i++) {
		const struct directory_cell *cell =
			probe(directory, queries[i].name, queries[i].length, hashes[i]);

		if (cell->name != NULL)
			slots[i] = cell->slot;
	}
}

static void grow(struct directory *directory)
{
	struct directory old = *directory;

	directory->capacity = MAX(16, old.capacity * 2);
	directory->cells = xcalloc(directory->capacity, sizeof(struct directory_cell));
	for (size_t i = 0; i < old.capacity; i++) {
		if (old.cells[i].name != NULL)
			settle(directory, old.cells[i]);
	}
	free(old.cells);
}

void directory_add(struct directory *directory, const char *name, uint32_t slot)
{
	if (++directory->count * 2 > directory->capacity)
		grow(directory);
	settle(directory, (struct directory_cell){ .name = xstrdup(name),
						   .slot = slot,
						   .length = (uint16_t)strlen(name) });
}

void directory_remove(struct directory *directory, const char *name)
{
	size_t length = strlen(name);
	struct directory_cell *cell = probe(directory, name, length, hash_name(name, length));

	free(cell->name);
	cell->name = NULL;
	directory->count--;
	/* The cells that follow may have been pushed past this one. */
	for (size_t at = (size_t)(cell - directory->cells) + 1;; at++) {
		struct directory_cell moved = directory->cells[at & (directory->capacity - 1)];

		if (moved.name == NULL)
			return;
		directory->cells[at & (directory->capacity - 1)].name = NULL;
		settle(directory, moved);
	}
}

void directory_free(struct directory *directory)
{
	for (size_t i = 0; i < directory->capacity; i++)
		free(directory->cells[i].name);
	free(directory->cells);
	*directory = (struct directory){ 0 };
}
