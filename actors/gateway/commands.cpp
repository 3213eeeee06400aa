#include "actors/gateway/commands.hpp"

#include "actors/gateway/attr_uses.hpp"
#include "actors/gateway/backfill.hpp"
#include "actors/gateway/letter_intake.hpp"
#include "actors/gateway/replay.hpp"
#include "actors/monitor/volume.hpp"
#include "actors/stream/messages.hpp"
#include "schemas/limits.hpp"

#include <absl/cleanup/cleanup.h>

namespace troupe {
namespace {

intake_options options_in(const command_request& request) {
  intake_options made{request["pipeline"] ? request["pipeline"].id() : request.from.only_pipeline,
                      request["history"].is_set()};
  if (!request.from.only_user.empty() && (made.pipeline != request.from.only_pipeline || made.is_history))
    request.from.deny("has issued this token for live events through another pipeline, or none");
  made.writer = request.from.shared_from_this();
  made.is_charged = true;
  return made;
}

auto answering(reply& done) {
  done.mark_doubtful();
  return [done = std::move(done)](const result<intake_report>& outcome) mutable {
    done(outcome ? answer{outcome->packed()} : answer{outcome.error()});
  };
}

/// Dead letters are replayed as if troupe itself had sent them, so what a service may not send must not become one.
void drop_notification(front& node, const service_definition& from) {
  node.warn(fmt::format("notifications from service {} were beyond its permissions or its rate, and were dropped",
                        in_quotes(from.name)),
            1);
}

/// Nobody hears the answer to a notification, so what fails goes to the dead letters.
void put_unanswered(front& node, gateway_state& shared, intake_options options, value events, reply& done) {
  try {
    charge_events(node, shared, *options.writer, events.size());
  } catch (const refusal&) {
    drop_notification(node, *options.writer);
    throw;
  }
  options.is_charged = false;
  options.id_stem = make_id(node.now().wall);
  options.can_retry = false;
  const auto defs = node.defs();
  const bool is_known = options.pipeline.empty() || defs->pipelines.contains(options.pipeline);
  auto keep_failures = [&node, defs, options, stream = dead_letters_of(is_known ? options.pipeline : ""),
                        sent = std::string{events.packed()}, arrived = node.now().wall,
                        done = std::move(done)](const result<intake_report>& outcome) mutable {
    // For the metrics and the audit trail, and last, since a node that stops waits only for open requests.
    const absl::Cleanup close = [&] { outcome ? done.acknowledge() : done(outcome.error()); };
    if (!outcome && outcome.error().code == error_code::denied)
      return drop_notification(node, *options.writer);
    std::size_t index = 0;
    std::size_t next = 0;
    for (const value each : value{sent}.items()) {
      const bool is_rejected = outcome && next < outcome->rejected.size() && outcome->rejected[next].first == index;
      ++index;
      if (outcome && !is_rejected)
        continue;
      const letter failed{with_default(each, "id", pack(options.id_at(index - 1))),
                          !each.is_nil(),
                          true,
                          "a notification",
                          std::nullopt,
                          fmt::format("{:x}", node.random()),
                          options.is_history,
                          arrived,
                          0,
                          scope_of(*options.writer)};
      node.emit(
          {stream_kind_id, stream},
          failed.piece(*defs, options.pipeline, outcome ? outcome->rejected[next++].second : outcome.error().message));
    }
    if (!outcome || next > 0)
      warn_of_letters(node, stream, outcome ? next : index);
  };
  take_events(node, shared, options, events, std::move(keep_failures));
}

void put_events(front& node, gateway_state& shared, const command_request& request, reply& done) {
  const intake_options options = options_in(request);
  const value events = request["events"].list(limits::events_per_put);
  if (!done.caller())
    return put_unanswered(node, shared, options, events, done);
  take_events(node, shared, options, events, answering(done));
}

std::string read_data(const field& given) {
  if (!given.content().is_string())
    given.fail("expected text or binary");
  return std::string{given.content().text()};
}

void put_records(front& node, gateway_state& shared, const command_request& request, reply& done) {
  const intake_options options = options_in(request);
  const std::string fresh_key = fmt::format("{:x}{:x}", node.random(), node.random());
  const moment now = node.now().wall;
  std::vector<letter> letters;
  for (const field& each : request["records"].items()) {
    each.allow({"data", "key", "source"});
    letters.push_back({read_data(each["data"]), false, false, each["source"] ? each["source"].text() : "", std::nullopt,
                       each["key"] ? each["key"].text() : fmt::format("{}.{}", fresh_key, letters.size()),
                       options.is_history, now, 0, scope_of(request.from)});
  }
  take_letters(node, shared, options, letters, answering(done));
}

void reject_records(front& node, gateway_state& shared, const command_request& request, reply& done) {
  const intake_options options = options_in(request);
  const auto defs = node.defs();
  const bool has_encoding = !named_in(defs->pipelines, "pipeline", options.pipeline)->parse.dialect.encoding.empty();
  std::vector<std::string> pieces;
  for (const field& each : request["letters"].items()) {
    each.allow({"data", "reason", "source", "occurrence", "key"});
    const auto occurrence =
        static_cast<std::uint64_t>(each["occurrence"] ? each["occurrence"].whole(0, std::int64_t{1} << 60) : 0);
    letter failed{.data = read_data(each["data"]),
                  .is_decoded = has_encoding && !each["key"],
                  .source = each["source"] ? each["source"].text() : "",
                  .is_history = options.is_history,
                  .arrived = node.now().wall,
                  .scope = scope_of(request.from)};
    if (each["key"])
      failed.key = each["key"].text();
    else
      failed.occurrence = occurrence;
    pieces.push_back(failed.piece(*defs, options.pipeline, each["reason"].text()));
  }
  charge_events(node, shared, request.from, pieces.size());
  done.mark_doubtful();
  store_dead_letters(node, options.pipeline, pieces,
                     [done = std::move(done)](const std::optional<error>& failure) mutable {
                       failure ? done(*failure) : done.acknowledge();
                     });
}

void test_pipeline(front& node, gateway_state& shared, const command_request& request, reply& done) {
  const intake_options options{request["pipeline"].id(), true, intake_options::task::trial};
  const value events = request["events"].list(limits::events_per_trial);
  take_events(node, shared, options, events, [done = std::move(done)](const result<intake_report>& outcome) mutable {
    done(outcome ? answer{pack_map("events", raw{outcome->packed_trial()}, "warnings", raw{outcome->packed_warnings()})}
                 : answer{outcome.error()});
  });
}

void describe_pipeline(front& node, const field& request, reply& done) {
  const auto defs = node.defs();
  const pipeline_definition& pipeline = *named_in(defs->pipelines, "pipeline", request["name"].id());
  packer out;
  put_plain(out.map(3).put("parse"), value{pipeline.written_parse});
  done(out.put_all("timezone", defs->zone.name(), "attrs", raw{attr_uses_of(*defs, pipeline)}).take());
}

void replay_letters(front& node, gateway_state& shared, const command_request& request, reply& done) {
  request.from.check_has_no_scope("pipeline.replay");
  const std::string pipeline = options_in(request).pipeline;
  pipeline_named(*node.defs(), pipeline);
  replay(node, shared, pipeline, std::move(done));
}

} // namespace

kind gateway_kind(const std::shared_ptr<gateway_state>& shared) {
  const auto with_state = [shared](auto work) -> command_handler {
    return [shared, work](front& node, const command_request& request, reply& done) {
      work(node, *shared, request, done);
    };
  };
  kind made = volume_kind();
  made.commands.insert({{"event.put", with_state(put_events)},
                        {"pipeline.put", with_state(put_records)},
                        {"pipeline.reject", with_state(reject_records)},
                        {"pipeline.test", with_state(test_pipeline)},
                        {"pipeline.replay", with_state(replay_letters)},
                        {"pipeline.get", describe_pipeline},
                        {"pipeline.backfill", with_state(backfill)}});
  made.pulse = [shared](front& node, bool is_last) {
    shared->bulk.advance(node, is_last);
    shared->volume.flush(node, is_last);
  };
  made.measure = [shared](measurements& out) {
    shared->volume.measure(out);
    out.push_back(
        {"troupe_bulk_waiting_events", "Events in the bulk lane.", static_cast<double>(shared->bulk.backlog())});
  };
  return made;
}

} // namespace troupe
