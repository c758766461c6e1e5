.PHONY: quality train-injection validate-injection

NEED_CORPORA = $(if $(CORPORA),,$(error name the folder of labelled texts: make $@ CORPORA=PATH))

# Without the model, the detectors that need none are still measured.
quality: $(DEV)
	$(NEED_CORPORA)
	-$(BIN)/spanguard models pull
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.quality "$(CORPORA)" $(DETECTORS)

train-injection validate-injection: $(DEV)
	$(NEED_CORPORA)
	$(BIN)/spanguard models pull
	OMP_NUM_THREADS=1 $(BIN)/python -m training.injection "$(CORPORA)" $(if $(filter validate-%,$@),--validate)
