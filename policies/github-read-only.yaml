# Clone, fetch and read GitHub over HTTPS. Pushing, and every other change, is refused.
# The GraphQL API is closed too, since its reads and its writes are both a POST to one path.
version: 1

network_policies:
  github_git:
    endpoints:
      - host: github.com
        port: 443
        protocol: rest
        rules:
          - allow: { method: GET, path: "/**" }
          - allow: { method: POST, path: "/*/*/git-upload-pack" } # a fetch
        deny_rules:
          # The first step of a push, so that it fails before git asks for a password.
          - { method: GET, path: "/**/info/refs", query: { service: git-receive-pack } }
    binaries:
      - { path: /usr/bin/git }
      - { path: /usr/bin/gh }
      - { path: /usr/bin/curl }
      - { path: /usr/bin/wget }

  github_content:
    endpoints:
      - { host: api.github.com, port: 443, protocol: rest, access: read-only }
      - { host: codeload.github.com, port: 443, protocol: rest, access: read-only }
      - { host: raw.githubusercontent.com, port: 443, protocol: rest, access: read-only }
      - { host: objects.githubusercontent.com, port: 443, protocol: rest, access: read-only }
      - { host: release-assets.githubusercontent.com, port: 443, protocol: rest, access: read-only }
    binaries:
      - { path: /usr/bin/gh }
      - { path: /usr/bin/curl }
      - { path: /usr/bin/wget }
