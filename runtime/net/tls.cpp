#include "runtime/net/tls.hpp"

#include "runtime/net/tls_channel.hpp"

#include <mutex>

namespace troupe {
namespace {

class tls_layer final : public stream, public stream_handler, public std::enable_shared_from_this<tls_layer> {
public:
  tls_layer(tls_settings settings, std::shared_ptr<stream_handler> handler)
      : settings_{std::move(settings)}, handler_{std::move(handler)} {}

  void attach(std::shared_ptr<stream> below) {
    const std::lock_guard lock{mutex_};
    below_ = std::move(below);
  }

  void write(std::initializer_list<std::string_view> pieces) override {
    const std::lock_guard lock{mutex_};
    if (!channel_ || !channel_->is_open())
      return;
    for (const std::string_view piece : pieces)
      channel_->give(piece);
    send_records();
  }
  std::size_t unsent() const override { return below()->unsent(); }
  std::string local_address() const override { return below()->local_address(); }
  void resume() override { below()->resume(); }
  void finish() override { below()->finish(); }
  void abort() override { below()->abort(); }

  void on_open(std::shared_ptr<stream> opened) override {
    attach(std::move(opened));
    const std::lock_guard lock{mutex_};
    try {
      channel_.emplace(settings_);
      send_records();
    } catch (const refusal& problem) {
      give_up(problem.what());
    }
  }

  std::size_t on_data(std::string_view bytes) override {
    std::unique_lock lock{mutex_};
    if (!channel_)
      return bytes.size();
    const bool was_open = channel_->is_open();
    std::string plain;
    const auto failure = channel_->take(bytes, plain);
    const bool has_opened = !was_open && channel_->is_open();
    send_records();
    if (failure || channel_->has_ended())
      give_up(failure.value_or("the connection was closed"));
    lock.unlock();
    if (has_opened)
      handler_->on_open(shared_from_this());
    if (!plain.empty())
      handler_->on_data(plain);
    return bytes.size();
  }

  bool wants_input() const override { return handler_->wants_input(); }
  void on_end(bool all_read) override { handler_->on_end(all_read); }
  void on_close(const std::string& reason) override { handler_->on_close(failure_.empty() ? reason : failure_); }

private:
  std::shared_ptr<stream> below() const {
    const std::lock_guard lock{mutex_};
    return below_;
  }

  // The rest require the lock.
  void give_up(const std::string& reason) {
    failure_ = "TLS: " + reason;
    channel_.reset();
    below_->abort();
  }

  void send_records() {
    std::string wire;
    channel_->drain(wire);
    if (!wire.empty())
      below_->write({wire});
  }

  tls_settings settings_;
  std::shared_ptr<stream_handler> handler_;
  std::string failure_;      ///< For the network's thread.
  mutable std::mutex mutex_; ///< Guards what follows.
  std::shared_ptr<stream> below_;
  std::optional<tls_channel> channel_;
};

} // namespace

std::shared_ptr<stream> dial_with_tls(const tls_settings& settings, const dialler& dial,
                                      std::shared_ptr<stream_handler> handler) {
  auto layer = std::make_shared<tls_layer>(settings, std::move(handler));
  layer->attach(dial(layer));
  return layer;
}

} // namespace troupe
