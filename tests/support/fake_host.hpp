#pragma once

#include "actors/entity.hpp"
#include "schemas/seal.hpp"

#include <deque>

namespace troupe::testing {

/// The definitions of a cluster file that lacks only its `nodes`. Throws a refusal.
definitions definitions_of(std::string_view yaml);

/// Hosts one entity with no I/O. Time passes, items commit and links speak only when told to.
class fake_host final : public context {
public:
  fake_host(std::unique_ptr<entity> (*make)(), std::string key, std::string_view yaml);

  entity& guest() { return *guest_; }
  void redefine(std::string_view yaml);
  /// Fires the timer as often as it falls due on the way.
  void advance(duration length);
  verdict commit(std::string_view item);
  /// Commits what the entity has asked to store.
  void commit_stores();
  void take_snapshot();
  /// Starts the entity again from what was committed.
  void restart();
  /// The answer, once there is one.
  std::shared_ptr<std::optional<answer>> ask(const std::string& message);

  const std::string& key() const override { return key_; }
  epoch era() const override { return epoch{1}; }
  stamp place() const override { return {epoch{1}, applying_}; }
  clocks now() const override { return time; }
  const definitions& defs() const override { return defs_; }
  instant leave_by() const override { return is_stopping ? instant::min() : never; }
  std::uint64_t random() override { return hash_of(pack(++draws_)); }
  void log(std::string_view message) override { logged.append(message).push_back('\n'); }
  void send(address to, std::string message) override { sent.emplace_back(std::move(to), std::move(message)); }
  void store(std::string_view item) override { storing.emplace_back(item); }
  void wake_at(instant when) override { timer_ = when; }
  std::string load(std::string_view part) override;
  void emit(address to, std::string_view piece) override { emitted.emplace_back(std::move(to), piece); }
  void deliver(address to, std::string_view piece, std::string_view receipt) override {
    emit(std::move(to), piece);
    receipts.emplace_back(receipt);
  }
  void connect(const link_target& /*to*/) override { link = link_state::dialing; }
  instant take_turn(std::string_view /*what*/, instant::duration /*gap*/) override { return time.steady; }
  void transmit(std::string_view bytes) override {
    transmitted.emplace_back(bytes.substr(0, bytes.size() - (bytes.ends_with("\r\n") ? 2 : 0)));
  }
  void disconnect() override { link = link_state::none; }

  enum class link_state : std::uint8_t { none, dialing, open };

  clocks time{std::chrono::sys_days{std::chrono::year{2026} / 6 / 15}, instant{1000h}};
  bool is_stopping = false;
  link_state link = link_state::none;
  std::deque<std::string> transmitted; ///< Without their line ends.
  std::deque<std::string> storing;
  std::vector<std::pair<address, std::string>> sent;
  std::vector<std::pair<address, std::string>> emitted;
  std::vector<std::string> receipts;
  std::string logged;
  std::map<std::string, std::string, std::less<>> parts;
  std::size_t bytes_loaded = 0;
  std::size_t bytes_saved = 0;

private:
  std::unique_ptr<entity> (*make_)();
  std::string key_;
  definitions defs_;
  std::unique_ptr<entity> guest_;
  std::string state_;
  std::vector<std::string> journal_;
  position saved_{};
  position applying_{};
  instant timer_ = never;
  std::uint64_t draws_ = 0;
};

} // namespace troupe::testing
