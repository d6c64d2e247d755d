# shellcheck shell=bash
# The Model Context Protocol's reference server and SDK, in releases that run on Node.js 18.

fetch_mcp() {
    # --before pins what these two depend on as well.
    npm install --prefix . --ignore-scripts --no-audit --no-fund --save-exact --before 2026-01-15 \
        @modelcontextprotocol/server-everything@2025.11.25 @modelcontextprotocol/sdk@1.25.2 >&2
}
