#include "runtime/cluster/node.hpp"

#include "runtime/cluster/actor_commands.hpp"
#include "runtime/cluster/cluster_commands.hpp"
#include "runtime/cluster/help.hpp"
#include "runtime/net/random.hpp"
#include "runtime/net/waiting.hpp"
#include "runtime/shard/surveys.hpp"
#include "schemas/operations.hpp"
#include <sys/socket.h>

namespace troupe {
namespace {

/// For each stage of a stop: open requests, terminals logging out, and the last snapshots.
constexpr duration stop_patience = 3s;

/// While the node stops, a conversation or a read that has begun may still finish.
bool continues_work(const command_spec& command) {
  return command.name == "stream.ack" || std::any_of(command.fields.begin(), command.fields.end(),
                                                     [](const field_spec& each) { return each.name == "lease"; });
}

bool needs_cluster(const command_spec& command) {
  return command.needs != permission::open && command.name != "cluster.status";
}

void answer_refusal(reply& done, absl::FunctionRef<void()> work) {
  try {
    work();
  } catch (const refusal& problem) {
    done(problem.reason());
  }
}

} // namespace

node::node(cluster_file settings, node_settings self, std::vector<kind> kinds, options given)
    : settings_{std::move(settings)}, self_{std::move(self)}, kinds_{std::move(kinds)},

      server_{[this](auto&&... arguments) { dispatch(arguments...); },
              [this](std::function<void()> work) { network_.run_aside(std::move(work)); }},
      network_{std::max(std::thread::hardware_concurrency() / 4, 1U)},
      member_{settings_,
              self_,
              kinds_,
              network_,
              problems_,
              {std::move(given.recovers),
               [this](std::string_view question, reply done) { answer_call(question, std::move(done)); },
               std::move(given.on_end)}} {
  add_commands();
  try {
    client_address_ = network_.listen(self_.client, [this] { return server_.make_connection(); });
    member_.start();
  } catch (const refusal&) {
    network_.stop();
    throw;
  }
  network_.every(timing::tick, [this] {
    member_.tick();
    release_early_commands();
  });
  // A node on its own has nobody to wait for, and is ready by the time that it says that it listens.
  wait_while(stop_patience,
             [&] { return settings_.nodes.size() == 1 && member_.view()->state->members.size() < 2 && !is_joined_; });
}

node::~node() {
  member_.hand_over();
  stopping_ = true;
  wait_while(stop_patience, [&] { return server_.open_requests() > 0; });
  member_.shards().wind_down(stop_patience);
  wait_while(1s, [&] { return !member_.pieces().is_empty(); });
  member_.shards().save_all(stop_patience);
  calls_.stop();
  member_.stop();
  network_.stop();
}

void node::add_commands() {
  const auto at_once = [](auto work) {
    return [work](front&, const field& request, reply& done) { done(work(request)); };
  };
  command_handlers all{{"ping", at_once([](const field&) { return pack("pong"); })},
                       {"help", at_once(describe_commands)},
                       {"auth", nullptr}};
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
  for (const kind& each : kinds_)
    all.insert(each.commands.begin(), each.commands.end());
  for (const command_spec& command : all_commands())
    handlers_.push_back(all.at(command.name));
  local_handlers_ = local_actor_commands(member_.shards());
  local_handlers_[router::survey_question] = [this](front&, const field& asked, reply& done) {
    run_survey(member_.shards(), asked.content(), std::move(done));
  };
  local_handlers_[figures_question] = [this](front&, const field&, reply& done) { report_figures(std::move(done)); };
}

void node::dispatch(const command_spec& command, const field& request, credentials& caller,
                    const std::weak_ptr<listener>& connection, reply& done) {
  if (stopping_ && !continues_work(command))
    refuse(error_code::unavailable, "the node is stopping");
  if (command.name == "auth")
    return authenticate(request, caller, done);
  if (!is_joined_ && needs_cluster(command)) {
    const std::lock_guard lock{early_mutex_};
    early_.push_back({&command, std::string{request.content().packed()}, caller, connection, std::move(done),
                      now().steady + timing::hold});
    return;
  }
  carry_out(command, request, caller, connection, done);
}

std::shared_ptr<const definitions> node::services() const {
  if (is_joined_)
    return defs();
  // What it last knew of the cluster, or else its file.
  const auto state = member_.view()->state;
  auto found = std::make_shared<definitions>();
  found->version = ~state->index;
  for (const auto& [name, entry] : state->members.empty() && settings_.entries ? *settings_.entries : *state->catalog)
    if (name.part == section::timezone || name.part == section::services)
      found->define(name, field{value{*entry.packed}}, entry);
  return found;
}

void node::authenticate(const field& request, credentials& caller, reply& done) {
  const bool is_joined = is_joined_;
  try {
    done(pack_map("service", caller.present(request["token"].text(), *services()).name));
  } catch (const refusal&) {
    if (is_joined)
      throw;
    refuse(error_code::unavailable, "this node has not joined its cluster yet, and does not know that token");
  }
}

void node::carry_out(const command_spec& command, const field& request, credentials& caller,
                     const std::weak_ptr<listener>& connection, reply& done) {
  const service_definition& from = caller.authorize(command, *services());
  handlers_[static_cast<std::size_t>(&command - all_commands().data())](*this, {request, from, connection}, done);
}

rpc_client node::connect_locally(bool trusted) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    refuse(error_code::busy, "cannot open a connection: {}", system_problem());
  network_.adopt(descriptor{ends[0]}, server_.make_connection(credentials{trusted}));
  return rpc_client{blocking_socket{descriptor{ends[1]}, "this node"}};
}

std::uint64_t node::random() { return secure_random(); }

void node::release_early_commands() {
  const bool is_joined = member_.view()->is_joined;
  std::unique_lock lock{early_mutex_};
  const auto waiting = std::find_if(early_.begin(), early_.end(), [&](const early_command& each) {
    return !is_joined && each.deadline > now().steady;
  });
  std::vector<early_command> due{std::move_iterator{early_.begin()}, std::move_iterator{waiting}};
  early_.erase(early_.begin(), waiting);
  lock.unlock();
  is_joined_ = is_joined;
  for (early_command& each : due)
    if (is_joined)
      answer_refusal(each.done, [&] {
        carry_out(*each.command, field{value{each.fields}}, each.caller, each.connection, each.done);
      });
    else
      each.done(
          error{error_code::unavailable, trouble_of(member_).value_or("this node has not joined its cluster yet")});
}

std::string node::owner_of(std::string_view key) const {
  const auto known = member_.view();
  return known->state->name_of((*known->state)[shard_of(key)].owner());
}

void node::ask(address to, std::string message, reply done) {
  const auto is_once_only = member_.shards().around().kind_of(to.kind).is_once_only;
  const bool is_repeatable = is_once_only == nullptr || !is_once_only(value{message});
  member_.requests().ask(std::move(to), std::move(message), is_repeatable, std::move(done));
}

void node::edit(const entry_name& name, editor change, reply done) {
  const auto plan = [name, change = std::move(change)](const cluster_view& current) {
    const catalog::changes planned = current.definitions.edit_terminal(name, change);
    current.definitions.check(planned);
    return operations::define(*current.state, planned);
  };
  change_and_answer(member_, plan, std::move(done));
}

void node::answer_call(std::string_view question, reply done) {
  const auto handler = local_handlers_.find(value{question}.item(0).text());
  if (handler != local_handlers_.end())
    answer_refusal(done, [&] {
      handler->second(*this, {field{value{question}.item(1)}, *service_definition::anonymous()}, done);
    });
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

void node::report_figures(reply done) {
  count_actors(member_.shards(), [this, done = std::move(done)](const actor_totals& totals) mutable {
    const replicator::figures logs = member_.shards().measure();
    data_folder& data = member_.data();
    done(pack_map("version", TROUPE_VERSION, "uptime", std::chrono::floor<duration>(now().steady - started_),
                  "connections", server_.connections(), "actors", totals.awake, "memory", totals.memory,
                  "memory_budget", settings_.memory, "journal_tail", logs.tail_bytes, "disk",
                  data.journal().file_bytes() + data.snapshots().file_bytes(), "lag", logs.lag, "copying", logs.copying,
                  "opening", logs.unopened, "trouble", member_.shards().trouble()));
  });
}

} // namespace troupe
