# A terminal pool on the simulated eTerm host, shared by a search service and a ticketing service.
#
#   troupe host --driver eterm --sign-in 1001/open &
#   troupe node --config conf/terminals.yaml &
#   export TROUPE_TOKEN=example-ticketing-token
#   troupe call terminal.run '{"agent_id": "PEK001", "commands": ["AV PEKSHA 15MAR", "SD 1Y1", "NM DEMO/TRAVELLER", "@"]}'
#   troupe call profile.get '{"user": "troupe:ticketing"}'
#
# For real use, read every password and token from the environment, as in ${T01_PASSWORD}.

cluster:
  timezone: Asia/Shanghai   # the zone in which the host counts days and months

nodes:
  - {name: a, client: "127.0.0.1:7400", data: data/terminals}

hosts:
  sky: {driver: eterm, address: "127.0.0.1:7350"}

terminals:
  - terminal_no: T01
    agent_id: PEK001
    host: sky
    password: sesame
    sign_in: 1001/open
    tags: [printer]
    limits: [{commands: 20, per: 1s}, {commands: 100000, per: month, used: 1200}]
  - {file: terminals.csv, host: sky, limits: [{commands: 20, per: 1s}]}

pools:
  PEK001: {reserve: {terminals: 25%, quota: 10%}}

services:
  - name: search
    token: example-search-token
    allow: [terminal.run]
    terminals: {priority: low, allow: ["^AV", "^FD"], limits: [{commands: 200000, per: month}]}
  - name: ticketing
    token: example-ticketing-token
    allow: ["terminal.*", "profile.*", cluster.status, usage.read]
    terminals: {priority: high}

# Look-to-book is looks_30d over books_30d, in the profile troupe:SERVICE.
features:
  looks_30d: {fn: count, action: host_command, where: {verb: [AV, FD]}, days: 30}
  books_30d: {fn: count, action: host_command, where: {verb: "@", outcome: ok}, days: 30}
