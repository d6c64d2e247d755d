# Install packages from the npm registry. Publishing and logging in are refused.
version: 1

network_policies:
  npm_registry:
    endpoints:
      - host: registry.npmjs.org
        port: 443
        protocol: rest
        allow_encoded_slash: true # a scoped package is asked for as /@scope%2fname
        rules:
          - allow: { method: GET, path: "/**" }
          - allow: { method: POST, path: /-/npm/v1/security/advisories/bulk } # npm audit
          - allow: { method: POST, path: /-/npm/v1/security/audits/quick }
    binaries:
      - { path: /usr/bin/node }
      - { path: /usr/local/bin/node }
      - { path: "/opt/**/bin/node" }
      - { path: "~/.nvm/versions/node/*/bin/node" }
