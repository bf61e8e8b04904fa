/* Small jobs on C strings. */
#ifndef COMMON_TEXT_H
#define COMMON_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Copies into a char array. */
#define TEXT_SET(array, text) text_copy(array, sizeof(array), text)

/* Copies what fits, never cutting a UTF-8 character. False if anything was left out. */
bool text_copy(char *to, size_t size, const char *from);
/* NULL equals nothing, not even NULL. */
bool text_equal(const char *a, const char *b);
/* What follows the prefix, or NULL if the text does not start with it. */
const char *text_after(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* Drops the suffix in place. False if it was not there. */
bool text_cut_suffix(char *text, const char *suffix);

/* The length of the line break or control character, in UTF-8, that the text starts with; or 0. */
size_t text_control_length(const char *text);

/* These four work in place, and return the text. */
char *text_trim(char *text);
char *text_lower(char *text);
char *text_drop_spaces(char *text);
/* Puts a space for each, so that a user's text can neither forge a line nor steer a terminal. */
char *text_blank_controls(char *text);

/* Cuts the next trimmed, non-empty item from a list. NULL at its end. */
char *text_next_item(char **list, const char *separators);
/* Digits only, up to max. */
bool text_parse_count(const char *text, int64_t max, int64_t *out);

#endif
