#include "actors/gateway/intake.hpp"

#include "actors/gateway/field_audit.hpp"
#include "actors/profile/items.hpp"
#include "actors/stream/messages.hpp"
#include "actors/table/table.hpp"
#include "schemas/json.hpp"
#include "schemas/limits.hpp"
#include <random>

namespace troupe {
namespace {

/// A function that is too slow for these is too slow for the rest of the batch.
constexpr int most_slow_events = 3;
/// In a request with a user's token, and in a second.
constexpr std::int64_t most_user_events = 100;
constexpr std::uint32_t no_item = ~std::uint32_t{0};

void check_time(std::string_view action, moment time, const definitions& defs, moment now) {
  constexpr moment year_1900{std::chrono::sys_days{std::chrono::year{1900} / 1 / 1}};
  if (time > now + 24h)
    refuse("time {} is more than a day ahead", defs.zone.format(time));
  if (time < year_1900)
    refuse("time {} is before 1900", defs.zone.format(time));
  if (const retention::length kept = defs.keep.of(action); time <= retention::limit(kept, now))
    refuse("time {} is older than events.keep ({})", defs.zone.format(time), format_duration(kept.value_or(0ms)));
}

/// One batch. Each event goes through the steps until one needs rows, and waits there for the rest.
class intake : public std::enable_shared_from_this<intake> {
public:
  using completion = absl::AnyInvocable<void(result<intake_report>)>;

  intake(front& node, gateway_state& shared, const intake_options& options)
      : node_{node}, shared_{shared}, defs_{options.draft ? options.draft : node.defs()}, now_{node.now().wall},
        pipeline_{pipeline_named(*defs_, options.pipeline)}, options_{options},
        has_rules_{!options.is_history && pipeline_.has_rules && !defs_->rules.empty()}, audit_{*defs_} {
    const auto& senders = pipeline_.senders;
    if (!options_.stores() || std::ranges::all_of(senders, [](const auto& each) { return each.stream.empty(); }))
      return;
    tickets_[0].emplace(shared.feed, node, pack(options.pipeline, false));
    if (!defs_->core_actions.empty())
      tickets_[1].emplace(shared.feed, node, pack(options.pipeline, true));
  }

  void start(value events, completion then) {
    then_ = std::move(then);
    const auto& steps = pipeline_.transform;
    if (options_.is_trial()) {
      report_.stages.resize(events.size());
      report_.destinations.resize(events.size());
    }
    const bool has_lua = std::any_of(steps.begin(), steps.end(),
                                     [](const auto& each) { return std::holds_alternative<lua_step>(each); });
    if (options_.pipeline.empty() && events.size() > 0 && is_bulk(events.item(0)["action"].text()) && must_shed())
      return finish(bulk_lane::overloaded());
    if (!has_lua && std::none_of(steps.begin(), steps.end(), needs_rows))
      return guarded([&] { read_all(events); });
    kept_.emplace_front(events.packed());
    const auto read = [self = shared_from_this()] {
      self->guarded([&] { self->read_all(value{self->kept_.front()}); });
    };
    has_lua ? node_.run_aside(read) : read();
  }

private:
  struct waiting_event {
    std::size_t index;
    event content;
  };
  struct sent_event {
    std::uint32_t index;
    std::uint32_t volume_place;
    bool has_masked; ///< To tell a conflict from a duplicate would confirm a guess at that attr.
  };

  /// An event for a stream. It goes only if its profile, where it has one, takes it.
  struct outgoing {
    std::uint32_t item;
    std::string stream;
    std::string piece;
  };

  void guarded(absl::FunctionRef<void()> work) {
    try {
      work();
    } catch (const refusal& problem) {
      finish(problem.reason());
    }
  }

  void finish(result<intake_report> outcome) {
    for (auto& each : tickets_)
      each.reset();
    std::exchange(then_, nullptr)(std::move(outcome));
  }

  bool is_bulk(std::string_view action) const {
    return !defs_->core_actions.empty() && !std::ranges::binary_search(defs_->core_actions, action);
  }
  bool may_quote_masked() const {
    return has_rows_ && !(options_.writer->mask.empty() && options_.writer->only_user.empty());
  }
  bool must_shed() const { return options_.stores() && options_.can_retry && shared_.bulk.is_full(); }

  /// A refusal rejects the event, but `denied` refuses them all.
  template <class Work>
  void attempt(std::size_t index, Work work) {
    try {
      work();
    } catch (const refusal& problem) {
      if (problem.reason().code == error_code::denied)
        throw;
      slow_events_ += problem.reason().code == error_code::busy ? 1 : 0;
      report_.hides_reasons = report_.hides_reasons || may_quote_masked();
      bytes_ += report_.rejected.emplace_back(index, problem.what()).second.size();
    }
    if (batch_.size() + bytes_ > limits::expanded_bytes)
      refuse("the batch grows past {}; send fewer events at once", format_bytes(limits::expanded_bytes));
  }

  void read_all(value events) {
    event current;
    std::size_t index = 0;
    for (const value sent : events.items()) {
      attempt(index, [&] {
        current.read(sent, defs_->zone);
        if (current.id.empty())
          current.id = current.keep(options_.id_stem.empty() ? make_id(now_) : options_.id_at(index));
        note_stage(index, "parse", current);
        go_on(index, current, 0);
      });
      ++index;
    }
    fetch_or_store();
  }

  void note_stage(std::size_t index, std::string_view step, const event& current) {
    if (!options_.is_trial())
      return;
    packer out;
    current.put(out.map(2).put_all("step", step, "event"));
    report_.stages[index] += out.bytes();
  }

  /// May take the event away.
  void go_on(std::size_t index, event& current, std::size_t first_step) {
    for (std::size_t at = first_step; at < pipeline_.transform.size(); ++at) {
      const transform_step& step = pipeline_.transform[at];
      if (needs_rows(step)) {
        awaited_step_ = at;
        waiting_.push_back({index, std::exchange(current, {})});
        return;
      }
      if (slow_events_ >= most_slow_events && std::holds_alternative<lua_step>(step))
        refuse("lua: not run, since it ran out of time on {} events of this batch", most_slow_events);
      if (!apply_step(step, current, defs_->zone)) {
        ++report_.filtered;
        return;
      }
      note_stage(index, name_of(step), current);
    }
    admit(index, current);
  }

  void fetch_or_store() {
    if (waiting_.empty())
      return store();
    const transform_step& step = pipeline_.transform[awaited_step_];
    const auto* lookup = std::get_if<lookup_step>(&step);
    const event_field& by = lookup != nullptr ? lookup->by : std::get<call_step>(step).by;
    std::vector<std::string> keys;
    absl::flat_hash_map<std::string, std::uint32_t> places;
    key_places_.clear();
    for (const waiting_event& each : waiting_) {
      std::string key = text_of(each.content.get(by));
      const auto [place, is_new] =
          places.try_emplace(key, key.empty() ? no_item : static_cast<std::uint32_t>(keys.size()));
      if (is_new && !key.empty())
        keys.push_back(std::move(key));
      key_places_.push_back(place->second);
    }
    shared_.rows.fetch(node_, *defs_, step, std::move(keys), reply{[self = shared_from_this()](answer rows) {
                         self->node_.run_aside([self, rows = std::move(rows)]() mutable {
                           self->guarded([&] { self->take_rows(std::move(rows)); });
                         });
                       }});
  }

  void take_rows(answer fetched) {
    using policy = call_step::policy;
    const std::size_t at = awaited_step_;
    const transform_step& step = pipeline_.transform[at];
    const auto* lookup = std::get_if<lookup_step>(&step);
    const policy on_failure = lookup != nullptr ? policy::fail : std::get<call_step>(step).on_failure;
    if (!fetched && on_failure == policy::fail)
      throw refusal{fetched.error()};
    const value table = fetched ? value{kept_.emplace_front(std::move(*fetched))} : value{};
    std::vector<value> rows;
    for (const value row : table.item(1).items())
      rows.push_back(row);
    std::uint64_t misses = 0;
    auto place = key_places_.begin();
    has_rows_ = true;
    for (waiting_event& each : std::exchange(waiting_, {})) {
      const std::uint32_t key = *place++;
      attempt(each.index, [&] {
        if (!fetched && on_failure == policy::reject && key != no_item)
          refuse("{}", fetched.error().message);
        const value row = key < rows.size() ? rows[key] : value{};
        misses += row.is_nil() ? 1U : 0U;
        for_each_cell(table.item(0), row,
                      [&](std::string_view column, value cell) { each.content.add_looked_up(column, cell); });
        note_stage(each.index, name_of(step), each.content);
        go_on(each.index, each.content, at + 1);
      });
    }
    if (misses > 0)
      report_.warnings[!fetched            ? "a step was skipped: " + fetched.error().message
                       : lookup != nullptr ? fmt::format("table {} has no row for the event's {}",
                                                         in_quotes(lookup->table), printable(lookup->by.name()))
                                           : fmt::format("the call had nothing for the event's {}",
                                                         printable(std::get<call_step>(step).by.name()))] += misses;
    fetch_or_store();
  }

  void admit(std::size_t index, event& current) {
    check_not_reserved(current.user);
    const service_definition& writer = *options_.writer;
    if (!writer.may_use_action(current.action))
      writer.deny(fmt::format("may not report the action {}", in_quotes(current.action)));
    if (!writer.only_user.empty() && current.user != writer.only_user)
      writer.deny("has issued this token for another user");
    has_bulk_ = has_bulk_ || is_bulk(current.action);
    const moment time = current.time.value_or(now_);
    if (options_.does == intake_options::task::transform) {
      packer body;
      current.pack_body(body);
      bytes_ += report_.bodies.emplace_back(index, body.take()).second.size();
      return;
    }
    check_time(current.action, time, *defs_, now_);
    item_.clear();
    const std::size_t body_start = item_.put_all(time, current.id).size();
    current.pack_body(item_);
    check_event_size(item_.size() + current.user.size());
    const stored_event made{time, current.id, item_.bytes().substr(body_start)};
    const auto& senders = pipeline_.senders;
    const bool is_for_profile = std::any_of(senders.begin(), senders.end(), [&](const auto& each) {
      return each.stream.empty() && each.takes.matches(made);
    });
    const std::size_t earlier = outgoing_.size();
    if (tickets_[0] || options_.is_trial())
      send_to_streams(made, current.user, is_for_profile ? static_cast<std::uint32_t>(batch_.count()) : no_item);
    if (is_for_profile)
      send_to_profile(index, made, current.user);
    else
      ++(outgoing_.size() > earlier ? report_.accepted : report_.filtered);
    if (!options_.is_trial())
      return;
    report_.destinations[index].assign(is_for_profile ? 1 : 0, "profiles");
    for (const outgoing& each : std::span{outgoing_}.subspan(earlier))
      report_.destinations[index].push_back("stream " + each.stream);
  }

  void send_to_streams(const stored_event& made, std::string_view user, std::uint32_t item) {
    const std::size_t earlier = outgoing_.size();
    std::string piece;
    for (const sender_definition& sender : pipeline_.senders) {
      if (sender.stream.empty() || !sender.takes.matches(made))
        continue;
      std::string stream = sender.stream_for(made.action());
      if (std::ranges::any_of(std::span{outgoing_}.subspan(earlier),
                              [&](const outgoing& each) { return each.stream == stream; }))
        continue;
      if (piece.empty()) {
        packer shown;
        made.put(shown, user);
        piece = pack_append(now_, user, false, shown.bytes(), made.time());
      }
      bytes_ += piece.size();
      outgoing_.push_back({item, std::move(stream), piece});
    }
  }

  void send_to_profile(std::size_t index, const stored_event& made, std::string_view user) {
    audit_.check(made);
    const auto is_masked = [&](const std::string& name) { return !made.own_attrs()[name].is_nil(); };
    sent_.push_back({static_cast<std::uint32_t>(index), volume_.place_of(made.action(), made.time()),
                     std::ranges::any_of(options_.writer->mask, is_masked)});
    arrival_.clear();
    arrival_.put_all(profile_item::arrival, now_, raw{has_rules_ ? rules_for(*defs_, made, now_) : pack_list()},
                     raw{item_.bytes()});
    batch_.add(profile_kind_id, user, arrival_.bytes());
    if (options_.is_trial())
      report_.items.emplace_back(user, arrival_.bytes());
  }

  void store() {
    audit_.report(report_.warnings);
    if (!options_.stores())
      return conclude();
    if (has_bulk_ && must_shed())
      throw refusal{bulk_lane::overloaded()};
    for (const auto& [message, count] : report_.warnings)
      node_.warn(message, count);
    kept_.clear();
    tickets_.at(has_bulk_ ? 0 : 1).reset();
    if (batch_.count() == 0)
      return take_verdicts({});
    const auto then = [self = shared_from_this()](const result<std::vector<verdict>>& verdicts) {
      verdicts ? self->take_verdicts(*verdicts) : self->finish(verdicts.error());
    };
    has_bulk_ ? shared_.bulk.write(node_, std::move(batch_), then) : node_.write(std::move(batch_), then);
  }

  void take_verdicts(std::vector<verdict> verdicts) {
    for (std::size_t item = 0; item < verdicts.size(); ++item)
      if (verdicts[item] == verdict::applied)
        volume_.count(sent_[item].volume_place);
      else if (verdicts[item] == verdict::conflict && sent_[item].has_masked)
        verdicts[item] = verdict::repeated;
    shared_.volume.add(volume_, now_);
    for (std::size_t item = 0; item < verdicts.size(); ++item)
      if (verdicts[item] == verdict::conflict)
        report_.rejected.emplace_back(sent_[item].index,
                                      "conflict: this user has an event with the same id and other content");
      else if (verdicts[item] == verdict::expired)
        report_.rejected.emplace_back(sent_[item].index, "this user's events of that time have passed events.keep");
      else if (verdicts[item] != verdict::erased)
        ++(verdicts[item] == verdict::applied ? report_.accepted : report_.duplicates);
    if (const auto erased = static_cast<std::size_t>(std::ranges::count(verdicts, verdict::erased)); erased > 0) {
      report_.filtered += erased;
      report_.warnings["events from before their user was deleted were left out"] = erased;
    }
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

  void conclude() {
    std::sort(report_.rejected.begin(), report_.rejected.end());
    finish(std::move(report_));
  }

  front& node_;
  gateway_state& shared_;
  std::shared_ptr<const definitions> defs_;
  moment now_;
  const pipeline_definition& pipeline_;
  intake_options options_;
  bool has_rules_;
  field_audit audit_;
  /// Its places in the line for core actions and in that for the bulk lane, until it knows which it needs.
  std::array<std::optional<stream_feed::ticket>, 2> tickets_;
  completion then_;

  std::forward_list<std::string> kept_; ///< What waiting events point into.
  std::vector<waiting_event> waiting_;
  std::vector<std::uint32_t> key_places_; ///< For each of them, among the keys that are being fetched.
  std::size_t awaited_step_ = 0;
  int slow_events_ = 0;

  packer item_;
  packer arrival_;
  write_batch batch_;
  std::vector<sent_event> sent_; ///< For each of its items.
  volume_meter::tally volume_;
  bool has_bulk_ = false;
  bool has_rows_ = false;
  std::vector<outgoing> outgoing_;
  std::size_t bytes_ = 0; ///< Held beside the batch.
  intake_report report_;
};

} // namespace

const pipeline_definition& pipeline_named(const definitions& defs, const std::string& name) {
  static const pipeline_definition plain = pipeline_definition::read({}, field{value{}}, {});
  return name.empty() ? plain : *named_in(defs.pipelines, "pipeline", name);
}

std::string make_id(moment now) {
  static const auto process = std::random_device{}();
  static std::atomic<std::uint64_t> last{0};
  const auto least = static_cast<std::uint64_t>(now.time_since_epoch().count()) << 20U;
  std::uint64_t seen = last.load();
  while (!last.compare_exchange_weak(seen, std::max(seen + 1, least))) {
  }
  return fmt::format("{:016x}{:08x}", std::max(seen + 1, least), process);
}

void charge_events(front& node, gateway_state& shared, const service_definition& writer, std::size_t count) {
  const instant now = node.now().steady;
  if (!writer.only_user.empty()) {
    if (std::cmp_greater(count, most_user_events))
      refuse("with a user's token, a request has at most {} events", most_user_events);
    const std::shared_ptr<rate_gate> gate{std::shared_ptr<void>{},
                                          &shared.user_gates.at(hash_of(writer.only_user) % shared.user_gates.size())};
    rate_limit{most_user_events, gate}.charge(std::max<std::size_t>(count, 1), now, "events");
  }
  writer.event_rate.charge(count, now, "events");
}

void take_events(front& node, gateway_state& shared, const intake_options& options, value events,
                 absl::AnyInvocable<void(result<intake_report>)> then) {
  std::shared_ptr<intake> job;
  try {
    if (options.is_charged)
      charge_events(node, shared, *options.writer, events.size());
    job = std::make_shared<intake>(node, shared, options);
  } catch (const refusal& problem) {
    return then(problem.reason());
  }
  job->start(events, std::move(then));
}

} // namespace troupe
