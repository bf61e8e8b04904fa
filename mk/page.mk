# The assembler embeds the status page, so the compiler does not list its files as dependencies.
$(BUILD)/obj/extender/report/status_page.o: $(wildcard extender/report/page.*)
