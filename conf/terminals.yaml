# A terminal pool on the simulated host.
#
#   troupe host &
#   troupe node --config conf/terminals.yaml
#   troupe call terminal.run '{"agent_id": "PEK001", "commands": ["AV PEKSHA 15MAR"]}'

cluster:
  timezone: Asia/Shanghai   # the zone in which the host counts days and months

nodes:
  - {name: a, client: "127.0.0.1:7400", data: data/terminals}

hosts:
  gds:
    driver: line
    address: "127.0.0.1:7350"
    timeout: 5s
    login: [{send: "SI {terminal_no} {password}", expect: "^OK", denied: "^BAD PASSWORD"}]
    reset: {send: IG, expect: "^OK"}   # clears the work area between holders
    logout: {send: SO}
    keepalive: {send: DA, every: 3m}

terminals:
  - terminal_no: T01
    agent_id: PEK001
    host: gds
    password: sesame   # for a real host, read it from the environment: ${T01_PASSWORD}
    limits: [{commands: 20, per: 1s}, {commands: 100000, per: month, used: 1200}]
  - {terminal_no: T02, agent_id: PEK001, host: gds, password: sesame, limits: [{commands: 20, per: 1s}]}
