# Three nodes on one machine. Start each with its own name:
#
#   troupe node --config conf/cluster.yaml --name a
#   troupe shell --connect 127.0.0.1:7401 -c nodes

cluster:
  name: trio
  # Off loopback, nodes must prove a secret to each other: secret: ${TROUPE_SECRET}

nodes:   # on real machines, peer is each one's own address, and zone its rack or site
  - {name: a, client: "127.0.0.1:7401", peer: "127.0.0.1:7501", data: data/a}
  - {name: b, client: "127.0.0.1:7402", peer: "127.0.0.1:7502", data: data/b}
  - {name: c, client: "127.0.0.1:7403", peer: "127.0.0.1:7503", data: data/c}

features:
  views_7d: {fn: count, action: view, days: 7}
