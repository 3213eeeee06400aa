#include "actors/audit/audit_trail.hpp"

#include "actors/stream/messages.hpp"
#include "schemas/json.hpp"

namespace troupe {
namespace {

constexpr std::size_t record_bytes = 8 * kib;
constexpr std::size_t most_open = 1000;

/// The ids that a request names, packed one after another. No field that can hold a secret is among them.
std::string subjects_of(const sighting& seen) {
  constexpr std::array<std::string_view, 14> naming{"user",    "users", "terminal_no", "agent_id", "stream",
                                                    "group",   "table", "key",         "node",     "name",
                                                    "feature", "query", "pipeline",    "subject"};
  // A stranger's words could be anything, and as many as it likes.
  if (seen.from == nullptr)
    return {};
  packer found;
  if (!seen.from->only_user.empty())
    return found.put(seen.from->only_user).take();
  for (const auto [key, content] : seen.fields.members())
    if (std::ranges::find(naming, key.text()) != naming.end() && content.size() <= limits::users_per_query)
      for (const value id : content.each())
        if (id.is_number() || (id.is_string() && id.text().size() <= limits::id_bytes))
          found.put(id);
  // A question about all users has only itself to show.
  const bool is_survey = seen.command.name.starts_with("event.") || seen.command.name == "profile.segment";
  std::size_t count = 0;
  for (const auto [key, content] :
       (is_survey && seen.command.needs == permission::read ? seen.fields : value{}).members())
    if (constexpr std::size_t most_fields = 16; ++count <= most_fields)
      found.put(printable(fmt::format("{}={}", key.text().substr(0, 32), to_json(content)).substr(0, kib)));
  return found.take();
}

/// Those that only the answer has.
std::string subjects_in(const command_spec& command, const answer& outcome) {
  packer found;
  if (outcome && command.name == "cluster.apply")
    for (const value change : value{*outcome}["changes"].items())
      found.put(change["entry"]);
  return found.take();
}

} // namespace

std::vector<audit_trail::record> audit_trail::record::add(std::string_view packed_subjects, moment now) {
  std::vector<record> full;
  ++count;
  first = std::min(first, now);
  last = std::max(last, now);
  for (sequence in{packed_subjects}; !in.done();) {
    if (bytes >= record_bytes)
      full.push_back(std::exchange(*this, {now, now}));
    if (const auto [added, is_new] = subjects.insert(text_of(in.take())); is_new)
      bytes += added->size() + 2;
  }
  return full;
}

std::string audit_trail::piece_of(front& node, const heading& key, const record& whole) {
  std::vector<std::string_view> subjects{whole.subjects.begin(), whole.subjects.end()};
  std::ranges::sort(subjects);
  const std::string item =
      pack_map("id", fmt::format("{:016x}", node.random()), "time", whole.first, "until", whole.last, "node",
               node.name(), "service", key.service.empty() ? std::nullopt : std::optional{key.service}, "client",
               key.client, "command", key.command->name, "outcome", key.failure ? name_of(*key.failure) : "ok", "count",
               whole.count, "subjects", subjects);
  return pack_append(node.now().wall, {}, true, item, whole.last);
}

void audit_trail::add(front& node, const heading& key, std::string_view subjects) {
  const moment now = node.now().wall;
  std::unique_lock lock{mutex_};
  const bool has_room = open_.size() < most_open || open_.contains(key);
  record alone;
  std::vector<record> full = (has_room ? open_[key] : alone).add(subjects, now);
  lock.unlock();
  if (!has_room)
    full.push_back(std::move(alone));
  for (const record& each : full)
    node.emit({stream_kind_id, std::string{audit_stream}}, piece_of(node, key, each));
}

void audit_trail::store(front& node, const heading& key, std::string_view subjects, absl::AnyInvocable<void()> then) {
  record last;
  std::vector<record> records = last.add(subjects, node.now().wall);
  records.push_back(std::move(last));
  std::vector<std::string> pieces;
  write_batch batch;
  for (const record& each : records)
    batch.add(stream_kind_id, audit_stream, pieces.emplace_back(piece_of(node, key, each)));
  node.write(std::move(batch), [&node, pieces = std::move(pieces),
                                then = std::move(then)](const result<std::vector<verdict>>& stored) mutable {
    for (const std::string& piece : stored ? std::span<const std::string>{} : pieces)
      node.emit({stream_kind_id, std::string{audit_stream}}, piece);
    then();
  });
}

void audit_trail::witness(front& node, const sighting& seen, reply& done) {
  if (seen.command.needs == permission::open && seen.command.name != "auth")
    return;
  heading key{&seen.command, seen.from == nullptr ? "" : seen.from->name, std::string{seen.client}};
  const departure gone = done.caller();
  auto on_answer = [this, &node, key = std::move(key), subjects = subjects_of(seen),
                    done = std::move(done)](answer outcome) mutable {
    const command_spec& command = *key.command;
    if (command.name == "auth")
      key.service = outcome ? value{*outcome}["service"].text() : "";
    if (!outcome)
      key.failure = outcome.error().code;
    subjects += subjects_in(command, outcome);
    // A bulky command only looks, or is one step of many.
    if (command.needs < permission::admin || command.bulky ||
        (!outcome && outcome.error().code <= error_code::unavailable)) {
      add(node, key, subjects);
      return done(std::move(outcome));
    }
    store(node, key, subjects,
          [outcome = std::move(outcome), done = std::move(done)]() mutable { done(std::move(outcome)); });
  };
  done = reply{std::move(on_answer), gone};
}

void audit_trail::flush(front& node, bool is_last) {
  const instant now = node.now().steady;
  if (now < next_flush_ && !is_last)
    return;
  next_flush_ = now + 1s;
  std::unique_lock lock{mutex_};
  const auto due = std::exchange(open_, {});
  lock.unlock();
  std::multimap<moment, std::string> pieces;
  for (const auto& [key, whole] : due)
    pieces.emplace(whole.first, piece_of(node, key, whole));
  for (const auto& each : pieces)
    node.emit({stream_kind_id, std::string{audit_stream}}, each.second);
}

} // namespace troupe
