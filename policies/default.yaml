# What a sandbox gets when no policy is named: the work directory, the system's programs, and no
# network. The other policies here leave filesystem_policy out, which means these same lists.
version: 1

filesystem_policy:
  include_workdir: true
  read_only: [/usr, /lib, /etc, /proc, /app, /var/log, /dev/urandom]
  read_write: [/tmp, /dev/null]
