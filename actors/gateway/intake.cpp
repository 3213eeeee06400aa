#include "actors/gateway/intake.hpp"

#include "actors/gateway/consignment.hpp"
#include "actors/table/table.hpp"
#include "schemas/json.hpp"
#include "schemas/limits.hpp"

#include <random>

namespace troupe {
namespace {

/// A function that is too slow for these is too slow for the rest of the batch.
constexpr int most_slow_events = 3;
constexpr std::uint32_t no_key = ~std::uint32_t{0};

/// Reads and transforms one batch. Each event goes through the steps until one needs rows, and waits there for the
/// rest.
class intake : public std::enable_shared_from_this<intake> {
public:
  intake(front& node, gateway_state& shared, const intake_options& options)
      : node_{node}, shared_{shared}, out_{std::make_shared<consignment>(node, shared, options)} {}

  void start(value events, consignment::completion then) {
    out_->then = std::move(then);
    const auto& steps = pipeline_.transform;
    if (options_.is_trial()) {
      report_.stages.resize(events.size());
      report_.destinations.resize(events.size());
    }
    const bool has_lua = std::any_of(steps.begin(), steps.end(),
                                     [](const auto& each) { return std::holds_alternative<lua_step>(each); });
    if (options_.pipeline.empty() && events.size() > 0 && out_->sheds(events.item(0)["action"].text()))
      return out_->finish(bulk_lane::overloaded());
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

  void guarded(absl::FunctionRef<void()> work) {
    try {
      work();
    } catch (const refusal& problem) {
      out_->finish(problem.reason());
    }
  }

  bool may_quote_masked() const {
    return has_rows_ && !(options_.writer->mask.empty() && options_.writer->only_user.empty());
  }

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
      reason_bytes_ += report_.rejected.emplace_back(index, problem.what()).second.size();
    }
    if (out_->bytes() + reason_bytes_ > limits::expanded_bytes)
      refuse("the batch grows past {}; send fewer events at once", format_bytes(limits::expanded_bytes));
  }

  void read_all(value events) {
    event current;
    std::size_t index = 0;
    for (const value sent : events.items()) {
      attempt(index, [&] {
        current.read(sent, defs_.zone);
        if (current.id.empty())
          current.id = current.keep(options_.id_stem.empty() ? make_id(out_->now) : options_.id_at(index));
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
      if (!apply_step(step, current, defs_.zone)) {
        ++report_.filtered;
        return;
      }
      note_stage(index, name_of(step), current);
    }
    out_->add(index, current);
  }

  void fetch_or_store() {
    if (waiting_.empty())
      return out_->send();
    const transform_step& step = pipeline_.transform[awaited_step_];
    const auto* lookup = std::get_if<lookup_step>(&step);
    const event_field& by = lookup != nullptr ? lookup->by : std::get<call_step>(step).by;
    std::vector<std::string> keys;
    absl::flat_hash_map<std::string, std::uint32_t> places;
    key_places_.clear();
    for (const waiting_event& each : waiting_) {
      std::string key = text_of(each.content.get(by));
      const auto [place, is_new] =
          places.try_emplace(key, key.empty() ? no_key : static_cast<std::uint32_t>(keys.size()));
      if (is_new && !key.empty())
        keys.push_back(std::move(key));
      key_places_.push_back(place->second);
    }
    shared_.rows.fetch(node_, defs_, step, std::move(keys), reply{[self = shared_from_this()](answer rows) {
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
        if (!fetched && on_failure == policy::reject && key != no_key)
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

  front& node_;
  gateway_state& shared_;
  std::shared_ptr<consignment> out_;
  const intake_options& options_ = out_->options;
  const definitions& defs_ = *out_->defs;
  const pipeline_definition& pipeline_ = out_->pipeline;
  intake_report& report_ = out_->report;

  std::forward_list<std::string> kept_; ///< What waiting events point into.
  std::vector<waiting_event> waiting_;
  std::vector<std::uint32_t> key_places_; ///< For each of them, among the keys that are being fetched.
  std::size_t awaited_step_ = 0;
  int slow_events_ = 0;
  bool has_rows_ = false;
  std::size_t reason_bytes_ = 0; ///< Of the rejections.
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
