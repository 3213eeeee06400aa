#include "runtime/cluster/node.hpp"

#include "runtime/cluster/actor_commands.hpp"
#include "runtime/cluster/help.hpp"

namespace troupe {
namespace {

/// For each stage of a stop: open requests, terminals logging out, and the last snapshots.
constexpr duration stop_patience = 3s;

/// While the node stops, a conversation that has begun may still finish.
bool continues_work(const command_spec& command) {
  return std::any_of(command.fields.begin(), command.fields.end(),
                     [](const field_spec& each) { return each.name == "lease"; });
}

} // namespace

node::node(cluster_file settings, node_settings self, std::vector<kind> kinds)
    : settings_{std::move(settings)}, self_{std::move(self)}, kinds_{std::move(kinds)}, data_{self_.data},
      catalog_{data_.catalog()}, defs_{load_file()},
      server_{
          [this](const command_spec& command, const field& request, reply& done) { dispatch(command, request, done); },
          [this](std::function<void()> work) { network_.run_aside(std::move(work)); }},
      network_{std::max(std::thread::hardware_concurrency() / 4, 1U)},
      shards_{settings_, kinds_, data_, network_, problems_, defs_} {
  add_commands();
  const std::lock_guard lock{catalog_mutex_};
  client_address_ = network_.listen(self_.client, [this] { return server_.make_connection(); });
  shards_.redefine({}, defs_);
}

node::~node() {
  stopping_ = true;
  for (const instant deadline = now().steady + stop_patience; server_.open_requests() > 0 && now().steady < deadline;)
    std::this_thread::sleep_for(5ms);
  shards_.wind_down(stop_patience);
  shards_.stop();
  network_.stop();
}

std::shared_ptr<const definitions> node::load_file() {
  if (settings_.entries)
    for (const std::string& left : catalog_.start_with(*std::exchange(settings_.entries, std::nullopt)))
      problems_.add(left);
  else
    catalog_.apply({});
  return catalog_.defs();
}

void node::add_commands() {
  const auto at_once = [](auto work) {
    return [work](front&, const field& request, reply& done) { done(work(request)); };
  };
  command_handlers all{
      {"ping", at_once([](const field&) { return pack("pong"); })},
      {"help", at_once(describe_commands)},
      {"auth", at_once([](const field&) { return pack_map("service", "anonymous"); })},
      {"cluster.status", [this](front&, const field&, reply& done) { report_status(done); }},
      {"cluster.locate", at_once([this](const field& request) { return locate(request); })},
      {"cluster.apply", at_once([this](const field& request) { return apply(request); })},
  };
  all.merge(actor_commands(shards_));
  for (const kind& each : kinds_)
    all.insert(each.commands.begin(), each.commands.end());
  for (const command_spec& command : all_commands())
    handlers_.push_back(all.at(command.name));
}

void node::dispatch(const command_spec& command, const field& request, reply& done) {
  if (stopping_ && !continues_work(command))
    refuse(error_code::unavailable, "the node is stopping");
  handlers_[static_cast<std::size_t>(&command - all_commands().data())](*this, request, done);
}

std::shared_ptr<const definitions> node::defs() const {
  const std::lock_guard lock{defs_mutex_};
  return defs_;
}

void node::ask(address to, std::string message, reply done) {
  shards_.ask(std::move(to), std::move(message), std::move(done));
}

void node::publish() {
  shards_.redefine(*defs(), catalog_.defs());
  const std::lock_guard lock{defs_mutex_};
  defs_ = catalog_.defs();
}

void node::edit(const entry_name& name, const editor& change, reply done) {
  try {
    const std::lock_guard lock{catalog_mutex_};
    catalog_.edit_terminal(name, change);
    publish();
  } catch (const refusal& problem) {
    done(problem.reason());
  }
  done.acknowledge();
}

std::string node::apply(const field& request) {
  catalog_entries file;
  for (const field& entry : request["entries"].items()) {
    const std::vector<field> parts = entry.items();
    if (parts.size() != 3)
      entry.fail("expected [section, name, content]");
    const auto part = static_cast<section>(parts[0].choice("section", section_names));
    file[{part, part > section::keep ? parts[1].id() : ""}] = {
        std::make_shared<const std::string>(parts[2].content().packed())};
  }
  const auto is_set = [&](std::string_view key) { return request[key] && request[key].boolean(); };
  const std::lock_guard lock{catalog_mutex_};
  const std::vector<catalog::change> changes = catalog_.compare(file);
  collector listed;
  for (const catalog::change& each : changes) {
    listed.add().put_map("entry", each.name.text(), "change", each.verb, "deletes_data", each.deletes_data);
    if (each.deletes_data && !is_set("delete") && !is_set("dry_run"))
      refuse(error_code::denied, "changing {} deletes data, which needs `delete: true`", each.name.text());
  }
  if (!is_set("dry_run")) {
    catalog_.apply(changes);
    publish();
  }
  return pack_map("changes", raw{listed.as_list()});
}

std::string node::locate(const field& request) const {
  std::vector<std::string> keys;
  for (const std::string_view name : {"user", "terminal_no", "agent_id"})
    if (request[name])
      keys.push_back(request[name].id());
  if (keys.size() != 1)
    refuse("give exactly one of user, terminal_no and agent_id");
  return pack_map("shard", shard_of(keys[0]), "epoch", 1, "owner", self_.name, "copies", std::vector{self_.name});
}

void node::report_status(reply& done) {
  count_actors(shards_, [this, done = std::move(done)](const actor_totals& totals) mutable {
    const auto trouble = data_.journal().trouble() ? data_.journal().trouble() : data_.snapshots().trouble();
    const std::string self =
        pack_map("name", self_.name, "state", "up", "shards", shard_count, "client", client_address_.text(), "version",
                 TROUPE_VERSION, "uptime", std::chrono::floor<duration>(now().steady - started_), "connections",
                 server_.connections(), "actors", totals.awake, "memory", totals.memory, "memory_budget",
                 settings_.memory, "journal_tail", shards_.tail_bytes(), "disk",
                 data_.journal().file_bytes() + data_.snapshots().file_bytes(), "trouble", trouble);
    done(pack_map("name", settings_.name, "ready", true, "moves", 0, "timezone", defs()->zone.name(), "nodes",
                  raw{pack_list(raw{self})}, "warnings", raw{problems_.packed()}));
  });
}

} // namespace troupe
