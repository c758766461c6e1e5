TRAINING := .build/training

.PHONY: model-test train-models validate-models

model-test: $(DEV)
	$(BIN)/spanguard models pull
	$(BIN)/pytest -q -m models

# scikit-learn is needed only here, so it stays out of the project's venv.
$(TRAINING)/.ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(TRAINING)
	$(TRAINING)/bin/pip install -q -c constraints.txt -e '.[models]' 'scikit-learn>=1.7'
	touch $@

train-models validate-models: $(TRAINING)/.ready
	$(if $(CORPORA),,$(error name the folder of labelled texts: make $@ CORPORA=PATH))
	$(TRAINING)/bin/spanguard models pull
	OMP_NUM_THREADS=1 $(TRAINING)/bin/python -m training.heads "$(CORPORA)" $(if $(filter validate-%,$@),--validate)
	$(if $(filter train-%,$@),$(TRAINING)/bin/python -m training.characters "$(CORPORA)")
