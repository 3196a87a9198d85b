BIN := node_modules/.bin
INSTALLED := node_modules/.package-lock.json
GENERATED := .cache/generated
BUILT := .cache/built
SOURCES := $(shell find $(wildcard cli images packages sdk services simulator) tools -type f \
	! -name '*.test.ts' ! -name '*.fixtures.ts' ! -path '*/generated/*')
ENGINE := $(or $(DOCKER_HOST),$(wildcard /var/run/docker.sock $(HOME)/.docker/run/docker.sock \
	$(HOME)/.docker/desktop/docker.sock $(XDG_RUNTIME_DIR)/docker.sock))
# The make of macOS is 3.81, which lacks this flag.
SYNC_OUTPUT := $(if $(filter output-sync,$(.FEATURES)),--output-sync=target)

.PHONY: build up down demo example-image bench drill-schema no-effect test test-full test-containers browser firefox parity soak lint oxlint prettier dependencies typecheck unit simulated e2e format schema clean

build: $(BUILT)

up: build
	@bin/kubedrill up --sample

down: build
	@bin/kubedrill down

demo: build
	@bin/kubedrill run rollout-drops-requests

# The tutorials' app, as an image archive.
example-image: build
	@$(BIN)/tsx tools/example-image.ts

# make bench [ONLY=cold,idle] [ROUNDS=3] [SIZE=0.1] [REFERENCE=no]: see docs/performance.md
bench: build
	@$(BIN)/esbuild bench/run.ts --bundle --platform=node --outfile=.cache/bench.cjs --log-level=warning
	@node .cache/bench.cjs

# The checks take a core each, so they run in pairs. The clusters get the machine to themselves.
test: browser
	@$(MAKE) --no-print-directory --jobs=2 $(SYNC_OUTPUT) unit simulated lint typecheck build
	@$(MAKE) --no-print-directory e2e
ifeq ($(ENGINE),)
	@echo "Left out the container suite, as no Docker API was found. See docs/install-in-a-container.md for make test-containers."
else
	$(BIN)/vitest run --project containers servers
endif

test-containers: build
	$(if $(ENGINE),,test/containers/with-podman )$(BIN)/vitest run --project containers

# Says at once, not ten minutes in, that the tests of pages cannot run.
browser: $(GENERATED)
	@$(BIN)/tsx tools/provide.ts chromium >/dev/null

firefox: $(GENERATED)
	@$(BIN)/tsx tools/provide.ts firefox >/dev/null

test-full: export KUBEDRILL_FULL_TESTS = yes
test-full: firefox test test-containers
	$(BIN)/vitest run --project slow
	KUBEDRILL_STORE_KILLS=100 $(BIN)/vitest run --project e2e --testTimeout 900000 test/store/durability -t kills

# Random faults until FAULTS are done and MINUTES have passed: make soak SEED=1 FAULTS=1000 MINUTES=30
soak: build
	@$(BIN)/tsx test/soak/main.ts $(if $(SEED),--seed "$(SEED)") $(if $(FAULTS),--faults "$(FAULTS)") \
		$(if $(MINUTES),--minutes "$(MINUTES)") $(if $(ISOLATION),--isolation "$(ISOLATION)") $(if $(SPARE),--spare)

# Records what real Kubernetes does, for test/parity. See docs/differences.md for what it needs.
parity: $(GENERATED)
	tools/reference/record

lint: oxlint prettier dependencies

dependencies: $(GENERATED)
	$(BIN)/tsx tools/check-dependencies.ts

oxlint: $(GENERATED)
	$(BIN)/oxlint --deny-warnings

prettier: $(GENERATED)
	$(BIN)/prettier --check --cache --cache-location .cache/prettier --log-level warn .

typecheck: $(GENERATED)
	$(BIN)/tsc
	$(BIN)/tsc -p tsconfig.browser.json

unit: $(GENERATED)
	$(BIN)/vitest run --project unit

simulated: $(GENERATED)
	$(BIN)/vitest run --project simulated

e2e: build
	$(BIN)/vitest run --project e2e --project alone

format: $(INSTALLED)
	$(BIN)/prettier --write --cache --cache-location .cache/prettier --log-level warn .

# Derives the schema table and the default roles anew from a real API server: make schema KUBECONFIG=FILE APISERVER=BINARY
schema: $(INSTALLED)
	$(BIN)/tsx tools/schema/derive-table.ts "$(KUBECONFIG)" "$(APISERVER)"
	kubectl --kubeconfig "$(KUBECONFIG)" get clusterroles,clusterrolebindings,roles,rolebindings -A -o json \
		| $(BIN)/tsx tools/schema/derive-policy.ts

drill-schema: $(GENERATED)
	$(BIN)/vitest run --project unit packages/drill/file/read-drill.test.ts sdk/types.test.ts --update

# Renews docs/no-effect.md from the tables that the code warns by.
no-effect: $(GENERATED)
	$(BIN)/vitest run --project unit tools/no-effect-page.test.ts --update

clean:
	rm -rf .cache dist node_modules proto/generated packages/kube/generated

# npm ci starts from nothing, which a changed lock file does not need.
$(INSTALLED): package-lock.json
	@node -e 'require("./bin/node-version.cjs").exitIfRefused()'
	npm $(if $(wildcard $@),install --no-save,ci) --ignore-scripts --loglevel error
	@touch $@

$(GENERATED): $(INSTALLED) $(wildcard proto/*.proto tools/generate*.ts) packages/kube/schema/table.json
	$(BIN)/tsx tools/generate.ts
	@mkdir -p .cache && touch $@

$(BUILT): $(GENERATED) $(SOURCES)
	$(BIN)/tsx tools/bundle.ts
	@touch $@
