#include "runtime/shard/stage.hpp"

#include "runtime/shard/stage_state.hpp"
#include "schemas/prefetch.hpp"

#include <caf/event_based_actor.hpp>
#include <caf/io/middleman.hpp>
#include <caf/scheduler/abstract_coordinator.hpp>
#include <caf/scoped_actor.hpp>
#include <caf/send.hpp>

namespace troupe {
namespace {

/// Points into the supervisor's stack, which stays while the actor runs.
struct assignment {
  caf::abstract_actor* receiver = nullptr;
  const absl::FunctionRef<void(entity&)>* job = nullptr;
  std::string* failure = nullptr;
};

} // namespace
} // namespace troupe

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::assignment)

namespace troupe {
namespace {

using step_atom = caf::atom_constant<caf::atom("step")>;
using alarm_atom = caf::atom_constant<caf::atom("alarm")>;

/// A supervisor that fails may have broken anything, so it takes the process with it.
void run_or_die(const std::function<void()>& work) noexcept { work(); }

class entity_actor final : public caf::event_based_actor {
public:
  entity_actor(caf::actor_config& config, entity* logic, const caf::behavior* shared)
      : event_based_actor{config}, logic_{logic}, shared_{shared} {}

  /// One serves all of a supervisor's actors, which saves each of them the memory.
  static caf::behavior common_behavior() {
    return {[](const assignment& given) {
      auto& self = static_cast<entity_actor&>(*given.receiver); // NOLINT(*-static-cast-downcast)
      try {
        (*given.job)(*self.logic_);
      } catch (const std::exception& failure) {
        *given.failure = failure.what();
        self.quit(caf::sec::runtime_error);
      }
    }};
  }

  caf::behavior make_behavior() override { return *shared_; }

  /// CAF's own would wake the clock's thread, to cancel time-outs that this actor never sets.
  bool cleanup(caf::error&& reason, caf::execution_unit* host) override {
    if (!mailbox().closed())
      mailbox().close();
    return monitorable_actor::cleanup(std::move(reason), host); // NOLINT(bugprone-parent-virtual-call)
  }

private:
  std::unique_ptr<entity> logic_;
  const caf::behavior* shared_;
};

/// It is taken before `enqueue` returns, so it can be on the stack.
class assignment_mail final : public caf::mailbox_element,
                              public caf::detail::tuple_vals_impl<caf::type_erased_tuple, assignment> {
public:
  explicit assignment_mail(assignment given) : tuple_vals_impl{given} {}

  caf::type_erased_tuple& content() override { return *this; }
  const caf::type_erased_tuple& content() const override { return *this; }
  caf::message move_content_to_message() override { return copy_content_to_message(); }
  caf::message copy_content_to_message() const override { return caf::make_message(get_as<assignment>(0)); }
  void request_deletion(bool /*decremented_rc*/) const noexcept override {}
};

class supervisor_actor final : public caf::event_based_actor {
public:
  supervisor_actor(caf::actor_config& config, std::function<void()> step, std::function<void()> alarm)
      : event_based_actor{config}, step_{std::move(step)}, alarm_{std::move(alarm)} {}

  caf::behavior make_behavior() override {
    return {[this](step_atom) { run_or_die(step_); }, [this](alarm_atom) { run_or_die(alarm_); }};
  }

private:
  std::function<void()> step_;
  std::function<void()> alarm_;
};

/// Runs an actor as soon as a message makes it ready, as one of the scheduler's workers would.
class inline_unit final : public caf::execution_unit {
public:
  using execution_unit::execution_unit;

  void exec_later(caf::resumable* ready) override {
    while (ready->resume(this, 1) == caf::resumable::resume_later) {
    }
    intrusive_ptr_release(ready);
  }
};

/// Has an actor take one message on this thread, and leaves any others to the scheduler.
class visiting_unit final : public caf::execution_unit {
public:
  using execution_unit::execution_unit;

  void exec_later(caf::resumable* ready) override {
    if (std::exchange(has_visited_, true) || ready->resume(this, 1) == caf::resumable::resume_later)
      system().scheduler().enqueue(ready);
    else
      intrusive_ptr_release(ready);
  }

private:
  bool has_visited_ = false;
};

} // namespace

const std::size_t stage::actor_bytes = sizeof(caf::actor_storage<entity_actor>) + 128;

caf::actor_system_config& stage::state::configure(caf::actor_system_config& config, std::size_t threads) {
  // Work stealing spins, which starves the network and the journal when cores are few.
  return config.load<caf::io::middleman>()
      .set("middleman.workers", std::size_t{0})
      .set("scheduler.policy", caf::atom("sharing"))
      .set("scheduler.max-threads", threads)
      .set("scheduler.max-throughput", std::size_t{1});
}

stage::stage(std::size_t threads) : state_{std::make_unique<state>(threads)} {}
stage::~stage() = default;

void actor_handle::release::operator()(caf::actor_control_block* control) const { intrusive_ptr_release(control); }
std::uint64_t actor_handle::id() const { return control_ ? control_->id() : 0; }

void actor_handle::prefetch() const {
  if (!control_)
    return;
  troupe::prefetch(control_.get(), sizeof(caf::actor_storage<entity_actor>));
  troupe::prefetch(logic_, 256);
}

void actor_handle::prefetch_state() const {
  if (!control_)
    return;
  logic_->prefetch();
  auto& behaviors = static_cast<entity_actor*>(control_->get())->bhvr_stack(); // NOLINT(*-static-cast-downcast)
  if (!behaviors.empty())
    troupe::prefetch(&behaviors.back(), 1);
}

struct seat::state {
  caf::actor_system& system;
  inline_unit unit{&system};
  caf::behavior children = entity_actor::common_behavior();
  caf::actor self = {};
};

seat::seat(stage& home, std::function<void()> step, std::function<void()> alarm)
    : state_{new state{home.state_->system}} {
  state_->self = state_->system.spawn<supervisor_actor>(std::move(step), std::move(alarm));
}

seat::~seat() { leave(); }

void seat::poke() { caf::anon_send(state_->self, step_atom::value); }

void seat::poke_here() {
  visiting_unit here{&state_->system};
  state_->self->enqueue(caf::make_mailbox_element(nullptr, caf::make_message_id(), {}, step_atom::value), &here);
}

void seat::poke_at(instant time) {
  state_->system.clock().schedule_message(
      time, caf::actor_cast<caf::strong_actor_ptr>(state_->self),
      caf::make_mailbox_element(nullptr, caf::make_message_id(), {}, alarm_atom::value));
}

void seat::leave() {
  caf::anon_send_exit(state_->self, caf::exit_reason::user_shutdown);
  const caf::scoped_actor waiter{state_->system};
  waiter->wait_for(state_->self);
}

actor_handle seat::spawn(std::unique_ptr<entity> logic) {
  actor_handle made;
  made.logic_ = logic.get();
  made.control_.reset(
      caf::actor_cast<caf::strong_actor_ptr>(
          state_->system.spawn<entity_actor, caf::hidden + caf::lazy_init>(logic.release(), &state_->children))
          .release());
  return made;
}

std::optional<std::string> seat::run(const actor_handle& child, absl::FunctionRef<void(entity&)> job) {
  // Or each message would take a lock that all threads share, to tell a log that is off which actor runs.
  CAF_SET_LOGGER_SYS(nullptr);
  std::string failure;
  caf::abstract_actor* const target = child.control_->get();
  assignment_mail mail{{target, &job, &failure}};
  target->enqueue(caf::mailbox_element_ptr{&mail}, &state_->unit);
  if (!target->getf(caf::abstract_actor::is_terminated_flag))
    return std::nullopt;
  return failure;
}

} // namespace troupe
