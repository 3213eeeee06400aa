#include "actors/survey/group_counts.hpp"
#include "actors/survey/user_survey.hpp"
#include "schemas/json.hpp"

#include <deque>

namespace troupe {
namespace {

/// What users do next, after each event of some kind.
class paths_survey final : public user_survey {
public:
  explicit paths_survey(const survey_terms& asked)
      : user_survey{asked}, start_{asked.filter_in(asked.request)},
        period_{read_period(asked.request, asked.defs.zone)}, limit_{asked.limit(20, limits::groups)} {
    const field& request = asked.request;
    if (request["of"])
      of_ = event_field::named(request["of"].id());
    asked.reader.check_may_see(of_);
    // A path goes on through any action.
    asked.reader.check_may_see(filter{});
    if (request["length"])
      length_ = static_cast<std::size_t>(request["length"].whole(1, limits::steps));
    if (request["gap"])
      gap_ = request["gap"].length(0ms);
  }

  std::string own_part() override { return pack_list(starts_, users_, raw{paths_.packed()}); }

  void merge(value part) override {
    starts_ += part.item(0).natural();
    users_ += part.item(1).natural();
    paths_.merge(part.item(2));
  }

  void conclude(front& /*node*/, std::span<const std::string> /*users*/, reply done) override {
    collector rows;
    paths_.each_top(limit_, [&](std::string_view key, const group_counts::figures& own) {
      collector path;
      for (sequence in{key}; !in.done();)
        path.add().put(in.take());
      rows.add().put_map("path", raw{path.as_list()}, "count", own.count, "users", own.users);
    });
    collector members;
    members.add().put_all("count", starts_);
    members.add().put_all("users", users_);
    members.add().put_all("paths", raw{rows.as_list()});
    members.add().put_all("path_count", paths_.size());
    add_caveats(members, period_);
    done(members.as_map());
  }

private:
  struct open_path {
    std::string key;
    std::size_t steps = 0;
  };

  void close_all() {
    for (const open_path& each : open_)
      paths_.add(each.key);
    open_.clear();
  }

  void extend(value step) {
    const std::string packed = canonical(step);
    for (open_path& each : open_) {
      each.key += packed;
      ++each.steps;
    }
    if (open_.front().steps == length_) {
      paths_.add(open_.front().key);
      open_.pop_front();
    }
  }

  bool take(context& host, profile& user) override {
    const std::uint64_t before = starts_;
    moment last = dawn;
    paths_.next_user();
    // A path that starts within the period is followed past its end.
    user.past().scan(host, {period_.after, doomsday}, event_log::order::rising, asked_.now,
                     [&](const stored_event& held) {
                       if (held.time() - std::exchange(last, held.time()) > gap_)
                         close_all();
                       if (!open_.empty())
                         extend(held.get(of_));
                       if (held.time() <= period_.through && start_.matches(held)) {
                         ++starts_;
                         open_.emplace_back();
                       }
                       return held.time() <= period_.through || !open_.empty();
                     });
    close_all();
    users_ += starts_ > before ? 1U : 0U;
    return true;
  }

  filter start_;
  interval period_;
  std::size_t limit_;
  event_field of_{event_field::part::action, {}};
  std::size_t length_ = 3;
  duration gap_ = 30min;

  std::uint64_t starts_ = 0;
  std::uint64_t users_ = 0;
  group_counts paths_;
  std::deque<open_path> open_;
};

} // namespace

std::unique_ptr<user_survey> make_paths_survey(const survey_terms& asked) {
  return std::make_unique<paths_survey>(asked);
}

} // namespace troupe
