# The cluster that troupe.service belongs to. /usr/share/doc/troupe/docs/cluster-file.md lists the keys.
# Put secrets in /etc/troupe/environment, and name them here as variables.

nodes:
  - {name: a, client: "127.0.0.1:7400", data: /var/lib/troupe/data}
