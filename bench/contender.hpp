#pragma once

#include "client/troupe/client.hpp"
#include "schemas/clock.hpp"

#include <array>
#include <memory>
#include <span>
#include <string>

namespace troupe::bench {

struct shop_event {
  std::size_t id;
  std::uint32_t user;
  std::uint32_t shop;
  moment time;
  int amount; ///< 0 for a view.
};

/// What to send, encoded before the clock starts.
struct burst {
  std::string bytes; ///< For Redis.
  std::size_t answers = 0;
  std::string_view method = {};
  std::vector<client::data> requests = {};
};

/// Views over 7 days, shops viewed over 7 days, and spending over 30.
using figures = std::array<std::int64_t, 3>;

/// A server that keeps every event and those three features, and syncs before it answers.
class contender {
public:
  virtual ~contender() = default;

  virtual burst writes(std::span<const shop_event> events) = 0;
  virtual burst reads(std::span<const std::uint32_t> users, moment now) = 0;
  virtual void send(const burst& next) = 0;
  /// Throws if an answer is an error.
  virtual void await(const burst& sent) = 0;
  virtual figures read(std::uint32_t user, moment now) = 0;
  virtual int process_id() = 0;
};

/// With three nodes, each write is on all of them before it is answered.
std::unique_ptr<contender> start_troupe(std::size_t nodes);
std::unique_ptr<contender> start_redis(std::size_t nodes);

} // namespace troupe::bench
