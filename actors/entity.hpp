#pragma once

#include "actors/reply.hpp"
#include "schemas/definitions.hpp"
#include "schemas/journal_record.hpp"
#include "schemas/measurement.hpp"

#include <absl/functional/function_ref.h>

#include <functional>

namespace troupe {

/// What became of a journal item.
enum class verdict : std::uint8_t { applied, repeated, conflict, expired, failed, erased, no_room };

struct link_event {
  enum class type : std::uint8_t { opened, data, closed };

  type what;
  std::string bytes; ///< The local IP address, what arrived, or why the link closed.
};

/// All that an entity knows of its host. It is valid for one call.
class context {
public:
  virtual ~context() = default;

  virtual const std::string& key() const = 0;
  virtual epoch era() const = 0;
  /// That of the journal item which is being applied.
  virtual stamp place() const = 0;
  virtual clocks now() const = 0;
  virtual const definitions& defs() const = 0;
  /// `never`, unless the entity is about to move or its node to stop. It then attends, and should
  /// finish what it has begun by this time.
  virtual instant leave_by() const = 0;
  /// Unguessable.
  virtual std::uint64_t random() = 0;
  virtual void log(std::string_view message) = 0;

  /// The message may be lost. Those that arrive keep their order.
  virtual void send(address to, std::string message) = 0;
  /// Journals a piece for another entity, soon. Pieces for one entity are joined into items, which
  /// may be applied twice. A crash loses the last few.
  virtual void emit(address to, std::string_view piece) = 0;
  /// As `emit`, but at once. When the piece is stored, `receipt` is journalled for this entity. Until
  /// it sees that, the entity should deliver the piece again now and then.
  virtual void deliver(address to, std::string_view piece, std::string_view receipt) = 0;
  /// Journals an item. Once it commits, `apply` sees it. Either way, `on_stored` follows.
  virtual void store(std::string_view item) = 0;
  /// Sets the entity's one timer, which survives sleep. See `kind::alarm` for the rest.
  virtual void wake_at(instant time) = 0;
  /// A part that an earlier `save` wrote. Throws `damage`.
  virtual std::string load(std::string_view part) = 0;

  /// An entity has at most one link. Nothing more is heard of one that it closed or replaced.
  virtual void connect(const link_target& to) = 0;
  /// Books the next of the turns that this node gives out for `what`, one every `gap`.
  virtual instant take_turn(std::string_view what, instant::duration gap) = 0;
  /// Throws if the node has lost its lease, or the shard.
  virtual void transmit(std::string_view bytes) = 0;
  /// Discards whatever has not left this machine.
  virtual void disconnect() = 0;
};

/// What `save` fills in. It is written atomically.
struct snapshot {
  /// All that `restore` is given. Empty if the entity has nothing to remember.
  packer state;
  /// Bulky pieces that changed, by name. An empty one is deleted.
  std::vector<std::pair<std::string, std::string>> parts;
  /// With this, it must have no parts and no alarm. It is filed under a trace of its key instead of the key. Surveys
  /// miss it.
  std::optional<std::uint64_t> salt;
};

/// Receives a text that an entity is to be found by.
using term_visitor = absl::FunctionRef<void(std::string_view)>;

/// The logic of one actor. Its durable state is its last snapshot and the journal items after it,
/// so that state may change only in `apply`. An exception ends the actor, which then restarts.
class entity {
public:
  virtual ~entity() = default;

  virtual void restore(std::string_view state) = 0;
  virtual verdict apply(context& host, std::string_view item) = 0;
  virtual void save(context& host, snapshot& out) = 0;

  /// Called once recovery is done, on each timer, and when its kind asks for it.
  virtual void attend(context& host) = 0;
  /// Answers `done`, or moves it away to answer later. A refusal that it throws is the answer.
  virtual void handle(context& host, value message, reply& done) = 0;
  virtual void on_stored(context& /*host*/, const std::optional<error>& /*failure*/) {}
  virtual void on_link(context& /*host*/, const link_event& /*event*/) {}

  /// Whether it must attend to the passing of time. Asked of a copy, in each sweep of its kind.
  virtual bool is_overdue(context& /*host*/) { return false; }
  /// Gives all that `kind::terms_in` has given for it, and that still holds.
  virtual void each_term(context& /*host*/, term_visitor /*visit*/) {}

  /// Whether it must stay awake.
  virtual bool resident() const { return false; }
  /// Whether a caller is in the middle of something. A move waits for that before it disturbs the shard.
  virtual bool is_engaged() const { return false; }
  /// Whether it would lose nothing by being ended now.
  virtual bool can_leave() const { return !resident(); }
  virtual std::size_t memory() const = 0;
  /// Whether it takes any message in a moment, so that a network thread may run it.
  virtual bool is_brief() const { return false; }
  /// A message will come soon. It may have the processor fetch what that will need, and do nothing else.
  virtual void prefetch() const {}
  /// A packed map for the debug shell, with no secret in it.
  virtual std::string inspect(context& host) = 0;
};

/// Some entities of one shard, as they were at one moment. Each that is visited is a copy, made for the
/// purpose on a thread that serves no caller. Whatever it sends or stores comes to nothing.
class shard_view {
public:
  /// Receives a key, and the place of that entity's last journal item.
  using chooser = absl::FunctionRef<bool(std::string_view, stamp)>;
  /// Returns whether to go on.
  using visitor = absl::FunctionRef<bool(entity&, context&)>;

  virtual ~shard_view() = default;

  virtual shard_id shard() const = 0;
  /// In order of key, from `first` on. Throws `damage`, or a refusal once the survey's time is up.
  virtual void each(std::string_view first, chooser wanted, visitor visit) = 0;
};

/// Works out a part of a survey's answer. It is shown some shards in rising order, and may throw a refusal.
class surveyor {
public:
  virtual ~surveyor() = default;

  /// Returns whether it needs the rest.
  virtual bool look(shard_view& entities) = 0;
  virtual std::string finish() = 0;
};

/// A question about many entities, which wakes none of them. It sees every write that was acknowledged before it.
struct survey_plan {
  kind_id kind;
  std::string question; ///< For `kind::survey`.
  duration timeout = 30s;
  std::vector<shard_id> shards = {}; ///< Empty for all.
  /// Only these entities, whether or not they exist.
  std::optional<std::vector<std::string>> keys = {};
  /// With any, entities that have none of them may be left out.
  std::vector<std::string> terms = {};
  departure caller = {};
};

/// What a command needs of the node that took it. Safe from any thread.
class front {
public:
  /// Receives a verdict for each item in order, once they are committed and applied.
  using written = absl::AnyInvocable<void(result<std::vector<verdict>>)>;
  using surveyed = absl::AnyInvocable<void(result<std::vector<std::string>>)>;
  /// Maps an entry's packed content to what it should be. Nothing stands for no entry.
  using editor = std::function<std::optional<std::string>(const std::optional<std::string>&)>;

  virtual ~front() = default;

  virtual clocks now() const = 0;
  virtual std::shared_ptr<const definitions> defs() const = 0;
  /// What the definitions were read from. It holds secrets.
  virtual std::shared_ptr<const catalog_entries> entries() const = 0;
  /// The definitions as they would be with that entry. Throws a refusal.
  virtual std::shared_ptr<const definitions> draft(const entry_name& name, const document& content) const = 0;
  virtual const std::string& name() const = 0;
  virtual std::string owner_of(std::string_view key) const = 0;
  /// Whether its journal is nearly so full that all writers must wait.
  virtual bool is_crowded() const = 0;
  virtual void ask(address to, std::string message, reply done) = 0;
  /// Gives what each surveyor finished with, or else an error: never a part of them.
  virtual void survey(survey_plan plan, surveyed then) = 0;
  /// The items may be applied twice, if their owner fails.
  virtual void write(write_batch batch, written then) = 0;
  /// As `context::emit`.
  virtual void emit(address to, std::string_view piece) = 0;
  /// Unguessable.
  virtual std::uint64_t random() = 0;
  /// Runs work that is too long for an actor's thread or the network's.
  virtual void run_aside(std::function<void()> work) = 0;
  /// Posts JSON, and answers with the body of a success within the target's timeout.
  virtual void post(const http_target& to, std::string json, reply done) = 0;
  /// Changes one entry of the catalog. `change` is called later, perhaps more than once, and a
  /// refusal that it throws is the answer.
  virtual void edit(const entry_name& name, editor change, const service_definition& by, reply done) = 0;
  /// Counts something amiss in users' data, for `cluster.status`.
  virtual void warn(std::string_view message, std::uint64_t count) = 0;
};

/// A caller's connection, for sending it more than an answer. Safe from any thread.
class listener {
public:
  virtual ~listener() = default;
  /// Returns false if it has gone, or has lost the permission for `command`.
  virtual bool is_listening(const command_spec& command, const definitions& defs) = 0;
  virtual void notify(std::string_view method, std::string_view fields) = 0;
  /// Whether much that was sent to it has yet to leave.
  virtual bool is_behind() const = 0;

  std::atomic<int> subscriptions = 0;
};

/// The fields of a command that passed validation, and the service that may call it.
struct command_request : field {
  const service_definition& from;
  std::weak_ptr<listener> connection = {};
};

/// A request as it came, before it is checked.
struct sighting {
  const command_spec& command;
  value fields;
  const service_definition* from; ///< Null if the caller has not shown who it is.
  std::string_view client;        ///< Its IP address.
};

/// Carries out a command. It treats `done` as `entity::handle` does.
using command_handler = std::function<void(front& node, const command_request& request, reply& done)>;
using command_handlers = std::map<std::string_view, command_handler>;

struct own_command {
  command_spec description;
  command_handler carry_out;
};

/// One kind of entity, with the commands that reach it.
struct kind {
  kind_id id; ///< Stored, so it is never changed or used again.
  std::string_view name;
  std::unique_ptr<entity> (*make)();
  /// For some of `standard_commands`.
  command_handlers commands = {};
  /// Those that it describes itself.
  std::vector<own_command> own_commands = {};
  /// The keys that must attend to a change of the catalog. A node starts from an empty one.
  std::vector<std::string> (*affected)(const definitions& before, const definitions& after) = nullptr;
  /// How often to ask each entity whether it is overdue. Nothing while none can be.
  std::optional<duration> (*sweep_period)(const definitions& defs) = nullptr;
  /// When an entity must next attend, judging by its snapshot, and whether a journal item could change
  /// that. With these, its timer outlives its node.
  std::optional<moment> (*alarm)(std::string_view state) = nullptr;
  bool (*may_set_alarm)(std::string_view item) = nullptr;
  /// Whether a message must never reach its entity twice.
  bool (*is_once_only)(value message) = nullptr;
  /// Both arguments outlive the surveyor. It may throw a refusal.
  std::unique_ptr<surveyor> (*survey)(value question, const definitions& defs) = nullptr;
  /// Gives the terms that a journal item adds to its entity. Returns whether it may take some away.
  bool (*terms_in)(std::string_view item, term_visitor visit) = nullptr;
  /// Gives a map of what `cluster.status` shows beside its own.
  void (*status)(front& node, reply done) = nullptr;
  /// Called about a hundred times a second, on one thread, and once more when the node stops.
  std::function<void(front& node, bool is_last)> pulse = {};
  /// Adds to the node's metrics.
  std::function<void(measurements& out)> measure = {};
  /// Sees each request from outside, once there are services. It may wrap `done`.
  std::function<void(front& node, const sighting& seen, reply& done)> witness = {};
};

} // namespace troupe
