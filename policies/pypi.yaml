# Install packages from PyPI with pip or uv. Uploading is refused.
version: 1

network_policies:
  pypi:
    endpoints:
      - { host: pypi.org, port: 443, protocol: rest, access: read-only }
      - { host: files.pythonhosted.org, port: 443, protocol: rest, access: read-only }
    binaries:
      # A virtual environment's pip runs as the interpreter that the environment was made from.
      - { path: "/usr/bin/python3*" }
      - { path: "/usr/local/bin/python3*" }
      - { path: "~/.pyenv/versions/*/bin/python3*" }
      - { path: /usr/bin/uv }
      - { path: /usr/local/bin/uv }
      - { path: ~/.local/bin/uv }
