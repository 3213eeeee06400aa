#pragma once

#include "bench/shoppers.hpp"

#include <absl/functional/function_ref.h>

#include <filesystem>
#include <memory>
#include <span>

namespace troupe::bench {

/// One connection to a contender. Nothing waits, and an error in an answer is thrown.
class line {
public:
  /// Receives a request's number, and what it read.
  using receiver = absl::FunctionRef<void(std::uint64_t, const figures&)>;

  virtual ~line() = default;

  virtual void write(std::uint64_t number, std::span<const shop_event> events) = 0;
  virtual void read(std::uint64_t number, std::uint32_t user) = 0;
  virtual void receive_some(receiver take) = 0;
  /// Returns whether some is left.
  virtual bool send_some() = 0;
  virtual int handle() = 0;
};

/// A server that keeps every event and three features, and syncs before it answers.
/// With several nodes, each write is on all of them before it is answered.
class contender {
public:
  virtual ~contender() = default;

  virtual std::string name() const = 0;
  virtual std::unique_ptr<line> connect() = 0;
  virtual int process_id() = 0;
  virtual std::filesystem::path folder() const = 0;
};

/// Each `redis-server` and `valkey-server` on the PATH.
std::vector<std::filesystem::path> find_peers();
std::unique_ptr<contender> start_peer(const std::filesystem::path& program, std::size_t nodes);

} // namespace troupe::bench
