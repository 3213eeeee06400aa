#include "actors/gateway/letter_intake.hpp"

#include "actors/gateway/attr_uses.hpp"
#include "actors/gateway/event_maker.hpp"
#include "actors/stream/messages.hpp"
#include "schemas/encoding.hpp"
#include "schemas/limits.hpp"

namespace troupe {
namespace {

/// The events of some letters, and for each the record that it came from.
class parsed_letters final : private event_maker::receiver {
public:
  parsed_letters(const parse_definition& parse, std::string attr_uses)
      : parse_{parse}, attr_uses_{std::move(attr_uses)}, maker_{parse} {}

  void add(std::size_t index, const letter& whole) {
    if (whole.is_event)
      return add_event(index, whole);
    const bool is_encoded = !whole.is_decoded && !parse_.dialect.encoding.empty();
    try {
      const auto text = is_encoded ? transcode(whole.data, parse_.dialect.encoding, utf8) : std::nullopt;
      if (is_encoded && !text)
        refuse("it is not {}", parse_.dialect.encoding);
      const auto source = records_in(text ? *text : whole.data, parse_, value{attr_uses_});
      for (std::size_t count = 0; auto next = is_too_large() ? std::nullopt : source->next(); ++count) {
        records.push_back(
            {index,
             {std::string{source->preamble()} + next->text, false, whole.is_decoded || is_encoded, whole.source,
              whole.occurrence, count == 0 ? whole.key : fmt::format("{}#{}", whole.key, count), whole.is_history,
              whole.arrived, whole.attempts, whole.scope}});
        held_bytes_ += sizeof(origin) + records.back().alone.data.size();
        alike_.clear();
        maker_.make(*next, *this);
      }
    } catch (const refusal& problem) {
      records.push_back({index, whole});
      reject(problem.what());
    }
    if (is_too_large())
      refuse("the records come to more than {} once they are read; send fewer at once",
             format_bytes(limits::expanded_bytes));
  }

  struct origin {
    std::size_t index; ///< Of its letter.
    letter alone;
    bool has_failed = false;
  };

  std::vector<origin> records;
  collector events;
  std::vector<std::size_t> origins; ///< For each event, among the records.
  std::vector<std::pair<std::size_t, std::string>> rejected;
  std::size_t skipped = 0;

private:
  bool is_too_large() const { return held_bytes_ + events.size() > limits::expanded_bytes; }

  void add_event(std::size_t index, const letter& whole) {
    records.push_back({index, whole});
    take(with_default(value{whole.data}, "id", pack(id_for(0, 0))));
  }

  std::string id_for(std::uint64_t content, std::size_t index) override {
    const letter& from = records.back().alone;
    if (from.occurrence)
      return event_maker::id_by_content(content, *from.occurrence + alike_[content]++);
    return fmt::format("{:016x}.{}", hash_of(from.key, hash_of(from.data)), index);
  }

  void take(std::string_view packed_event) override {
    const letter& from = records.back().alone;
    // One that is replayed keeps the time at which it first came.
    if (from.attempts > 0 && !from.is_history)
      events.add().put(raw{with_default(value{packed_event}, "time", pack(from.arrived))});
    else
      events.add().put(raw{packed_event});
    origins.push_back(records.size() - 1);
  }

  void reject(std::string_view reason) override {
    held_bytes_ += sizeof rejected[0] + rejected.emplace_back(records.size() - 1, reason).second.size();
  }
  void skip() override { ++skipped; }

  const parse_definition& parse_;
  std::string attr_uses_;
  event_maker maker_;
  std::size_t held_bytes_ = 0; ///< Beside the events.
  absl::flat_hash_map<std::uint64_t, std::uint64_t> alike_;
};

/// Gives each record that made no event a place among those of a trial.
intake_report with_unparsed(intake_report report, const std::vector<std::size_t>& origins,
                            std::vector<std::pair<std::size_t, std::string>> failed) {
  std::ranges::reverse(failed);
  for (auto& [record, reason] : failed) {
    const std::ptrdiff_t place = std::ranges::lower_bound(origins, record) - origins.begin();
    report.stages.emplace(report.stages.begin() + place);
    report.destinations.emplace(report.destinations.begin() + place);
    for (auto& each : report.rejected)
      each.first += std::cmp_less(each.first, place) ? 0U : 1U;
    report.rejected.emplace_back(place, std::move(reason));
  }
  std::ranges::sort(report.rejected);
  return report;
}

} // namespace

void warn_of_letters(front& node, std::string_view stream, std::size_t count) {
  node.warn(fmt::format("records failed, and are in the stream {}", in_quotes(stream)), count);
}

void store_dead_letters(front& node, std::string_view pipeline, const std::vector<std::string>& pieces,
                        absl::AnyInvocable<void(const std::optional<error>&)> then) {
  if (pieces.empty())
    return then(std::nullopt);
  write_batch batch;
  const std::string stream = dead_letters_of(pipeline);
  for (const std::string& piece : pieces)
    batch.add(stream_kind_id, stream, piece);
  warn_of_letters(node, stream, pieces.size());
  node.write(std::move(batch), [then = std::move(then)](const result<std::vector<verdict>>& outcome) mutable {
    then(outcome ? std::nullopt : std::optional{outcome.error()});
  });
}

void take_letters(front& node, gateway_state& shared, const intake_options& options, const std::vector<letter>& letters,
                  absl::AnyInvocable<void(result<intake_report>)> then) {
  const auto defs = options.draft ? options.draft : node.defs();
  std::optional<parse_definition> plain;
  std::optional<parsed_letters> made;
  try {
    const pipeline_definition& pipeline = pipeline_named(*defs, options.pipeline);
    made.emplace(options.pipeline.empty() ? plain.emplace(parse_definition::read(field{value{}}, defs->zone))
                                          : pipeline.parse,
                 pipeline.parse.format == parse_definition::syntax::csv ? attr_uses_of(*defs, pipeline) : pack_map());
    for (std::size_t index = 0; index < letters.size(); ++index)
      made->add(index, letters[index]);
    if (options.is_charged)
      charge_events(node, shared, *options.writer, made->events.count() + made->rejected.size());
  } catch (const refusal& problem) {
    return then(problem.reason());
  }
  parsed_letters& parsed = *made;
  if (options.is_trial() && parsed.records.size() + parsed.events.count() > 2 * limits::events_per_trial)
    return then(
        error{error_code::bad_request, fmt::format("a sample has at most {} records", limits::events_per_trial)});
  const std::string events = parsed.events.as_list();
  intake_options charged = options;
  charged.is_charged = false;
  take_events(
      node, shared, charged, value{events},
      [&node, is_trial = options.is_trial(), name = options.pipeline, records = std::move(parsed.records),
       origins = std::move(parsed.origins), failed = std::move(parsed.rejected), skipped = parsed.skipped,
       then = std::move(then)](result<intake_report> outcome) mutable {
        if (!outcome)
          return then(std::move(outcome));
        intake_report& report = *outcome;
        if (is_trial)
          return then(with_unparsed(std::move(report), origins, std::move(failed)));
        for (auto& [index, reason] : std::exchange(report.rejected, {}))
          failed.emplace_back(origins[index], std::move(reason));
        std::stable_sort(failed.begin(), failed.end(),
                         [](const auto& left, const auto& right) { return left.first < right.first; });
        std::vector<std::string> pieces;
        for (auto& [record, reason] : failed) {
          if (!std::exchange(records[record].has_failed, true))
            pieces.push_back(records[record].alone.piece(*node.defs(), name, reason));
          const std::size_t index = records[record].index;
          const auto first = std::partition_point(records.begin(), records.end(),
                                                  [&](const auto& each) { return each.index < index; });
          const bool is_alone = first + 1 == records.end() || first[1].index != index;
          report.rejected.emplace_back(index,
                                       is_alone ? std::move(reason)
                                                : fmt::format("record {}: {}", &records[record] - &*first + 1, reason));
        }
        report.filtered += skipped;
        store_dead_letters(
            node, name, pieces,
            [outcome = std::move(outcome), then = std::move(then)](const std::optional<error>& failure) mutable {
              then(failure ? result<intake_report>{error{error_code::outcome_unknown, failure->message}}
                           : std::move(outcome));
            });
      });
}

} // namespace troupe
