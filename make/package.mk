.PHONY: package-test

# Installs from a wheel and from a git URL, each into a new environment, and runs the demo away from the checkout.
package-test: $(DEV)
	set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; \
	$(BIN)/python -m build --outdir "$$work" . > "$$work/build.log"; \
	for source in "$$work"/*.whl "git+file://$(CURDIR)"; do \
	  $(PYTHON) -m venv --clear "$$work/venv"; \
	  "$$work/venv/bin/pip" install -q -c constraints.txt "$$source"; \
	  (cd "$$work" && venv/bin/spanguard demo > demo.txt && grep FAILED demo.txt); \
	done
