# Events by HTTP, and instant rewards.
#
#   troupe node --config conf/rewards.yaml
#   curl -d '{"member": {"id": 7}, "lines": [{"sku": "tea", "n": 30, "price": 4}]}' http://127.0.0.1:7600/pipelines/orders
#   troupe call stream.read '{"stream": "rewards", "group": "coupons"}'

nodes:
  - {name: a, client: "127.0.0.1:7400", http: "127.0.0.1:7600", data: data/rewards}

features:
  spend_30d: {fn: sum, of: amount, action: buy, days: 30}

pipelines:
  orders:
    parse:
      format: json
      each: lines                       # one event for each line of an order
      user: [member.id, member_id]      # older apps send the second
      action: {value: buy}
      target: lines.sku
      time: now
      attrs: {quantity: {from: lines.n, default: 1}, price: lines.price}
    transform:
      - {compute: quantity * price, into: amount}
    send: [profiles, {stream: large_orders, where: {amount: {gte: 100}}}]

rules:
  good_customer: {action: buy, when: {spend_30d: {gte: 100}}, once: 30d, emit: rewards}
