#include "actors/gateway/replay.hpp"

#include "actors/gateway/letter_intake.hpp"
#include "actors/stream/kind.hpp"

namespace troupe {
namespace {

/// Reads the letters as the group `replay`, and acknowledges each batch once it is stored again.
class replayer : public std::enable_shared_from_this<replayer> {
public:
  replayer(front& node, gateway_state& shared, std::string pipeline, reply done)
      : node_{node}, shared_{shared}, pipeline_{std::move(pipeline)}, stream_{dead_letters_of(pipeline_)},
        done_{std::move(done)} {
    done_.mark_doubtful();
  }

  void read_next() {
    node_.ask({stream_kind_id, stream_}, pack_list(stream_verb::read, raw{asked_.packed()}),
              reply{[self = shared_from_this()](answer batch) {
                self->node_.run_aside(
                    [self, batch = std::move(batch)] { batch ? self->take(*batch) : self->fail(batch.error()); });
              }});
  }

private:
  void fail(const error& reason) {
    if (!batch_.empty())
      node_.ask({stream_kind_id, stream_},
                pack_list(stream_verb::release, asked_.group, value{batch_}.item(1), value{batch_}.item(2)), reply{});
    done_(replayed_ == 0
              ? reason
              : error{error_code::outcome_unknown,
                      fmt::format("it stopped after {} letters, and can be run again: {}", replayed_, reason.message)});
  }

  void take(const std::string& batch) {
    batch_ = batch;
    const value items = value{batch_}.item(0);
    asked_.edge = value{batch_}.item(3).integer();
    if (items.size() == 0)
      return done_(pack_map("replayed", replayed_, "accepted", total_.accepted, "duplicates", total_.duplicates,
                            "filtered", total_.filtered, "rejected", rejected_));
    for (const value item : items.items()) {
      letter found = letter::read(item);
      // The stream for no pipeline also has the letters for those that did not exist.
      const std::tuple key{std::string{item["pipeline"].text()}, found.is_history, found.scope};
      (groups_.contains(key) ? groups_.find(key) : groups_.emplace(key, std::vector<letter>{}))
          ->second.push_back(std::move(found));
    }
    replayed_ += items.size();
    take_group();
  }

  void take_group() {
    if (groups_.empty())
      return acknowledge();
    const auto& [pipeline, is_history, scope] = groups_.begin()->first;
    take_letters(node_, shared_, {.pipeline = pipeline, .is_history = is_history, .writer = writer_with(value{scope})},
                 groups_.begin()->second, [self = shared_from_this()](result<intake_report> outcome) {
                   self->node_.run_aside([self, outcome = std::move(outcome)] {
                     outcome ? self->count(*outcome) : self->take_refusal(outcome.error());
                   });
                 });
  }

  void count(const intake_report& report) {
    total_.accepted += report.accepted;
    total_.duplicates += report.duplicates;
    total_.filtered += report.filtered;
    rejected_ += report.rejected.size();
    groups_.erase(groups_.begin());
    take_group();
  }

  /// Letters that are too much together, or of which one is denied, may pass by halves.
  void take_refusal(const error& reason) {
    if (reason.code >= error_code::busy)
      return fail(reason);
    auto group = groups_.extract(groups_.begin());
    std::vector<letter>& letters = group.mapped();
    if (reason.code != error_code::not_found && letters.size() > 1) {
      const auto middle = letters.begin() + std::ssize(letters) / 2;
      groups_.emplace(group.key(), std::vector<letter>{letters.begin(), middle});
      groups_.emplace(group.key(), std::vector<letter>{middle, letters.end()});
      return take_group();
    }
    std::vector<std::string> pieces;
    pieces.reserve(letters.size());
    for (const letter& each : letters)
      pieces.push_back(each.piece(*node_.defs(), std::get<0>(group.key()), reason.message));
    rejected_ += pieces.size();
    store_dead_letters(node_, pipeline_, pieces, [self = shared_from_this()](const std::optional<error>& failure) {
      failure ? self->fail(*failure) : self->take_group();
    });
  }

  void acknowledge() {
    const std::string piece =
        pack_list(stream_item::acknowledge, asked_.group, value{batch_}.item(1), value{batch_}.item(2));
    write_to_stream(node_, stream_, piece, [self = shared_from_this()](const result<verdict>& outcome) {
      outcome ? self->read_next() : self->fail(outcome.error());
    });
  }

  front& node_;
  gateway_state& shared_;
  std::string pipeline_;
  std::string stream_;
  reply done_;
  stream_read asked_{.group = "replay", .limit = 1000};
  std::string batch_;
  std::multimap<std::tuple<std::string, bool, std::string>, std::vector<letter>> groups_;
  intake_report total_;
  std::size_t replayed_ = 0;
  std::size_t rejected_ = 0;
};

} // namespace

void replay(front& node, gateway_state& shared, const std::string& pipeline, reply done) {
  std::make_shared<replayer>(node, shared, pipeline, std::move(done))->read_next();
}

} // namespace troupe
