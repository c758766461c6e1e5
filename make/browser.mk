.PHONY: browser-test chromium

browser-test: $(DEV) chromium
	$(BIN)/pytest -q -m browser tests/console

chromium:
	@if command -v chromium >/dev/null || command -v chromium-browser >/dev/null; then :; \
	elif [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
		apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq chromium >/dev/null; \
	else \
		echo "The browser tests need 'chromium' on the PATH. On Debian: sudo apt-get install chromium" >&2; exit 1; \
	fi
