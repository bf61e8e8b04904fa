#include "scoring/offers/card_list.h"

#include <string.h>

#include "common/text.h"

bool card_uuid_parse(const char *text, char uuid[static CARD_ID_SIZE])
{
	if (!text_copy(uuid, CARD_ID_SIZE, text))
		return false;

	const char *id = text_after(text_lower(uuid), "gpu-");

	if (id == NULL || *id == '\0' ||
	    id[strspn(id, "-0123456789abcdefghijklmnopqrstuvwxyz")] != '\0')
		return false;
	uuid[0] = 'G';
	uuid[1] = 'P';
	uuid[2] = 'U';
	return true;
}

static int read_card(char *item, struct listed_card *cards, size_t index, struct error *err)
{
	struct listed_card *card = &cards[index];
	const char *uuid = text_trim(strsep(&item, "="));

	if (!card_uuid_parse(uuid, card->uuid))
		return error_set(err, "\"%s\" is not a GPU-<uuid>, as `nvidia-smi -L` shows", uuid);
	for (size_t i = 0; i < index; i++) {
		if (text_equal(cards[i].uuid, card->uuid))
			return error_set(err, "%s is listed twice", card->uuid);
	}
	if (item != NULL && size_parse(item, &card->size_mib, err) < 0)
		return error_wrap(err, "%s", card->uuid);
	if (card->size_mib > DEVICE_MIB_MAX)
		return error_set(err, "%s: no card is that large", card->uuid);
	return 0;
}

int card_list_parse(const char *text, struct listed_card **cards, size_t *count, struct error *err)
{
	char *copy = xstrdup(text);
	char *rest = copy;
	char *item;
	int rc = 0;

	*cards = NULL;
	*count = 0;
	while (rc == 0 && (item = text_next_item(&rest, ",\n")) != NULL) {
		if (*count == CARDS_MAX) {
			rc = error_set(err, "it lists more than %d cards", CARDS_MAX);
			break;
		}
		(void)ARRAY_PUSH(*cards, *count);
		rc = read_card(item, *cards, *count - 1, err);
	}
	free(copy);
	return rc;
}
