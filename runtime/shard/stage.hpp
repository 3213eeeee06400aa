#pragma once

#include "actors/entity.hpp"

#include <absl/functional/function_ref.h>

namespace caf {
class actor_control_block;
}

namespace troupe {

/// Owns the CAF actor that holds an entity. Letting go of it ends the actor.
class actor_handle {
public:
  explicit operator bool() const { return control_ != nullptr; }
  /// 0 if there is no actor.
  std::uint64_t id() const;
  void reset() { control_.reset(); }
  /// For an actor that will soon get a message. The second needs what the first has fetched.
  void prefetch() const;
  void prefetch_state() const;

private:
  friend class seat;
  struct release {
    void operator()(caf::actor_control_block* control) const;
  };

  std::unique_ptr<caf::actor_control_block, release> control_;
  const entity* logic_ = nullptr;
};

/// The CAF actor system. Only stage.cpp and courier.cpp include CAF, which is slow to compile.
class stage {
public:
  /// What an actor costs, beside its entity.
  static const std::size_t actor_bytes;

  explicit stage(std::size_t threads);
  ~stage();

private:
  friend class seat;
  friend class courier;
  struct state;
  std::unique_ptr<state> state_;
};

/// A supervisor's CAF actor. Its children get their messages through their mailboxes, but are
/// resumed on the supervisor's thread, not through the scheduler's one queue. So the supervisor
/// alone decides what runs next, and bulk work cannot stand in front of a read.
class seat {
public:
  /// `step` runs once for each `poke`, and `alarm` for each `poke_at`, never two at once.
  seat(stage& home, std::function<void()> step, std::function<void()> alarm);
  ~seat();

  /// Both are safe from any thread.
  void poke();
  void poke_at(instant time);
  /// As `poke`, but one step runs on this thread and now, unless it is at work elsewhere.
  void poke_here();
  /// Waits until `step` has run for the last time.
  void leave();

  /// Both are for `step` only.
  actor_handle spawn(std::unique_ptr<entity> logic);
  /// Has the actor do a job. If that ended the actor, returns why.
  std::optional<std::string> run(const actor_handle& child, absl::FunctionRef<void(entity&)> job);

private:
  struct state;
  std::unique_ptr<state> state_;
};

} // namespace troupe
