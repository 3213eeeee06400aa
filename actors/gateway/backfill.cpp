#include "actors/gateway/backfill.hpp"

#include "actors/note/note.hpp"
#include "actors/profile/items.hpp"
#include "actors/profile/reads.hpp"
#include "actors/survey/event_walk.hpp"
#include "schemas/digest.hpp"

namespace troupe {
namespace {

struct backfill_progress {
  static backfill_progress read(std::string_view packed) {
    sequence in{packed};
    backfill_progress made{in.take().natural(), in.take().natural(), in.take().natural(), in.take().natural(),
                           std::string{in.take().text()}};
    while (!in.done())
      made.places.push_back(walk_place::read(in.take()));
    return made;
  }

  std::string packed() const {
    std::string out = pack(next_shard, scanned, changed, failed, first_failure);
    for (const walk_place& each : places)
      out += each.packed();
    return out;
  }

  void fail(std::string_view reason) {
    if (failed++ == 0)
      first_failure = reason;
  }

  bool is_done() const { return next_shard == shard_count && places.empty(); }

  std::size_t next_shard = 0;
  std::uint64_t scanned = 0;
  std::uint64_t changed = 0;
  std::uint64_t failed = 0;
  std::string first_failure = {};
  std::vector<walk_place> places = {};
};

/// The attrs that are being filled in are left out of what the pipeline is given. So its result does not
/// depend on an earlier run, and a step that is taken twice changes nothing.
class backfill_step : public std::enable_shared_from_this<backfill_step> {
public:
  backfill_step(front& node, gateway_state& shared, const field& request)
      : node_{node}, shared_{shared}, pipeline_{request["pipeline"].id()}, attrs_{read_mask(request["attrs"])},
        selection_{pack_map("action", request["action"].content(), "where", request["where"].content(), "from",
                            request["from"].content(), "to", request["to"].content())},
        restarts_{request["restart"].is_set()} {
    const auto defs = node.defs();
    check_query_size(request);
    filter::read(request, defs->zone);
    read_period(request, defs->zone);
    if (attrs_.empty())
      request["attrs"].fail("is an empty list");
    const pipeline_definition& pipeline = pipeline_named(*defs, pipeline_);
    if (pipeline.transform.empty())
      request["pipeline"].fail("has no `transform`, so it would add nothing");
    key_ = "backfill:" + id_from(pack(pipeline_, pipeline.transforming, attrs_, raw{selection_}));
  }

  void start(reply done) {
    done_ = std::move(done);
    read_note(node_, key_, next(&backfill_step::walk));
  }

private:
  /// Goes on aside with a result, or else answers with its error.
  template <class Result>
  absl::AnyInvocable<void(result<Result>)> next(void (backfill_step::*then)(const Result&)) {
    return [self = shared_from_this(), then](result<Result> outcome) {
      if (!outcome)
        return self->done_(self->has_written_ ? error{error_code::outcome_unknown, outcome.error().message}
                                              : outcome.error());
      self->node_.run_aside([self, then, given = std::move(*outcome)] { ((*self).*then)(given); });
    };
  }

  void walk(const note& known) {
    version_ = known.version;
    progress_ = restarts_ ? backfill_progress{} : backfill_progress::read(known.content);
    // A step is then about a thousand events, which is as many as a `call` may be asked about at once.
    while (progress_.places.size() < 4 && progress_.next_shard < shard_count)
      progress_.places.push_back({shard_at(progress_.next_shard++)});
    walk_events(node_, {selection_, attrs_, 24 * kib}, progress_.places, next(&backfill_step::transform));
  }

  void transform(const std::vector<walk_page>& pages) {
    pages_ = pages;
    progress_.places.clear();
    collector events;
    for (const walk_page& page : pages_) {
      if (!page.next.is_done)
        progress_.places.push_back(page.next);
      for (const value each : value{page.events}.items()) {
        events_.push_back(each);
        // A count of milliseconds is understood only from 1990 on.
        events.add().put_map("id", each["id"], "user", each["user"], "action", each["action"], "target", each["target"],
                             "time", calendar{}.format(moment_of(each["time"])), "attrs", each["attrs"]);
      }
    }
    progress_.scanned += events.count();
    take_events(node_, shared_, {pipeline_, true, intake_options::task::transform}, value{events.as_list().c_str()},
                next(&backfill_step::amend));
  }

  void amend(const intake_report& report) {
    for (const auto& each : report.rejected)
      progress_.fail(each.second);
    intake_report noted{.warnings = report.warnings};
    write_batch batch;
    for (const auto& [index, body] : report.bodies) {
      const stored_event made{{}, {}, body};
      std::array<collector, 2> added;
      for (const std::string& name : attrs_)
        if (const value own = made.own_attrs()[name], found = own.is_nil() ? made.looked_up_attrs()[name] : own;
            !found.is_nil())
          added.at(own.is_nil() ? 1 : 0).add().put_all(name, found);
      if (added[0].count() + added[1].count() == 0)
        ++noted.warnings["the pipeline gave none of those attrs"];
      const value given = events_[index];
      if (added[0].size() + added[1].size() + given.packed().size() > limits::event_bytes)
        progress_.fail("the event would be too large");
      else if (added[0].count() + added[1].count() > 0)
        batch.add(profile_kind_id, given["user"].text(),
                  pack(profile_item::amendment, node_.now().wall, given["time"], given["id"], raw{added[0].as_map()},
                       raw{added[1].as_map()}));
    }
    warnings_ = noted.packed_warnings();
    if (batch.count() == 0)
      return note_progress({});
    node_.write(std::move(batch), next(&backfill_step::note_progress));
  }

  void note_progress(const std::vector<verdict>& verdicts) {
    has_written_ = !verdicts.empty();
    progress_.changed += static_cast<std::uint64_t>(std::ranges::count(verdicts, verdict::applied));
    replace_note(node_, key_, version_, progress_.is_done() ? "" : progress_.packed(),
                 reply{next(&backfill_step::report)});
  }

  void report(const std::string& /*nil*/) {
    done_(pack_map("done", progress_.is_done(), "progress",
                   static_cast<double>(progress_.next_shard - progress_.places.size()) / shard_count, "scanned",
                   progress_.scanned, "changed", progress_.changed, "failed", progress_.failed, "first_failure",
                   progress_.failed > 0 ? std::optional{progress_.first_failure} : std::nullopt, "warnings",
                   raw{warnings_}));
  }

  front& node_;
  gateway_state& shared_;
  std::string pipeline_;
  std::vector<std::string> attrs_;
  std::string selection_;
  bool restarts_;
  std::string key_;
  reply done_;

  std::uint64_t version_ = 0;
  backfill_progress progress_;
  std::vector<walk_page> pages_;
  std::vector<value> events_;
  std::string warnings_;
  bool has_written_ = false;
};

} // namespace

void backfill(front& node, gateway_state& shared, const command_request& request, reply& done) {
  const auto step = std::make_shared<backfill_step>(node, shared, request);
  step->start(std::move(done));
}

} // namespace troupe
