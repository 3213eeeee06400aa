# Live user profiles.
#
#   troupe node --config conf/profiles.yaml
#   troupe import --pipeline clicks conf/clicks.csv
#   troupe call profile.get '{"user": "u1", "at": "2026-12-30 12:00"}'

cluster:
  timezone: Asia/Shanghai   # for calendar days, and for times that name no zone

nodes:
  - {name: a, client: "127.0.0.1:7400", data: data/profiles}   # paths are relative to this file

features:
  views_7d: {fn: count, action: view, days: 7}
  three_star_shops_7d: {fn: distinct, of: target, action: view, where: {stars: 3}, days: 7}
  spend_1h: {fn: sum, of: amount, action: buy, window: 1h}
  cuisines: {fn: distinct, of: categories}
  last_shop: {fn: last, of: target}

tables:
  shops: {file: shops.csv, key: shop_id}

pipelines:
  clicks:
    parse: {format: csv, user: uid, action: what, target: shop, time: ts}   # other columns become attrs
    transform:
      - {lookup: shops, by: target}          # adds stars and categories
      - {split: categories, separator: "|"}
