#pragma once

#include "actors/entity.hpp"

namespace troupe {

/// For an entity that is only looked at. Whatever it sends or stores comes to nothing.
class inert_context : public context {
public:
  epoch era() const override { return {}; }
  instant leave_by() const override { return never; }
  std::uint64_t random() override { return 0; }
  void log(std::string_view /*message*/) override {}
  void send(address /*to*/, std::string /*message*/) override {}
  void emit(address /*to*/, std::string_view /*piece*/) override {}
  void deliver(address /*to*/, std::string_view /*piece*/, std::string_view /*receipt*/) override {}
  void store(std::string_view /*item*/) override {}
  void wake_at(instant /*time*/) override {}
  void connect(const link_target& /*to*/) override {}
  instant take_turn(std::string_view /*what*/, instant::duration /*gap*/) override { return never; }
  void transmit(std::string_view /*bytes*/) override {}
  void disconnect() override {}
};

} // namespace troupe
