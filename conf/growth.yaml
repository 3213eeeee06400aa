# The cluster of docs/growth.md.

nodes:
  - {name: a, client: "127.0.0.1:7400", data: data/growth}

events:
  keep: {view: 90d, search: 30d}   # other actions stay for ever

tables:
  shops: {file: shops.csv, key: shop_id}

pipelines:
  visits:
    parse: {format: csv, user: user, action: action, target: shop, time: time}
    transform:
      - {lookup: shops, by: target}          # adds stars and categories
      - {split: categories, separator: "|"}
  grades:   # for a backfill
    transform:
      - {map: stars, into: grade, values: {3: plain, 4: good, 5: fine}}

features:
  views_7d: {fn: count, action: view, days: 7}
  buys_7d: {fn: count, action: buy, days: 7}
  buy_rate: {compute: buys_7d / views_7d}
  shops_30d: {fn: distinct, of: target, action: view, days: 30}
  favourites: {fn: top, of: categories, limit: 2, half_life: 14d}
  age_days: {fn: days_since_first}
  idle_days: {fn: days_since_last}
  active_30d: {fn: active_days, days: 30}
  stage:
    stages:   # the first that fits
      lost: {idle_days: {gte: 60}}
      dormant: {idle_days: {gte: 14}}
      new: {age_days: {lt: 7}}
      mature: {active_30d: {gte: 8}}
      growing: {}
    emit: stage_changes

rules:
  explorer: {action: view, batch: true, when: {shops_30d: {gte: 5}}, once: ever, emit: badges}

queries:
  nudge:
    version: 1
    features: [idle_days, favourites]
    lua: |
      if (user.features.idle_days or 0) < user.args.after then return nil end
      return "New " .. (user.features.favourites[1] or "places") .. " near you"

exports:
  lake: {folder: lake, every: 5s}
