#include "schemas/commands.hpp"

namespace troupe {
namespace {

constexpr field_spec needs(std::string_view name, field_type type, std::string_view help) {
  return {name, type, true, help};
}
constexpr field_spec takes(std::string_view name, field_type type, std::string_view help) {
  return {name, type, false, help};
}

constexpr field_spec user = needs("user", field_type::id, "Whose profile.");
constexpr field_spec at = takes("at", field_type::time, "The moment to answer for. Default: now.");
constexpr field_spec action = takes("action", field_type::ids, "Only events with this action, or one of these.");
constexpr field_spec where = takes("where", field_type::map, "Only events whose fields pass these tests.");
constexpr field_spec kind =
    needs("kind", field_type::id, "Such as `profile`, `terminal`, `pool`, `stream` or `table`.");
constexpr field_spec key = needs("key", field_type::id, "Such as the user, `terminal_no` or `agent_id`.");
constexpr field_spec terminal_no = needs("terminal_no", field_type::id, "Which terminal.");
constexpr field_spec agent_id = needs("agent_id", field_type::id, "Whose terminals to borrow from.");
constexpr field_spec password = takes("password", field_type::id, "What the host's login sends for `{password}`.");
constexpr field_spec quota = takes("limits", field_type::any, "Its quotas: a list of `{commands, per, used?}`.");
constexpr field_spec account = takes("account", field_type::id, "The name to log in with. Default: `terminal_no`.");
constexpr field_spec sign_in = takes("sign_in", field_type::id, "The operator's `NUMBER/PASSWORD`, or `none`.");
constexpr field_spec tags = takes("tags", field_type::ids, "What callers may ask for it by.");
constexpr field_spec nodes = takes("nodes", field_type::ids, "The nodes that its link may leave from. Default: any.");
constexpr field_spec source = takes("source", field_type::any, "The IP address to connect from, or one for each node.");
constexpr field_spec wanted_tags = takes("tags", field_type::ids, "Only a terminal with all of these.");
constexpr field_spec wanted_terminal = takes("terminal_no", field_type::id, "Only this terminal.");
constexpr field_spec wanted_priority =
    takes("priority", field_type::id, "`low`, `normal` or `high`, up to the service's own, which is the default.");
constexpr field_spec pages =
    takes("pages", field_type::count, "Follow a continued screen for up to this many pages, at most 100. Default: 1.");
constexpr field_spec lease = needs("lease", field_type::text, "From `terminal.acquire`.");
constexpr field_spec wait = takes("wait", field_type::duration, "How long to wait for a free terminal. Default: 5s.");
constexpr field_spec timeout =
    takes("timeout", field_type::duration, "How long to wait for each reply. Default: the host's.");

constexpr field_spec history =
    takes("history", field_type::boolean, "These are past events, which no rule is tested on.");
constexpr field_spec pipeline = needs("pipeline", field_type::id, "Its name.");
constexpr field_spec table_name = needs("table", field_type::id, "Its name.");
constexpr field_spec stream = needs("stream", field_type::id, "Its name.");
constexpr field_spec group = needs("group", field_type::id, "Readers with the same group share the items.");
constexpr field_spec item_limit =
    takes("limit", field_type::count, "At most this many at once, up to 10,000. Default: 100.");
constexpr field_spec start = takes("from", field_type::time, "Where a new group starts: `beginning`, `end` or a time.");
constexpr field_spec ack_within =
    takes("ack_within", field_type::duration, "Items come again after this. Default: 30s.");
constexpr field_spec from = takes("from", field_type::time, "Only events at or after this.");
constexpr field_spec to =
    takes("to", field_type::time, "Only events at or before this. A date alone is the start of its day.");
constexpr field_spec window = takes("window", field_type::duration, "A sliding span.");
constexpr field_spec days = takes("days", field_type::count, "A span of calendar days.");
constexpr field_spec cursor = takes("cursor", field_type::text, "From the page before. The last page gives nil.");
constexpr field_spec sample =
    takes("sample", field_type::any, "Only this share of the users, such as 0.1. Counts are not scaled up.");
constexpr field_spec deadline =
    takes("timeout", field_type::duration, "Give up after this long, at most 1h. Default: 30s.");
constexpr bool bulky = true;

} // namespace

const std::vector<command_spec>& all_commands() {
  static const std::vector<command_spec> table{
      {"ping", permission::open, "Checks that the node answers.", {}, R"("pong")"},
      {"help",
       permission::open,
       "Lists the commands and their fields.",
       {takes("command", field_type::id, "Only this one.")},
       "{commands: [{name, permission, help, fields, result}]}",
       bulky},
      {"auth",
       permission::open,
       "Names the service that calls on this connection. While none is defined, every caller is `anonymous`.",
       {needs("token", field_type::text, "The service's token.")},
       "{service}"},

      {"cluster.status",
       permission::read,
       "Shows the nodes, their storage and memory, and what has been amiss in events since the node started.",
       {},
       "{name, ready, moves, moving, leader, trouble, timezone, nodes: [{name, state, shards, ...}], warnings: "
       "[{message, count}], views: [{feature, latest_day, days_behind, loaded_at}], exports: [{export, folder, "
       "complete_at}]}"},
      {"cluster.locate",
       permission::read,
       "Says where a key lives. Give exactly one field.",
       {takes("user", field_type::id, "A profile's key."), takes("terminal_no", field_type::id, "A terminal's key."),
        takes("agent_id", field_type::id, "A pool's key."),
        takes("key", field_type::id, "Any actor's key, such as a stream's name.")},
       "{shard, epoch, owner, copies}"},
      {"cluster.shards",
       permission::read,
       "Lists the shards: where each is, and where the ring wants it.",
       {takes("moving", field_type::boolean, "Only those that are not where they should be, or lack copies.")},
       "{shards: [{shard, epoch, owner, copies, due}]}",
       bulky},
      {"cluster.drain",
       permission::admin,
       "Moves every shard off a node, which stays a member. It is done when the status is `ready`.",
       {needs("node", field_type::id, "Its name."), takes("undo", field_type::boolean, "Give it shards again.")},
       "nil"},
      {"cluster.remove",
       permission::deletes,
       "Takes a node that is drained, or down, out of the cluster for good.",
       {needs("node", field_type::id, "Its name."),
        takes("accept_loss", field_type::boolean,
              "Even if it is down and alone has some shards, which then start again empty.")},
       "nil"},
      {"cluster.apply",
       permission::deletes,
       "Makes the definitions those of a cluster file. `troupe apply` is the way to call it.",
       {needs("entries", field_type::list, "The file's definitions, each as `[section, name, content]`."),
        takes("dry_run", field_type::boolean, "Only list the changes."),
        takes("delete", field_type::boolean, "Allow changes that delete data.")},
       "{changes: [{entry, change, deletes_data}]}"},

      {"actor.list",
       permission::admin,
       "Lists actors by kind and key, or the busiest first.",
       {takes("kind", field_type::id, "Only this kind, such as `profile` or `terminal`."),
        takes("match", field_type::id, "Only keys that fit this pattern, with `*` and `?` as in a shell."),
        takes("asleep", field_type::boolean, "Also those that sleep, which stay asleep. This reads every snapshot."),
        takes("busiest", field_type::boolean, "Order by messages a second, over the last 10 to 20 seconds."),
        takes("limit", field_type::count, "At most this many, up to 10,000. Default: 100.")},
       "{total, actors: [{kind, key, node, shard, status, rate, memory, restarts}]}",
       bulky},
      {"actor.inspect",
       permission::admin,
       "Shows one actor and its state, but never a password.",
       {kind, key},
       "{kind, key, node, shard, status, actor_id, mailbox, restarts, memory, position, unsaved, last_snapshot, "
       "state}"},
      {"actor.kill",
       permission::admin,
       "Ends an actor as a fault would. Its supervisor restarts it from storage. A terminal loses its link and its "
       "lease.",
       {kind, key},
       "{killed: actor_id, restarted: actor_id}"},

      {"event.put",
       permission::write,
       "Stores events, and answers once they are synced to disk. A bad event is rejected, and the rest are accepted.",
       {needs("events", field_type::list, "Each is `{id?, user, action, target?, time?, attrs?}`."),
        takes("pipeline", field_type::id, "The pipeline whose transforms and senders apply."), history},
       "{accepted, duplicates, rejected: [{index, message}], filtered?, warnings?: [{message, count}]}"},
      {"pipeline.put",
       permission::write,
       "Parses records and stores their events. What fails goes to the pipeline's dead letters.",
       {needs("records", field_type::list,
              "Each is `{data, key?, source?}`: text in the pipeline's format, what makes its ids the same when it is "
              "sent again, and where it is from."),
        takes("pipeline", field_type::id, "Without one, records are events in JSON."), history},
       "{accepted, duplicates, rejected: [{index, message}], filtered?, warnings?}"},
      {"pipeline.test",
       permission::admin,
       "Shows what each stage of a pipeline makes of some events, and stores nothing. `troupe pipeline test` calls it.",
       {pipeline, needs("events", field_type::list, "Up to 1,000.")},
       "{events: [{stages: [{step, event}], to: [name], outcome}]}",
       bulky},
      {"pipeline.reject",
       permission::write,
       "Adds records that a reader could not use to the pipeline's dead letters.",
       {pipeline,
        needs("letters", field_type::list,
              "Each is `{data, reason, source?}`, with the `occurrence` of a row or the `key` of a message."),
        history},
       "nil"},
      {"pipeline.replay",
       permission::admin,
       "Sends a pipeline's dead letters through it again. Those that still fail become new dead letters.",
       {takes("pipeline", field_type::id, "Without one, those of `event.put` with none.")},
       "{replayed, accepted, duplicates, filtered, rejected}"},
      {"pipeline.backfill",
       permission::admin,
       "Takes the next step of running stored events through a pipeline's transforms, to give them attrs. `troupe "
       "backfill` calls it until it is done.",
       {pipeline, needs("attrs", field_type::ids, "The attrs to set. Nothing else of an event changes."), action, where,
        from, to,
        takes("restart", field_type::boolean, "Start from the beginning, though an earlier run did not finish.")},
       "{done, progress, scanned, changed, failed, first_failure, warnings}",
       bulky},
      {"table.put",
       permission::write,
       "Adds or replaces rows of a table. Every later lookup sees them.",
       {table_name, takes("rows", field_type::list, "Each is a map with the table's key column."),
        takes("remove", field_type::ids, "The keys of rows to take out.")},
       "nil"},
      {"table.get",
       permission::read,
       "Gives rows of a table.",
       {table_name, needs("keys", field_type::ids, "Up to 100,000.")},
       "{rows: {key: row or nil}}",
       bulky},
      {"table.load",
       permission::admin,
       "Stores a part of a table's file. `troupe apply` is the way to call it.",
       {table_name, needs("digest", field_type::any, "Names the file's content."),
        takes("part", field_type::list, "`[index, count, columns, rows]`. Without it, this only asks.")},
       "{complete} when asked, and else nil"},
      {"stream.read",
       permission::read,
       "Gives a group its next items. They come again unless they are acknowledged.",
       {stream, group, takes("wait", field_type::duration, "How long to wait for an item. Default: 0."), item_limit,
        start, ack_within},
       "{items, receipt}",
       bulky},
      {"stream.ack",
       permission::read,
       "Says that a group is done with some items.",
       {needs("receipt", field_type::text, "From the read that gave them."),
        takes("retry", field_type::boolean, "Have them come again now instead.")},
       "nil"},
      {"stream.subscribe",
       permission::read,
       "Has a group's items pushed to this connection, as notifications `stream.items` of `{stream, group, items, "
       "receipt}`.",
       {stream, group, item_limit, start, ack_within,
        takes("ahead", field_type::count, "How many of the group's receipts may be open at once. Default: 4.")},
       "nil"},
      {"stream.seek",
       permission::admin,
       "Moves a group, so that it reads again or skips. Its open receipts become void.",
       {stream, group, needs("from", field_type::time, "`beginning`, `end` or a time.")},
       "nil"},
      {"stream.forget",
       permission::deletes,
       "Removes a group, so that it no longer keeps items from expiring.",
       {stream, group},
       "nil"},
      {"stream.tail",
       permission::read,
       "Gives items with no group, and changes nothing.",
       {stream, takes("after", field_type::count, "The `next` of the last call. Default: the last few items."),
        takes("wait", field_type::duration, "How long to wait for an item. Default: 0."), item_limit},
       "{items, next}",
       bulky},
      {"stream.list",
       permission::read,
       "Lists the streams, and how far each group lags.",
       {takes("stream", field_type::id, "Only this one.")},
       "{streams: [{stream, items, oldest, groups: [{group, lag, oldest, open, dropped}]}]}",
       bulky},
      {"pipeline.get",
       permission::read,
       "Gives what an importer needs to read files for a pipeline.",
       {needs("name", field_type::id, "Which pipeline.")},
       "{parse, timezone, attrs: {name: any, number or list}}"},
      {"profile.get",
       permission::read,
       "Gives a user's features.",
       {user, at, takes("features", field_type::ids, "Only these. Default: all.")},
       "{known, features: {name: value}, partial?: [name]}"},
      {"profile.query",
       permission::read,
       "Works out one thing for many users: a feature given by `fn`, a declared `feature`, or a hosted `query`.",
       {needs("users", field_type::list, "Up to 100,000."),
        {"fn", field_type::id, false, "Such as `count`, `sum`, `distinct` or `top`.", true},
        takes("of", field_type::id, "`target`, `time`, `action` or an attr."),
        action,
        where,
        window,
        days,
        takes("ago", field_type::duration, "The span ends this long before `at`."),
        takes("by", field_type::id, "Give a value for each value of this field."),
        takes("half_life", field_type::duration, "An event's weight halves with each of these."),
        takes("limit", field_type::count, "For `top` and `recent`. Default: 10."),
        takes("q", field_type::any, "For `quantile`, from 0 to 1. Default: 0.5."),
        takes("feature", field_type::id, "A declared feature, with its batch rows. It may be given other `days`."),
        takes("query", field_type::id, "One of the cluster's `queries`."),
        takes("args", field_type::map, "For that query."),
        takes("version", field_type::id, "Fail unless that query is at this version."),
        at,
        deadline},
       "{values: {user: value}, partial?: [user], version?}",
       bulky},
      {"profile.events",
       permission::read,
       "Lists a user's events, newest first.",
       {user, action, where, from, to,
        takes("limit", field_type::count, "At most this many, up to 10,000. Default: 100. A page also ends at 4 MiB."),
        cursor},
       "{events, cursor}",
       bulky},
      {"profile.intent",
       permission::read,
       "Guesses what a user wants now, from their recent events and their habits.",
       {user, needs("of", field_type::id, "What to guess: `target`, `action` or an attr."), action, where,
        takes("weights", field_type::map, "How much each action counts. Default: 1."),
        takes("half_life", field_type::duration, "Of an event's recent weight. Default: 10m."),
        takes("prior", field_type::any, "How many fresh events the habits are worth. Default: 3."), window, days,
        takes("limit", field_type::count, "At most this many guesses, up to 100. Default: 3."), at},
       "{guesses: [{value, score, recent, long_term, events, evidence: [{id, action, target, time}]}], recent, "
       "events}"},
      {"profile.segment",
       permission::read,
       "Counts and lists the users whose declared features meet a condition.",
       {takes("when", field_type::map, "Tests by feature, as in a rule. Default: every user."),
        takes("features", field_type::ids, "Give these for each user, or all for `*`."),
        takes("changed_since", field_type::time,
              "Only users who have gained or changed an event or a batch row since then."),
        sample, takes("count", field_type::boolean, "Look at every user, and count. Default: only for the first page."),
        takes("limit", field_type::count,
              "List at most this many, up to 100,000. Default: 100. A page also ends at 4 MiB."),
        cursor, at, deadline},
       "{count?, users or profiles: [{user, features, partial?}], cursor, at, partial?, sample?}",
       bulky},
      {"profile.delete",
       permission::deletes,
       "Erases users from every copy and stream. Events from before it are not taken again.",
       {needs("user", field_type::ids, "One, or up to 10,000.")},
       "{deleted, unknown, time}"},
      {"event.search",
       permission::read,
       "Counts the events of all users that match, and lists the newest or groups them.",
       {action, takes("target", field_type::ids, "Only events with this target, or one of these. It is indexed."),
        where, from, to,
        takes("by", field_type::ids, "Group by up to 4 of `action`, `target`, `user`, `day`, `hour` and attrs."),
        takes("limit", field_type::count, "At most this many: up to 10,000 events, or 100,000 groups. Default: 100."),
        cursor, sample, deadline},
       "{count, users, events, cursor} or {count, users, groups: [{..., count, users}], group_count}, with partial?, "
       "kept_from?, sample?",
       bulky},
      {"event.funnel",
       permission::read,
       "Counts the users who take each of some steps in order.",
       {needs("steps", field_type::list, "Up to 16, each an action, a list of them, or `{action, where}`."),
        takes("within", field_type::duration, "From the first step to the last. Default: any time."),
        takes("same", field_type::ids, "Fields that all the steps must have in common, such as `target`."), from, to,
        sample, deadline},
       "{steps: [{step, action, users, of_first, of_previous}], partial?, kept_from?, sample?}",
       bulky},
      {"event.paths",
       permission::read,
       "Counts what users do next, after each event that matches.",
       {action, where, takes("length", field_type::count, "Follow up to this many events, at most 16. Default: 3."),
        takes("gap", field_type::duration, "A longer pause ends a path. Default: 30m."),
        takes("of", field_type::id, "What names a step. Default: `action`."), from, to,
        takes("limit", field_type::count, "At most this many paths, the most common first. Default: 20."), sample,
        deadline},
       "{count, users, paths: [{path, count, users}], path_count, partial?, kept_from?, sample?}",
       bulky},
      {"batch.put",
       permission::write,
       "Replaces users' figures for some days with those of a warehouse. It is safe to send again.",
       {needs("feature", field_type::id, "A declared count, sum or distinct count with `days`."),
        needs("rows", field_type::list, "Up to 100,000, each `{user, day, value}`, or `{user, day, remove: true}`."),
        takes("skip_bad", field_type::boolean, "List bad rows and take the rest, instead of refusing all."),
        takes("history", field_type::boolean, "Test no rule on these rows.")},
       "{accepted, erased, rejected: [{index, message}]}"},

      {"terminal.add",
       permission::admin,
       "Adds a terminal, which logs in. Cluster files leave it alone.",
       {terminal_no, needs("agent_id", field_type::id, "Its owner."),
        needs("host", field_type::id, "One of the cluster's hosts."), account, password, sign_in, quota, tags, nodes,
        source},
       "nil"},
      {"terminal.update",
       permission::admin,
       "Changes the fields given, and ends `login_failed`. New credentials, or another host or route, mean a new "
       "login, once any holder "
       "is done.",
       {terminal_no, takes("agent_id", field_type::id, "Its owner."),
        takes("host", field_type::id, "One of the cluster's hosts."), account, password, sign_in, quota, tags, nodes,
        source},
       "nil"},
      {"terminal.remove",
       permission::deletes,
       "Removes a terminal. It logs out once any holder is done, and its spent quota is remembered.",
       {terminal_no},
       "nil"},
      {"terminal.login",
       permission::admin,
       "Has a terminal log in now, after `terminal.logout` or a failure. It does not wait for the host.",
       {terminal_no},
       "nil"},
      {"terminal.logout",
       permission::admin,
       "Has a terminal log out once any holder is done, and stay out, across restarts too.",
       {terminal_no},
       "nil"},
      {"terminal.list",
       permission::read,
       "Lists terminals with their state and quota.",
       {takes("agent_id", field_type::id, "Only this agent's.")},
       "{terminals: [{terminal_no, agent_id, host, node, state, reason, since, held, holder, tags, limits: [{commands, "
       "per, "
       "left}]}]}",
       bulky},
      {"terminal.usage",
       permission::read,
       "Reports host traffic, and forecasts when the month's quota runs out.",
       {takes("by", field_type::id, "`terminal`, which is the default, `agent`, `service` or `day`."),
        takes("agent_id", field_type::id, "Only this agent's terminals."),
        takes("service", field_type::id, "Only this service's commands."),
        takes("from", field_type::time, "The first day. Default: the first of this month."),
        takes("to", field_type::time, "The last day. Default: today."),
        takes("format", field_type::id, "`csv` gives the rows as text.")},
       "{from, to, rows: [{..., commands, cost, errors, unknown, denied, latency, month_left, runs_out}]} or {csv}",
       bulky},
      {"terminal.follow",
       permission::admin,
       "Gives a terminal's traffic since the last call. It is recorded for 10 s after each call.",
       {terminal_no, takes("after", field_type::count, "The `next` of the last call.")},
       "{traffic: [{time, service, command, reply}], missed, next}",
       bulky},
      {"terminal.acquire",
       permission::write,
       "Borrows the logged-in terminal with most headroom, on a clean work area.",
       {agent_id, wanted_tags, wanted_terminal, wanted_priority, wait,
        takes("hold", field_type::duration, "The lease ends after this long idle. Default: 30s."),
        takes("needs", field_type::count, "Only a terminal with this much long-period quota left. Default: 1.")},
       "{lease, terminal_no, ends_at}"},
      {"terminal.send",
       permission::write,
       "Sends one command under a lease, waiting for a sliding quota if need be.",
       {lease, needs("command", field_type::text, "One line for the host."), timeout, pages},
       "{reply, more?, sent?}"},
      {"terminal.renew", permission::write, "Starts a lease's `hold` again.", {lease}, "nil"},
      {"terminal.release",
       permission::write,
       "Gives a terminal back. Whatever was not committed is ignored.",
       {lease},
       "nil"},
      {"terminal.run",
       permission::write,
       "Acquires a terminal, sends each command, and releases it.",
       {agent_id, needs("commands", field_type::list, "From 1 to 1,000, each a line or `{send, expect?, pages?}`."),
        wanted_tags, wanted_terminal, wanted_priority, wait, timeout, pages,
        takes("stop_on_error", field_type::boolean,
              "Stop at a reply that is one of the host's `errors`. Default: true."),
        takes("idempotency_key", field_type::id, "A run that repeats it within 7 days gets the first one's result.")},
       "{terminal_no, replies, more?, sent?, repeated?}"},
  };
  return table;
}

} // namespace troupe
