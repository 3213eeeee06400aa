#include "actors/profile/intake.hpp"

#include "actors/gateway/transformer.hpp"
#include "actors/profile/field_audit.hpp"
#include "actors/profile/profile.hpp"
#include "schemas/limits.hpp"

#include <algorithm>
#include <random>

namespace troupe {
namespace {

/// Made-up ids rise, so that events with neither id nor time keep the order in which they came.
std::string make_id(moment now) {
  static const auto process = std::random_device{}();
  static std::atomic<std::uint64_t> last{0};
  const auto least = static_cast<std::uint64_t>(now.time_since_epoch().count()) << 20U;
  std::uint64_t seen = last.load();
  while (!last.compare_exchange_weak(seen, std::max(seen + 1, least))) {
  }
  return fmt::format("{:016x}{:08x}", std::max(seen + 1, least), process);
}

void check_time(moment time, const definitions& defs, moment now) {
  constexpr moment year_1900{std::chrono::sys_days{std::chrono::year{1900} / 1 / 1}};
  if (time > now + 24h)
    refuse("time {} is more than a day ahead", defs.zone.format(time));
  if (time < year_1900)
    refuse("time {} is before 1900", defs.zone.format(time));
  if (defs.keep && time <= now - *defs.keep)
    refuse("time {} is older than events.keep ({})", defs.zone.format(time), format_duration(*defs.keep));
}

/// What the answer needs to know once the journal has spoken.
struct receipt {
  std::string pack_answer(const std::vector<verdict>& verdicts);

  std::vector<std::pair<std::size_t, std::string>> rejected; ///< In order of index.
  warning_counts warnings;
};

std::string receipt::pack_answer(const std::vector<verdict>& verdicts) {
  collector refused;
  std::size_t index = 0;
  const auto reject = [&](std::string_view message) { refused.add().put_map("index", index, "message", message); };
  auto early = rejected.begin();
  const auto catch_up = [&] {
    for (; early != rejected.end() && early->first == index; ++early, ++index)
      reject(early->second);
  };
  for (const verdict outcome : verdicts) {
    catch_up();
    if (outcome == verdict::conflict)
      reject("conflict: this user has an event with the same id and other content");
    else if (outcome == verdict::expired)
      reject("this user's events of that time have passed events.keep");
    ++index;
  }
  catch_up();

  packer out;
  out.map(warnings.empty() ? 3 : 4);
  out.put_all("accepted", std::count(verdicts.begin(), verdicts.end(), verdict::applied), "duplicates",
              std::count(verdicts.begin(), verdicts.end(), verdict::repeated), "rejected", raw{refused.as_list()});
  if (!warnings.empty())
    out.put("warnings").list(warnings.size());
  for (const auto& [message, count] : warnings)
    out.put_map("message", message, "count", count);
  return out.take();
}

} // namespace

void put_events(front& node, const field& request, reply& done) {
  const std::shared_ptr<const definitions> defs = node.defs();
  const moment now = node.now().wall;
  transformer steps{*defs, request["pipeline"]};
  field_audit audit{*defs};
  write_batch batch;
  receipt notes;
  event current;
  packer item;
  std::size_t refusal_bytes = 0;
  for (const value sent : request["events"].list(limits::events_per_put).items()) {
    try {
      current.read(sent, defs->zone);
      if (current.user.starts_with(reserved_prefix))
        refuse("users that start with {} are troupe's own", in_quotes(reserved_prefix));
      const moment time = current.time.value_or(now);
      check_time(time, *defs, now);
      if (current.id.empty())
        current.id = current.keep(make_id(now));
      steps.apply(current);
      item.clear();
      const std::string_view body = profile::pack_item(item, current, time);
      if (item.size() + current.user.size() > limits::event_bytes)
        refuse("the event is larger than {} KiB", limits::event_bytes / kib);
      audit.check({time, current.id, body});
      batch.add(profile_kind_id, current.user, item.bytes());
    } catch (const refusal& problem) {
      refusal_bytes += notes.rejected.emplace_back(batch.count() + notes.rejected.size(), problem.what()).second.size();
    }
    if (batch.size() + refusal_bytes > limits::expanded_bytes)
      refuse("the batch grows past {}; send fewer events at once", format_bytes(limits::expanded_bytes));
  }
  steps.report(notes.warnings);
  audit.report(notes.warnings);
  for (const auto& [message, count] : notes.warnings)
    node.warn(message, count);

  if (batch.count() == 0)
    return done(notes.pack_answer({}));
  done.mark_doubtful();
  node.write(std::move(batch),
             [notes = std::move(notes), done = std::move(done)](const result<std::vector<verdict>>& verdicts) mutable {
               done(verdicts ? answer{notes.pack_answer(*verdicts)} : answer{verdicts.error()});
             });
}

} // namespace troupe
