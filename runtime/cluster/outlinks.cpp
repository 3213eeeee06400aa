#include "runtime/cluster/outlinks.hpp"

#include "runtime/net/batch_scope.hpp"
#include "runtime/net/random.hpp"
#include "runtime/net/tls.hpp"

namespace troupe {
namespace {

std::string source_for(const link_target& to, std::string_view node) {
  for (const std::string_view name : {node, std::string_view{}})
    if (const auto found = to.sources.find(name); found != to.sources.end())
      return found->second;
  return {};
}

} // namespace

/// Stands for the connection, on the node of its entity. Its handler is called on the network's thread.
class outlinks::near_end final : public stream, public std::enable_shared_from_this<near_end> {
public:
  near_end(outlinks& home, tunnel name, std::shared_ptr<stream_handler> handler)
      : home_{home}, name_{std::move(name)}, handler_{std::move(handler)} {}

  void write(std::initializer_list<std::string_view> pieces) override {
    home_.post(name_, verb::write, fmt::format("{}", fmt::join(pieces, "")));
  }
  std::size_t unsent() const override { return 0; }
  std::string local_address() const override { return local_address_; }
  void resume() override {}
  void finish() override { abort(); }
  void abort() override {
    home_.post(name_, verb::abort);
    hear(verb::closed, "closed");
  }

  void hear(verb what, std::string body) {
    home_.around_.net.post([self = shared_from_this(), what, body = std::move(body)] { self->tell(what, body); });
    if (what == verb::closed) {
      const std::lock_guard lock{home_.mutex_};
      home_.near_.erase(name_);
    }
  }

private:
  void tell(verb what, const std::string& body) {
    if (!handler_)
      return;
    if (what == verb::closed)
      return std::exchange(handler_, nullptr)->on_close(body);
    if (what == verb::data) {
      handler_->on_data(body);
      return;
    }
    local_address_ = body;
    handler_->on_open(shared_from_this());
  }

  outlinks& home_;
  tunnel name_;
  std::shared_ptr<stream_handler> handler_;
  std::string local_address_;
};

/// Passes on what happens to the real connection, on the node that has it.
class outlinks::far_end final : public stream_handler {
public:
  far_end(outlinks& home, tunnel name) : home_{home}, name_{std::move(name)} {}

  void on_open(std::shared_ptr<stream> opened) override {
    if (home_.around_.can_reach(name_.first))
      home_.post(name_, verb::opened, opened->local_address());
    else
      on_close("its relay lost touch");
  }
  std::size_t on_data(std::string_view bytes) override {
    if (home_.around_.can_reach(name_.first))
      home_.post(name_, verb::data, bytes);
    else
      on_close("its relay could not pass on what the host sent");
    return bytes.size();
  }
  void on_end(bool all_read) override {
    if (all_read)
      on_close("the host hung up");
  }
  void on_close(const std::string& reason) override {
    home_.post(name_, verb::closed, reason);
    home_.serve(name_, verb::abort, {});
  }

private:
  outlinks& home_;
  tunnel name_;
};

void outlinks::post(tunnel to, verb action, std::string_view body) const {
  around_.send(to.first, pack_list(action, to.second, blob{body}));
}

std::shared_ptr<stream> outlinks::dial(const link_target& to, std::shared_ptr<stream_handler> handler) {
  if (!to.tls)
    return dial_plain(to, std::move(handler));
  tls_settings settings = *to.tls;
  if (!settings.ca.empty())
    settings.ca = around_.folder / settings.ca;
  return dial_with_tls(
      settings, [&](auto layer) { return dial_plain(to, std::move(layer)); }, std::move(handler));
}

std::shared_ptr<stream> outlinks::dial_plain(const link_target& to, std::shared_ptr<stream_handler> handler) {
  if (to.nodes.empty() || std::find(to.nodes.begin(), to.nodes.end(), around_.self) != to.nodes.end())
    return around_.net.dial(to.address, source_for(to, around_.self), std::move(handler));
  const auto state = around_.state();
  const std::uint64_t number = secure_random();
  const cluster_member* relay = nullptr;
  for (std::size_t step = 0; step < to.nodes.size() && (relay == nullptr || !relay->can_hold_shards()); ++step)
    if (const cluster_member* each = state->find(to.nodes[(number + step) % to.nodes.size()]);
        each != nullptr && each->is_up() && around_.can_reach(each->id))
      relay = each;
  const tunnel name{relay == nullptr ? node_id{} : relay->id, number};
  auto made = std::make_shared<near_end>(*this, name, std::move(handler));
  if (relay == nullptr) {
    made->hear(verb::closed,
               printable(fmt::format("none of the nodes that it may leave from is up: {}", fmt::join(to.nodes, ", "))));
    return made;
  }
  {
    const std::lock_guard lock{mutex_};
    near_[name] = made;
  }
  post(name, verb::open, pack_list(to.address.host, to.address.port, source_for(to, relay->name)));
  return made;
}

void outlinks::receive(node_id from, value message) {
  const auto action = enum_of<verb>(message.item(0));
  const tunnel name{from, message.item(1).natural()};
  if (action <= verb::abort)
    return serve(name, action, message.item(2).text());
  std::unique_lock lock{mutex_};
  const auto found = near_.find(name);
  const std::shared_ptr<near_end> end = found == near_.end() ? nullptr : found->second;
  lock.unlock();
  if (end)
    end->hear(action, std::string{message.item(2).text()});
  else if (action != verb::closed)
    post(name, verb::abort);
}

void outlinks::serve(tunnel from, verb action, std::string_view body) {
  std::unique_lock lock{mutex_};
  if (action == verb::open) {
    const value asked{body};
    far_[from] =
        around_.net.dial({std::string{asked.item(0).text()}, static_cast<std::uint16_t>(asked.item(1).natural())},
                         std::string{asked.item(2).text()}, std::make_shared<far_end>(*this, from));
    return;
  }
  const auto found = far_.find(from);
  if (found == far_.end()) {
    lock.unlock();
    return action == verb::write ? post(from, verb::closed, "its relay has lost the link") : void();
  }
  // The bytes leave when this closes. A relay that was paused has lost its lease, and sends nothing late.
  const batch_scope at_once;
  if (action == verb::write && around_.has_lease() && around_.state()->is_up(from.first))
    return found->second->write({body});
  far_.extract(found).mapped()->abort();
}

void outlinks::end_tunnels(absl::FunctionRef<bool(node_id)> ends) {
  std::vector<std::shared_ptr<near_end>> lost;
  std::unique_lock lock{mutex_};
  for (const auto& [name, end] : near_)
    if (ends(name.first))
      lost.push_back(end);
  std::erase_if(far_, [&](const auto& each) {
    const bool is_over = ends(each.first.first);
    if (is_over)
      each.second->abort();
    return is_over;
  });
  lock.unlock();
  for (const auto& end : lost)
    end->hear(verb::closed, "the node that relayed it was lost");
}

void outlinks::on_link_lost(node_id peer) {
  end_tunnels([&](node_id other) { return other == peer; });
}

void outlinks::tick() {
  const auto state = around_.state();
  const bool has_lease = around_.has_lease();
  if (std::exchange(last_seen_, {state->layout, has_lease}) != std::pair{state->layout, has_lease})
    end_tunnels([&](node_id other) { return !has_lease || !state->is_up(other); });
}

} // namespace troupe
