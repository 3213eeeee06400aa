#pragma once

#include "bench/contender.hpp"

#include <functional>

namespace troupe::bench {

constexpr std::size_t events_a_batch = 500;

/// One kind of request, sent again and again.
struct traffic {
  /// Receives the request's number, and how far the run has come, from 0 to 1.
  std::function<void(line&, std::uint64_t, double)> send;
  std::size_t connections = 1;
  /// How many each connection keeps open, unless there is a rate.
  std::size_t open = 1;
  /// Requests a second, whatever the answers do.
  double rate = 0;
  std::uint64_t most = ~std::uint64_t{0};
  std::function<void(std::uint64_t, const figures&)> take = {};

  std::uint64_t sent = 0;
  std::vector<double> waits = {}; ///< With a rate: seconds from when each was due until its answer.
};

/// Sends from one thread, for that long at most, and returns the seconds until the last answer.
double drive(contender& server, std::span<traffic> flows, duration longest = 1h);
/// Returns requests a second.
double drive(contender& server, traffic flow, duration longest = 1h);

traffic writes_of(shoppers& source, std::size_t events_each);
traffic reads_of(shoppers& source);
/// In batches, eight at a time, until either bound. Returns events a second.
double ingest(contender& server, shoppers& source, std::uint64_t events, duration longest = 1h);
/// Throws unless the watched users have the features that follow from their events.
void check_answers(contender& server, const shoppers& source);

} // namespace troupe::bench
