.PHONY: bench-inline

bench-inline: $(DEV) peers
	$(BIN)/python -m benchmarks.inline
