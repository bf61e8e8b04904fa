# The long chaos run: `make soak`, or `make soak PODS=5000 SEED=7`.

PODS ?= 20000
SEED ?= 1

.PHONY: soak
soak:
	@scripts/setup.sh cluster
	@$(PARALLEL_MAKE) all
	SLICEFIT=$(BUILD)/slicefit $(PYTHON) -m chaos --pods $(PODS) --seed $(SEED)
