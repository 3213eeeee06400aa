#include "actors/gateway/consignment.hpp"

#include "actors/profile/items.hpp"
#include "actors/stream/messages.hpp"

namespace troupe {
namespace {

void check_time(std::string_view action, moment time, const definitions& defs, moment now) {
  if (time > now + most_ahead)
    refuse("time {} is more than a day ahead", defs.zone.format(time));
  if (time < year_1900)
    refuse("time {} is before 1900", defs.zone.format(time));
  if (const retention::length kept = defs.keep.of(action); time <= retention::limit(kept, now))
    refuse("time {} is older than events.keep ({})", defs.zone.format(time), format_duration(kept.value_or(0ms)));
}

} // namespace

consignment::consignment(front& node, gateway_state& shared, const intake_options& given)
    : options{given}, defs{given.draft ? given.draft : node.defs()}, pipeline{pipeline_named(*defs, given.pipeline)},
      now{node.now().wall}, node_{node}, shared_{shared},
      has_rules_{!given.is_history && pipeline.has_rules && !defs->rules.empty()}, audit_{*defs},
      masked_{options.writer->mask} {
  if (!options.stores() || std::ranges::all_of(pipeline.senders, [](const auto& each) { return each.stream.empty(); }))
    return;
  tickets_[0].emplace(shared.feed, node, pack(options.pipeline, false));
  if (!defs->core_actions.empty())
    tickets_[1].emplace(shared.feed, node, pack(options.pipeline, true));
}

void consignment::check_may_report(const event& finished) const {
  check_not_reserved(finished.user);
  const service_definition& writer = *options.writer;
  if (!writer.may_use_action(finished.action))
    writer.deny(fmt::format("may not report the action {}", in_quotes(finished.action)));
  if (!writer.only_user.empty() && finished.user != writer.only_user)
    writer.deny("has issued this token for another user");
}

void consignment::add(std::size_t index, const event& finished) {
  check_may_report(finished);
  has_bulk_ = has_bulk_ || is_bulk(finished.action);
  if (options.does == intake_options::task::transform) {
    packer body;
    finished.pack_body(body);
    bytes_ += report.bodies.emplace_back(index, body.take()).second.size();
    return;
  }
  const moment time = finished.time.value_or(now);
  check_time(finished.action, time, *defs, now);
  item_.clear();
  const std::size_t body_start = item_.put_all(time, finished.id).size();
  finished.pack_body(item_);
  check_event_size(item_.size() + finished.user.size());
  const stored_event made{time, finished.id, item_.bytes().substr(body_start)};
  const bool is_for_profile = std::ranges::any_of(
      pipeline.senders, [&](const auto& each) { return each.stream.empty() && each.takes.matches(made); });
  const std::size_t earlier = outgoing_.size();
  if (tickets_[0] || options.is_trial())
    add_for_streams(made, finished.user, is_for_profile ? static_cast<std::uint32_t>(batch_.count()) : no_item);
  if (is_for_profile)
    add_for_profile(index, made, finished.user);
  else
    ++(outgoing_.size() > earlier ? report.accepted : report.filtered);
  if (!options.is_trial())
    return;
  report.destinations[index].assign(is_for_profile ? 1 : 0, "profiles");
  for (const outgoing& each : std::span{outgoing_}.subspan(earlier))
    report.destinations[index].push_back("stream " + each.stream);
}

void consignment::add_for_streams(const stored_event& made, std::string_view user, std::uint32_t item) {
  const std::size_t earlier = outgoing_.size();
  std::string piece;
  for (const sender_definition& sender : pipeline.senders) {
    if (sender.stream.empty() || !sender.takes.matches(made))
      continue;
    std::string stream = sender.stream_for(made.action());
    if (std::ranges::any_of(std::span{outgoing_}.subspan(earlier),
                            [&](const outgoing& each) { return each.stream == stream; }))
      continue;
    if (piece.empty()) {
      packer shown;
      made.put(shown, user);
      piece = pack_append(now, user, false, shown.bytes(), made.time());
    }
    bytes_ += piece.size();
    outgoing_.push_back({item, std::move(stream), piece});
  }
}

void consignment::add_for_profile(std::size_t index, const stored_event& made, std::string_view user) {
  audit_.check(made);
  arrival_.clear();
  arrival_.put_all(profile_item::arrival, now, raw{has_rules_ ? rules_for(*defs, made, now) : pack_list()},
                   raw{item_.bytes()});
  batch_.add(profile_kind_id, user, arrival_.bytes());
  if (options.is_trial()) {
    report.items.emplace_back(user, arrival_.bytes());
    return;
  }
  sent_.push_back({static_cast<std::uint32_t>(index), volume_.place_of(made.action(), made.time())});
  masked_.add(user, made);
}

void consignment::send() {
  audit_.report(report.warnings);
  if (!options.stores())
    return conclude();
  if (has_bulk_ && must_shed())
    throw refusal{bulk_lane::overloaded()};
  for (const auto& [message, count] : report.warnings)
    node_.warn(message, count);
  tickets_.at(has_bulk_ ? 0 : 1).reset();
  if (batch_.count() == 0)
    return take_verdicts({});
  const auto take = [self = shared_from_this()](const result<std::vector<verdict>>& verdicts) {
    verdicts ? self->take_verdicts(*verdicts) : self->finish(verdicts.error());
  };
  front::written written = masked_.before(node_, take);
  has_bulk_ ? shared_.bulk.write(node_, std::move(batch_), std::move(written))
            : node_.write(std::move(batch_), std::move(written));
}

void consignment::take_verdicts(const std::vector<verdict>& verdicts) {
  std::size_t erased = 0;
  for (std::size_t item = 0; item < verdicts.size(); ++item)
    switch (const sent_event& sent = sent_[item]; verdicts[item]) {
    case verdict::applied:
      volume_.count(sent.volume_place);
      ++report.accepted;
      break;
    case verdict::conflict:
      report.rejected.emplace_back(sent.index, "conflict: this user has an event with the same id and other content");
      break;
    case verdict::expired:
      report.rejected.emplace_back(sent.index, "this user's events of that time have passed events.keep");
      break;
    case verdict::erased: ++erased; break;
    default: ++report.duplicates;
    }
  shared_.volume.add(volume_, now);
  report.filtered += erased;
  if (erased > 0)
    report.warnings["events from before their user was deleted were left out"] = erased;
  send_to_streams(verdicts);
}

void consignment::send_to_streams(const std::vector<verdict>& verdicts) {
  // A duplicate is sent again, since the request that stored it may have failed just here.
  stream_feed::pieces sent;
  for (const outgoing& each : outgoing_)
    if (each.item == no_item || verdicts[each.item] <= verdict::repeated)
      stream_feed::add(sent, each.stream, each.piece);
  if (sent.empty())
    return conclude();
  tickets_.at(has_bulk_ ? 1 : 0)
      ->submit(std::move(sent), [self = shared_from_this()](const std::optional<error>& failure) {
        failure ? self->finish(error{error_code::outcome_unknown, failure->message}) : self->conclude();
      });
}

void consignment::conclude() {
  std::sort(report.rejected.begin(), report.rejected.end());
  finish(std::move(report));
}

void consignment::finish(result<intake_report> outcome) {
  for (auto& each : tickets_)
    each.reset();
  std::exchange(then, nullptr)(std::move(outcome));
}

} // namespace troupe
