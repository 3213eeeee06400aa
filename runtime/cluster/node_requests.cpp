// How a node admits a request.

#include "runtime/cluster/cluster_commands.hpp"
#include "runtime/cluster/node.hpp"

namespace troupe {
namespace {

/// While the node stops, or its caller is past its rate, a conversation or a read that has begun may still finish.
bool continues_work(const command_spec& command) {
  return command.name == "stream.ack" || std::any_of(command.fields.begin(), command.fields.end(),
                                                     [](const field_spec& each) { return each.name == "lease"; });
}

bool needs_cluster(const command_spec& command) {
  return command.needs != permission::open && command.name != "cluster.status" && command.name != "cluster.metrics";
}

} // namespace

std::shared_ptr<stream_handler> node::make_connection(credentials caller) {
  caller.identify(*services());
  return server_.make_connection(std::move(caller));
}

rpc_client node::connect_locally(bool trusted) {
  auto [ours, theirs] = socket_pair();
  network_.adopt(std::move(ours),
                 make_connection(trusted ? credentials{credentials::origin::node_itself} : stranger()));
  return rpc_client{blocking_socket{std::move(theirs), "this node"}};
}

void node::dispatch(const command_spec& command, const field& request, credentials& caller,
                    const std::weak_ptr<listener>& connection, reply& done) {
  if (stopping_ && !continues_work(command))
    refuse(error_code::unavailable, "the node is stopping");
  if (is_joined_ || !needs_cluster(command))
    return carry_out(command, request, caller, connection, done);
  const std::lock_guard lock{early_mutex_};
  early_.push_back({&command, std::string{request.content().packed()}, caller, connection, std::move(done),
                    now().steady + timing::hold});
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
    const service_definition& known = caller.present(request["token"].text(), *services());
    done(known.only_user.empty() ? pack_map("service", known.name)
                                 : pack_map("service", known.name, "user", known.only_user));
  } catch (const refusal&) {
    if (is_joined)
      throw;
    refuse(error_code::unavailable, "this node has not joined its cluster yet, and does not know that token");
  }
}

void node::carry_out(const command_spec& command, const field& request, credentials& caller,
                     const std::weak_ptr<listener>& connection, reply& done) {
  const auto known = services();
  if (!known->services.empty() && !caller.is_node_itself())
    for (const kind& each : kinds_)
      if (each.witness)
        each.witness(*this, {command, request.content(), caller.identify(*known), caller.client}, done);
  const service_definition& from = caller.authorize(command, request.content(), *known);
  if (from.request_rate.gate && command.needs != permission::open && !continues_work(command))
    from.request_rate.charge(1, read_steady_clock(), "requests");
  command.validate(request);
  if (command.name == "auth")
    return authenticate(request, caller, done);
  handlers_[index_of(command)](*this, {request, from, connection}, done);
}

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
    try {
      if (!is_joined)
        refuse(error_code::unavailable, "{}", trouble_of(member_).value_or("this node has not joined its cluster yet"));
      carry_out(*each.command, field{value{each.fields}}, each.caller, each.connection, each.done);
    } catch (const refusal& problem) {
      each.done(problem.reason());
    }
}

} // namespace troupe
