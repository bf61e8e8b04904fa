# The assembler embeds the catalogue, so the compiler does not list it among the dependencies.
$(BUILD)/obj/policies/gpus.o: policies/catalogue.yaml
