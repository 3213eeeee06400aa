#include "runtime/cluster/node.hpp"

#include "runtime/cluster/actor_commands.hpp"
#include "runtime/cluster/backup_commands.hpp"
#include "runtime/cluster/cluster_commands.hpp"
#include "runtime/cluster/help.hpp"
#include "runtime/net/random.hpp"
#include "runtime/net/waiting.hpp"
#include "runtime/rpc/user_token.hpp"
#include "runtime/shard/surveys.hpp"
#include "schemas/operations.hpp"

namespace troupe {
namespace {

/// For each stage of a stop: open requests, terminals logging out, and the last snapshots.
constexpr duration stop_patience = 3s;

} // namespace

node::node(cluster_file settings, node_settings self, std::vector<kind> kinds, options given)
    : settings_{std::move(settings)}, self_{std::move(self)}, kinds_{std::move(kinds)},

      server_{[this](auto&&... arguments) { dispatch(arguments...); },
              [this](std::function<void()> work) { network_.run_aside(std::move(work)); }, stats_},
      network_{std::max(std::thread::hardware_concurrency() / 4, 1U)},
      member_{settings_,
              self_,
              kinds_,
              network_,
              problems_,
              {std::move(given.recovers),
               [this](std::string_view question, reply done) { answer_call(question, std::move(done)); },
               std::move(given.on_end)}} {
  gather_handlers();
  try {
    client_address_ = network_.listen(
        self_.client, [this] { return make_connection(stranger()); }, self_.tls);
    member_.start();
  } catch (const refusal&) {
    network_.stop();
    throw;
  }
  network_.every(timing::tick, [this] { tick(); });
  // A node on its own has nobody to wait for, and is ready by the time that it says that it listens.
  wait_while(stop_patience,
             [&] { return settings_.nodes.size() == 1 && member_.view()->state->members.size() < 2 && !is_joined_; });
}

node::~node() {
  is_handing_over_ = true;
  member_.hand_over();
  stopping_ = true;
  wait_while(stop_patience, [&] { return server_.open_requests() > 0; });
  pulse(true);
  wait_while(1s, [&] { return !member_.pieces().is_empty(); });
  member_.shards().wind_down(stop_patience);
  wait_while(1s, [&] { return !member_.pieces().is_empty(); });
  member_.shards().save_all(stop_patience);
  calls_.stop();
  member_.stop();
  network_.stop();
}

void node::gather_handlers() {
  const auto at_once = [](auto work) {
    return [work](front&, const field& request, reply& done) { done(work(request)); };
  };
  command_handlers all{{"ping", at_once([](const field&) { return pack("pong"); })},
                       {"help", at_once(describe_commands)},
                       {"auth", nullptr},
                       {"token.issue", issue_user_token},
                       {"cluster.metrics",
                        [this](front&, const command_request& request, reply& done) {
                          request.from.check_has_no_scope("cluster.metrics");
                          report_metrics(std::move(done));
                        }},
                       {"cluster.map", [this](front&, const field& request, reply& done) {
                          map_.ask(*member_.view()->state, request, now().steady, done);
                        }}};
  all.merge(cluster_commands(member_, settings_, self_, problems_));
  all["cluster.status"] = [this, own = all.at("cluster.status")](front& self, const command_request& request,
                                                                 reply& done) {
    reply then{[this, whole = std::move(done)](answer status) mutable {
      // In a failover an actor might be slow to answer, just when the status is most wanted.
      if (!status || !value{*status}["ready"].boolean())
        return whole(std::move(status));
      extend_status(std::move(*status), 0, std::move(whole));
    }};
    own(self, request, then);
  };
  all.merge(actor_commands(member_));
  all.merge(backup_commands(member_));
  for (const kind& each : kinds_) {
    all.insert(each.commands.begin(), each.commands.end());
    for (const own_command& own : each.own_commands)
      all.emplace(own.description.name, own.carry_out);
  }
  for (const command_spec& command : all_commands())
    handlers_.push_back(all.at(command.name));
  local_handlers_ = local_actor_commands(member_.shards());
  local_handlers_[router::survey_question] = [this](front&, const field& asked, reply& done) {
    run_survey(member_.shards(), asked.content(), std::move(done));
  };
  local_handlers_.merge(local_backup_commands(member_));
  local_handlers_[figures_question] = [this](front&, const field&, reply& done) { report_figures(std::move(done)); };
}

void node::tick() {
  member_.tick();
  release_early_commands();
  const instant time = read_steady_clock();
  stats_.tick(time);
  map_.tick(*member_.view()->state, stopping_ ? never : time);
  pulse(false);
}

void node::pulse(bool is_last) {
  const std::lock_guard lock{pulse_mutex_};
  for (const kind& each : kinds_)
    if (each.pulse)
      each.pulse(*this, is_last);
}

std::uint64_t node::random() { return secure_random(); }

std::string node::owner_of(std::string_view key) const {
  const auto known = member_.view();
  return known->state->name_of((*known->state)[shard_of(key)].owner());
}

void node::ask(address to, std::string message, reply done) {
  const auto is_once_only = member_.shards().around().kind_of(to.kind).is_once_only;
  const bool is_repeatable = is_once_only == nullptr || !is_once_only(value{message});
  member_.requests().ask(std::move(to), std::move(message), is_repeatable, std::move(done));
}

void node::edit(const entry_name& name, editor change, const service_definition& by, reply done) {
  const auto plan = [name, change = std::move(change), who = by.name, when = now().wall](const cluster_view& current) {
    const catalog::changes planned = current.definitions.edit(name, change);
    current.definitions.check(planned);
    return operations::define(*current.state, current.definitions.with_history(planned, who, when));
  };
  change_and_answer(member_, plan, std::move(done));
}

void node::answer_call(std::string_view question, reply done) {
  const auto handler = local_handlers_.find(value{question}.item(0).text());
  try {
    if (handler != local_handlers_.end())
      handler->second(*this, {field{value{question}.item(1)}, *service_definition::anonymous()}, done);
  } catch (const refusal& problem) {
    done(problem.reason());
  }
}

void node::extend_status(std::string status, std::size_t first, reply done) {
  if (first == kinds_.size())
    return done(std::move(status));
  if (kinds_[first].status == nullptr)
    return extend_status(std::move(status), first + 1, std::move(done));
  kinds_[first].status(
      *this, reply{[this, first, status = std::move(status), done = std::move(done)](const answer& more) mutable {
        collector both;
        for (const value source : {value{status}, more ? value{*more} : value{}})
          for (const auto [key, content] : source.members())
            both.add().put_all(key, content);
        extend_status(both.as_map(), first + 1, std::move(done));
      }});
}

} // namespace troupe
