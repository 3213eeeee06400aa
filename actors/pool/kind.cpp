#include "actors/pool/kind.hpp"

#include "actors/pool/pool.hpp"
#include "actors/pool/receipt.hpp"
#include "actors/terminal/order.hpp"
#include "actors/terminal/quota.hpp"
#include "schemas/limits.hpp"

namespace troupe {
namespace {

/// Asks the pool for a terminal and then claims it, until a claim is granted or the wait is over.
/// The pool is not on the path of the conversation, so losing it loses nothing.
struct borrower {
  front& node;
  std::string agent_id;
  std::string claim;
  std::string wanted; ///< A packed `wish`.
  clocks came;
  duration wait;
  reply done;
};

void ask_pool(std::unique_ptr<borrower> caller);

bool is_late(const borrower& caller) { return caller.node.now().steady >= caller.came.steady + caller.wait; }

/// A refusal that comes at once would come again at once.
bool has_been_held(const borrower& caller, instant asked) {
  return caller.node.now().steady > asked + 100ms && !caller.done.abandoned();
}

void claim(std::unique_ptr<borrower> caller, std::string terminal_no) {
  front& node = caller->node;
  const departure gone = caller->done.caller();
  std::string message = caller->claim;
  const auto on_answer = [](std::unique_ptr<borrower> waiting, answer outcome) {
    // Nil means that the terminal was taken, or lost its link, after it was offered.
    const bool missed = outcome ? value{*outcome}.is_nil() : outcome.error().code == error_code::unavailable;
    if (missed && !waiting->done.abandoned() && (outcome || !is_late(*waiting)))
      return ask_pool(std::move(waiting));
    waiting->done(missed && outcome ? answer{error{error_code::busy, "the caller has gone"}} : std::move(outcome));
  };
  node.ask({terminal_kind_id, std::move(terminal_no)}, std::move(message),
           reply{[caller = std::move(caller), on_answer](answer outcome) mutable {
                   on_answer(std::move(caller), std::move(outcome));
                 },
                 gone});
}

void ask_pool(std::unique_ptr<borrower> caller) {
  front& node = caller->node;
  const departure gone = caller->done.caller();
  const duration left = std::chrono::ceil<duration>(caller->came.steady + caller->wait - node.now().steady);
  address to{pool_kind_id, caller->agent_id};
  std::string message = pack_list(pool_verb::find, caller->came.wall, std::max(left, 0ms), raw{caller->wanted});
  node.ask(std::move(to), std::move(message),
           reply{[caller = std::move(caller), asked = node.now().steady](answer offer) mutable {
                   if (offer)
                     claim(std::move(caller), std::string{value{*offer}.text()});
                   else if (offer.error().code == error_code::unavailable && !is_late(*caller) &&
                            has_been_held(*caller, asked))
                     ask_pool(std::move(caller));
                   else
                     caller->done(std::move(offer));
                 },
                 gone});
}

bool could_run(const terminal_definition& terminal, std::int64_t cost, std::int64_t reserved) {
  return std::all_of(terminal.limits.begin(), terminal.limits.end(), [&](const quota_limit& limit) {
    return unreserved(limit, reserved) >= cost ||
           (limit.per == quota_limit::period::sliding && limit.window <= longest_quota_wait);
  });
}

/// Visits the agent's terminals that would do, until `visit` returns true. Returns whether it did.
bool any_terminal(const definitions& defs, const agent_holdings& owned, const wish& wanted,
                  absl::FunctionRef<bool(const terminal_definition&)> visit) {
  const auto tries = [&](const std::string& name) {
    const terminal_definition& terminal = *defs.terminals.at(name);
    return wanted.takes(terminal) && visit(terminal);
  };
  return wanted.terminal_no.empty() ? std::any_of(owned.terminals.begin(), owned.terminals.end(), tries)
                                    : owned.terminals.contains(wanted.terminal_no) && tries(wanted.terminal_no);
}

/// The run must suit each host that it could go to. Returns the most that it could cost.
std::int64_t check_run(front& node, const definitions& defs, const std::string& agent_id, const wish& wanted,
                       const order& asked, const service_definition& caller) {
  const agent_holdings& owned = defs.agents.at(agent_id);
  std::int64_t cost = 0;
  for (const auto& each : owned.hosts) {
    if (owned.hosts.size() > 1 && !any_terminal(defs, owned, wanted, [&](const terminal_definition& terminal) {
          return terminal.host == each.first;
        }))
      continue;
    const host_definition& host = *defs.hosts.at(each.first);
    check_order(node, asked, host, caller, agent_id, wanted.terminal_no);
    cost = std::max(cost, asked.most_cost(host));
  }
  return cost;
}

std::uint64_t content_of(const std::string& agent_id, const wish& wanted, const order& asked) {
  std::uint64_t hash = hash_of(pack(agent_id, wanted.terminal_no, wanted.tags));
  for (const order::step& each : asked.steps)
    hash = hash_of(each.command, hash);
  return hash;
}

/// Checks the request against the definitions, and gives the way to carry it out. Throws a refusal.
starter prepare(front& node, const command_request& request, wish wanted, const std::optional<order>& asked,
                duration wait) {
  const std::string agent_id = request["agent_id"].id();
  const auto defs = node.defs();
  const agent_holdings& owned = named_in(defs->agents, "agent", agent_id);
  if (wanted.level > request.from.top_priority)
    refuse(error_code::denied, "priority: is above that of service {}", in_quotes(request.from.name));
  if (!any_terminal(*defs, owned, wanted, [](const terminal_definition&) { return true; }))
    refuse(error_code::not_found, "agent {} has no terminal with that number and those tags", in_quotes(agent_id));
  if (asked)
    wanted.cost = check_run(node, *defs, agent_id, wanted, *asked, request.from);
  const bool is_high = wanted.level == priority::high;
  const std::int64_t reserved = is_high ? 0 : defs->pool_of(agent_id).reserved_quota;
  if (!any_terminal(*defs, owned, wanted,
                    [&](const auto& terminal) { return could_run(terminal, wanted.cost, reserved); }))
    request[asked ? "commands" : "needs"].fail("would take more than the whole quota of any terminal that would do");

  std::string claim = pack_list(asked ? terminal_verb::run : terminal_verb::acquire, request.content(),
                                request.from.name, is_high, wanted.cost);
  starter start = [caller = std::make_unique<borrower>(borrower{
                       node, agent_id, std::move(claim), wanted.packed(), node.now(), wait, {}})](reply then) mutable {
    caller->done = std::move(then);
    ask_pool(std::move(caller));
  };
  if (!asked || request.from.limits.empty())
    return start;
  return [&node, service = request.from.shared_from_this(), commands = asked->most_commands(), wait,
          inner = std::move(start)](reply then) mutable {
    within_allowance(node, *service, commands, wait, std::move(inner), std::move(then));
  };
}

void borrow(front& node, const command_request& request, reply& done) {
  const wish wanted{request["priority"] ? read_priority(request["priority"]) : request.from.usual_priority,
                    request["needs"] ? request["needs"].whole(1, unlimited) : 1,
                    request["terminal_no"] ? request["terminal_no"].id() : "", request["tags"].ids()};
  const std::optional<order> asked = request["commands"] ? std::optional{order::read(request)} : std::nullopt;
  const duration wait = request["wait"] ? request["wait"].length(0ms, 24h) : 5s;
  if (request["hold"])
    request["hold"].length(1ms, 24h);
  const field key = request["idempotency_key"];
  if (!key)
    return prepare(node, request, wanted, asked, wait)(std::move(done));
  // A repeat must get the first outcome, even if the definitions would refuse it by now.
  starter start;
  try {
    start = prepare(node, request, wanted, asked, wait);
  } catch (const refusal& problem) {
    start = [reason = problem.reason()](reply then) { then(reason); };
  }
  run_once(node, {request.from.name, key.id(), content_of(request["agent_id"].id(), wanted, *asked), wait},
           std::move(start), std::move(done));
}

std::vector<std::string> affected(const definitions& before, const definitions& after) {
  std::vector<std::string> agents;
  for (const auto& [one, other] : {std::pair{&before, &after}, {&after, &before}})
    for (const auto& [agent_id, owned] : one->agents)
      if (const auto found = other->agents.find(agent_id);
          found == other->agents.end() || (one == &after && (found->second.terminals != owned.terminals ||
                                                             before.pool_of(agent_id) != after.pool_of(agent_id))))
        agents.push_back(agent_id);
  return agents;
}

} // namespace

kind pool_kind() {
  return {.id = pool_kind_id,
          .name = "pool",
          .make = [] { return std::unique_ptr<entity>{std::make_unique<pool>()}; },
          .commands = {{"terminal.acquire", borrow}, {"terminal.run", borrow}},
          .affected = affected};
}

} // namespace troupe
