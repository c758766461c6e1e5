.PHONY: quality train-injection

quality: $(DEV)
	$(if $(CORPORA),,$(error name the folder of labelled texts: make quality CORPORA=PATH))
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.quality "$(CORPORA)" $(DETECTORS)
