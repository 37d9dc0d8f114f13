.PHONY: lint-console test-console-pages console-screenshots bench-console

TEST_PACKAGES += curl openssl python3-yaml python3-jsonschema
BROWSER_PACKAGES := chromium chromium-driver python3-selenium

$(OUT)/obj/tools/console/assets.o: $(wildcard tools/console/pages/*) tools/console/openapi.yaml

# Installing the package would also start a Prometheus server.
build/promtool:
	@mkdir -p build/prometheus
	cd build/prometheus && apt-get download -qq prometheus && \
		dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x -C .. --strip-components=3 ./usr/bin/promtool
	$(RM) -r build/prometheus

programs-plain: | build/promtool

lint-console: ## Run ESLint on the console's pages
	@scripts/install-packages eslint
	NODE_PATH=/usr/share/nodejs eslint --format unix tools/console/pages

test-console-pages: all ## Drive the console's pages in headless Chromium, as root
	@scripts/install-packages $(TEST_PACKAGES) $(BROWSER_PACKAGES)
	PATH=$(CURDIR)/$(OUT):$$PATH bats --timing tests/browser

console-screenshots: ## The same, and save every page, wide and narrow, in build/screenshots
	@SCREENSHOTS=$(CURDIR)/build/screenshots $(MAKE) --no-print-directory test-console-pages

bench-console: all ## Have 64 clients search the console for a minute; OPTIONS=--help lists the choices
	@scripts/install-packages wrk jq curl python3
	@PATH=$(CURDIR)/build:$$PATH bench/console $(OPTIONS)
