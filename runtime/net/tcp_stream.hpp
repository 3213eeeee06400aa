#pragma once

#include "runtime/net/network.hpp"
#include "runtime/net/tls_channel.hpp"

#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>

#include <atomic>
#include <mutex>

namespace troupe {

/// Reads on its network thread. Writes go straight from whichever thread has something to say,
/// and fall back to the network thread only when the socket is full.
class tcp_stream final : public stream, public std::enable_shared_from_this<tcp_stream> {
public:
  tcp_stream(asio::ip::tcp::socket socket, std::shared_ptr<stream_handler> handler);

  void write(std::initializer_list<std::string_view> pieces) override;
  std::size_t unsent() const override { return unsent_; }
  std::string local_address() const override;
  std::string remote_address() const override;
  void resume() override;
  void finish() override;
  void abort() override;

  /// Before it starts. Its handler must write nothing until it has had data.
  void secure(tls_channel channel) { channel_ = std::make_unique<tls_channel>(std::move(channel)); }

  /// The rest are for its network thread.
  void start();
  void connect(const endpoint& to, const std::string& from);
  /// Ends a connection that has stalled, and notices a peer that left while nothing was read.
  void inspect(instant now);
  void close(const std::string& reason);
  bool is_closed() const { return !handler_; }

private:
  void post(std::function<void()> action);
  void connect_to_any(const asio::ip::tcp::resolver::results_type& found, const std::string& from);
  void pump();
  void read();
  void on_read(const asio::error_code& failure, std::size_t got);
  /// Replaces the bytes just read with their content. Returns false if that closed the connection.
  bool decrypt(std::size_t& got);
  void flush();
  void close_later(std::string reason);
  void account();

  asio::ip::tcp::socket socket_;
  std::shared_ptr<stream_handler> handler_; ///< Null once closed.
  std::string input_;
  std::size_t input_used_ = 0;
  std::size_t accounted_ = 0;
  instant last_read_;
  bool reading_ = false;
  bool peer_ended_ = false;
  std::atomic<bool> paused_ = false;
  std::atomic<bool> finishing_ = false;
  std::atomic<std::size_t> unsent_ = 0;

  std::mutex mutex_;    ///< Guards what follows.
  int descriptor_ = -1; ///< Negative while nothing may be written.
  bool aborted_ = false;
  std::unique_ptr<tls_channel> channel_;
  std::string plain_output_; ///< With TLS, so that a burst of answers makes one record.
  std::string output_;
  std::size_t output_sent_ = 0;
  bool flush_due_ = false;
  instant last_write_ = never; ///< Set while the peer is waited for.
};

} // namespace troupe
