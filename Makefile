PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python
# Without cached bytecode, every process that the tests start would compile LiteLLM and Textual again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint format test-live test-browser test-cluster test-peers test-mcp test-agents screenshots bench soak

run: .venv/installed
	$(BIN)/flowdeck demo

test: lint
	$(BIN)/pytest -n auto --dist worksteal -q

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/dev-installed
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# Needs OPENAI_BASE_URL, OPENAI_API_KEY and FLOWDECK_MODEL; see CONTRIBUTING.md.
test-live: .venv/dev-installed
	$(BIN)/pytest -q -m live tests/live

# Needs chromium on the PATH.
test-browser: .venv/dev-installed
	$(BIN)/pytest -q -m browser tests/browser

test-cluster: .venv/dev-installed
	$(BIN)/pytest -q -m cluster

# Needs npm and git. Installs the public filesystem, memory and git servers into a folder that it then removes.
test-mcp: .venv/dev-installed
	servers=$$(mktemp -d) && trap 'rm -rf "$$servers"' EXIT && \
	npm install --silent --prefix "$$servers" @modelcontextprotocol/server-filesystem @modelcontextprotocol/server-memory && \
	$(BIN)/uv venv --quiet --python $(BIN)/python "$$servers/python" && \
	$(BIN)/uv pip install --quiet --python "$$servers/python" mcp-server-git && \
	MCP_SERVERS="$$servers" $(BIN)/pytest -q -m mcp tests/engine/tools/test_public_servers.py

# Needs npm, unshare and ip, and bwrap for Codex. The agents run on a mock model, with no network but loopback.
# ACP_AGENTS=DIR takes them from a folder where they are installed already.
AGENT_PACKAGES := @agentclientprotocol/claude-agent-acp@0.101.0 @zed-industries/codex-acp@0.16.0 \
	@qwen-code/qwen-code@0.24.4 opencode-ai@1.19.5
ACP_AGENTS ?= $(CURDIR)/.venv/agents
test-agents: .venv/dev-installed
	test -d "$(ACP_AGENTS)/node_modules" || npm install --silent --prefix "$(ACP_AGENTS)" $(AGENT_PACKAGES)
	ACP_AGENTS="$(ACP_AGENTS)" unshare --map-root-user --net \
		sh -c 'ip link set lo up && $(BIN)/pytest -q -m agents tests/agents'

test-peers: .venv/dev-installed .venv/peers/installed
	$(BIN)/pytest -q -m peers tests/peers

screenshots: .venv/dev-installed
	$(BIN)/python -m scripts.screenshots
	$(BIN)/python -m scripts.browser_screenshot

soak: .venv/dev-installed
	$(BIN)/python -m scripts.soak

bench: .venv/dev-installed .venv/peers/installed
	$(BIN)/python -m benchmarks

# uv installs in seconds what takes pip minutes.
$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check 'uv>=0.8,<1'

.venv/installed: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable .
	touch $@

# mypy cannot follow an editable install's import hook, so it reads the source through links.
.venv/dev-installed: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable '.[dev]'
	mkdir -p .venv/linked/flowdeck
	for part in engine tui flows; do ln -sfn ../../../$$part .venv/linked/flowdeck/$$part; done
	touch $@ .venv/installed

.venv/peers/installed: benchmarks/peers/requirements.txt | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv/peers
	$(BIN)/uv pip install --quiet --python .venv/peers/bin/python -r $<
	touch $@
