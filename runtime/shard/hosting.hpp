#pragma once

#include "runtime/shard/roster.hpp"

namespace troupe {

/// The `context` of one entity, for one job.
class hosting final : public context {
public:
  hosting(roster& home, slot& guest) : home_{home}, guest_{guest} {}

  const std::string& key() const override { return guest_.name.key; }
  epoch era() const override { return home_.tenancy_of(guest_.shard()).era; }
  stamp place() const override { return guest_.place; }
  clocks now() const override;
  const definitions& defs() const override { return home_.defs(); }
  instant leave_by() const override { return home_.tenancy_of(guest_.shard()).leave_by; }
  std::uint64_t random() override;
  void log(std::string_view message) override;

  void send(address to, std::string message) override { home_.node_.send(std::move(to), std::move(message)); }
  void emit(address to, std::string_view piece) override { home_.node_.emit(std::move(to), piece, {}, {}); }
  void deliver(address to, std::string_view piece, std::string_view receipt) override {
    home_.node_.emit(std::move(to), piece, receipt, guest_.name);
  }
  void store(std::string_view item) override;
  void wake_at(instant time) override { home_.set_timer(guest_, time); }
  std::string load(std::string_view part) override;

  void connect(const link_target& to) override;
  instant take_turn(std::string_view what, instant::duration gap) override {
    return home_.node_.turns.take_turn(what, gap, now().steady);
  }
  void transmit(std::string_view bytes) override;
  void disconnect() override;

private:
  class link;

  roster& home_;
  slot& guest_;
  mutable std::optional<clocks> now_;
};

} // namespace troupe
