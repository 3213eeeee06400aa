#include "client/trusted.hpp"
#include "runtime/client/cluster_client.hpp"

namespace troupe::client {
namespace {

data result_of(answer outcome) {
  if (!outcome)
    throw trusted::failure_of(outcome.error());
  return trusted::data_of(std::move(*outcome));
}

data call_under(cluster_client* nodes, const data& granted, std::string_view method,
                std::vector<data::entry> fields = {}) {
  if (nodes == nullptr)
    throw failure{code::lease_lost, "the lease has been released"};
  fields.emplace_back("lease", granted["lease"]);
  return publicly([&] { return result_of(nodes->ask(method, data::map(fields).packed())); });
}

} // namespace

cluster::cluster(const options& given) {
  publicly([&] {
    client_settings settings{
        .token = given.token, .ca = given.ca, .patience = given.patience, .patience_to_connect = given.patience};
    for (const std::string& address : given.addresses)
      settings.addresses.push_back(endpoint::parse(address));
    nodes_ = std::make_shared<cluster_client>(std::move(settings));
    nodes_->learn_map();
  });
}

pending cluster::queue(std::string_view method, const data& fields) {
  if (method == "stream.subscribe")
    throw failure{code::bad_request, "a subscription would end with its connection; use stream.read with a wait"};
  return {nodes_, publicly([&] { return nodes_->queue(method, fields.packed()); })};
}

void cluster::flush() {
  publicly([&] { nodes_->flush(); });
}

lease cluster::acquire(const data& fields) { return {nodes_, call("terminal.acquire", fields)}; }

std::optional<std::string> cluster::owner_of(std::string_view key) const {
  const std::optional<endpoint> owner = nodes_->owner_of(key);
  return owner ? std::optional{owner->text()} : std::nullopt;
}

data pending::get() {
  const std::shared_ptr<cluster_client> nodes = std::move(nodes_);
  if (!nodes)
    throw failure{code::bad_request, "the answer has been taken already"};
  return publicly([&] { return result_of(nodes->receive(id_)); });
}

pending& pending::operator=(pending&& other) noexcept {
  pending taken{std::move(other)};
  std::swap(nodes_, taken.nodes_);
  std::swap(id_, taken.id_);
  return *this;
}

pending::~pending() {
  try {
    if (nodes_)
      nodes_->receive(id_);
  } catch (const std::exception&) {
    // Nobody wants the answer.
  }
}

std::string lease::send(std::string_view command) { return send(command, {})["reply"].text(); }

data lease::send(std::string_view command, const data& fields) {
  std::vector<data::entry> all = fields.entries();
  all.emplace_back("command", command);
  return call_under(nodes_.get(), granted_, "terminal.send", std::move(all));
}

void lease::renew() { call_under(nodes_.get(), granted_, "terminal.renew"); }

void lease::release() {
  if (const std::shared_ptr<cluster_client> nodes = std::move(nodes_))
    call_under(nodes.get(), granted_, "terminal.release");
}

lease& lease::operator=(lease&& other) noexcept {
  lease taken{std::move(other)};
  std::swap(nodes_, taken.nodes_);
  std::swap(granted_, taken.granted_);
  return *this;
}

lease::~lease() {
  try {
    release();
  } catch (const std::exception&) {
    // It has ended already, or will once its hold has passed.
  }
}

} // namespace troupe::client
