# Three nodes on one machine. Start each with its own name:
#
#   troupe node --config conf/cluster.yaml --name a
#   troupe shell --connect 127.0.0.1:7401 -c nodes
#
# The console is then at http://127.0.0.1:7601/.

cluster:
  name: trio
  # Off loopback, it needs a secret, TLS and services: see docs/security.md.

nodes:   # on real machines, peer is each one's own address, and zone its rack or site
  - {name: a, client: "127.0.0.1:7401", peer: "127.0.0.1:7501", http: "127.0.0.1:7601", data: data/a}
  - {name: b, client: "127.0.0.1:7402", peer: "127.0.0.1:7502", data: data/b}
  - {name: c, client: "127.0.0.1:7403", peer: "127.0.0.1:7503", data: data/c}

features:
  views_7d: {fn: count, action: view, days: 7}
