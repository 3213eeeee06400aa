#include "actors/pool/kind.hpp"

#include "actors/pool/pool.hpp"
#include "actors/terminal/kind.hpp"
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
  std::int64_t commands;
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
  std::string message = pack_list(pool_verb::find, caller->came.wall, std::max(left, 0ms), caller->commands);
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

bool could_run(const terminal_definition& terminal, std::size_t commands) {
  return std::all_of(terminal.limits.begin(), terminal.limits.end(), [&](const quota_limit& limit) {
    return std::cmp_greater_equal(limit.commands, commands) ||
           (limit.per == quota_limit::period::sliding && limit.window <= longest_quota_wait);
  });
}

command_handler borrow(terminal_verb verb) {
  return [verb](front& node, const field& request, reply& done) {
    const std::string agent_id = request["agent_id"].id();
    const auto defs = node.defs();
    const std::set<std::string>& owned = named_in(defs->terminals_by_agent, "agent", agent_id);
    std::size_t commands = 1;
    if (verb == terminal_verb::run) {
      commands = request["commands"].list(limits::commands_per_run).size();
      if (commands == 0)
        request["commands"].fail("is empty");
      check_commands(request, request["commands"].items());
      if (std::none_of(owned.begin(), owned.end(),
                       [&](const auto& name) { return could_run(*defs->terminals.at(name), commands); }))
        request["commands"].fail("are more than the whole quota of any terminal of this agent");
    } else if (request["hold"]) {
      request["hold"].length(1ms, 24h);
    }
    const duration wait = request["wait"] ? request["wait"].length(0ms, 24h) : 5s;
    ask_pool(
        std::make_unique<borrower>(borrower{node, agent_id, pack_list(verb, request.content()),
                                            static_cast<std::int64_t>(commands), node.now(), wait, std::move(done)}));
  };
}

std::vector<std::string> affected(const definitions& before, const definitions& after) {
  std::vector<std::string> agents;
  for (const auto& [one, other] : {std::pair{&before, &after}, {&after, &before}})
    for (const auto& [agent_id, terminals] : one->terminals_by_agent)
      if (const auto found = other->terminals_by_agent.find(agent_id);
          found == other->terminals_by_agent.end() || (one == &after && found->second != terminals))
        agents.push_back(agent_id);
  return agents;
}

} // namespace

kind pool_kind() {
  return {
      .id = pool_kind_id,
      .name = "pool",
      .make = [] { return std::unique_ptr<entity>{std::make_unique<pool>()}; },
      .commands = {{"terminal.acquire", borrow(terminal_verb::acquire)}, {"terminal.run", borrow(terminal_verb::run)}},
      .affected = affected};
}

} // namespace troupe
