#include "scoring/ranking/memo.h"

#include <assert.h>
#include <math.h>

struct memo_sheet {
	struct memo_cell *cells;
	size_t cell_count;
	uint64_t edition;
	UT_hash_handle hh;
	char key[];
};

static void unlist(struct memo *memo, struct memo_sheet *sheet)
{
	HASH_DEL(memo->sheets, sheet);
	memo->bytes -= sheet->cell_count * sizeof(struct memo_cell);
}

static void drop_oldest(struct memo *memo)
{
	struct memo_sheet *sheet = memo->sheets;

	assert(sheet->hh.prev == NULL);
	unlist(memo, sheet);
	free(sheet->cells);
	free(sheet);
}

static void grow(struct memo_sheet *sheet, size_t cell_count)
{
	sheet->cells = xreallocarray(sheet->cells, cell_count, sizeof(struct memo_cell));
	while (sheet->cell_count < cell_count)
		sheet->cells[sheet->cell_count++] = (struct memo_cell){ 0 };
}

struct memo_cell *memo_cells(struct memo *memo, const struct request *request, size_t slot_count,
			     uint64_t edition)
{
	struct buffer *key = &memo->key;
	struct memo_sheet *sheet;

	buffer_clear(key);
	request_key(request, key);
	HASH_FIND(hh, memo->sheets, key->bytes, (unsigned)key->length, sheet);
	if (sheet != NULL) {
		unlist(memo, sheet);
	} else {
		sheet = xcalloc(1, sizeof(*sheet) + key->length);
		memcpy(sheet->key, key->bytes, key->length);
	}
	memo->bytes += MAX(slot_count, sheet->cell_count) * sizeof(struct memo_cell);
	while (memo->sheets != NULL &&
	       (memo->bytes > MEMO_BYTES_MAX || HASH_COUNT(memo->sheets) >= MEMO_SHEETS_MAX))
		drop_oldest(memo);
	HASH_ADD_KEYPTR(hh, memo->sheets, sheet->key, (unsigned)key->length, sheet);
	for (size_t slot = 0; sheet->edition != edition && slot < sheet->cell_count; slot++) {
		if (isfinite(sheet->cells[slot].cost))
			sheet->cells[slot].cost = NAN;
	}
	sheet->edition = edition;
	if (sheet->cell_count < slot_count)
		grow(sheet, slot_count);
	return sheet->cells;
}

void memo_free(struct memo *memo)
{
	while (memo->sheets != NULL)
		drop_oldest(memo);
	buffer_free(&memo->key);
}
