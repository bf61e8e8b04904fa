/* Files built into the program. The compiler does not see them, so a rule in mk/ must name each. */
#ifndef COMMON_EMBED_H
#define COMMON_EMBED_H

/* Defines `name` as the text of a file, given by its path from the root of the tree. */
#define EMBED(name, path)                                                                          \
	__asm__(".pushsection .rodata\n.global " #name "\n" #name ":\n.incbin \"" path             \
		"\"\n.byte 0\n.popsection");                                                       \
	extern const char name[] /* NOLINT(bugprone-macro-parentheses): it is a declarator */

#endif
