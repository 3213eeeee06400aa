#include "actors/profile/cursor.hpp"
#include "actors/profile/feature_reader.hpp"
#include "actors/survey/user_survey.hpp"

namespace troupe {
namespace {

/// Users are listed by shard and then by key, so that a page need not look at the shards of the others.
struct list_place {
  auto operator<=>(const list_place&) const = default;

  shard_id shard;
  std::string_view user;
};

/// The users whose features meet a condition. A cursor is the moment, a colon, and the last user given.
class segment_survey final : public user_survey {
public:
  explicit segment_survey(const survey_terms& asked)
      : user_survey{asked}, at_{asked.at()},
        when_{asked.defs.features.read_when(asked.request["when"], asked.defs.zone)},
        limit_{asked.limit(100, limits::users_per_query)},
        counts_{asked.request["count"] ? asked.request["count"].boolean() : !asked.request["cursor"]} {
    const field& request = asked.request;
    for (const std::string& name : names_in(when_))
      asked.reader.check_may_see(asked.defs.features, name);
    if (request["features"] && request["features"].content().text() != "*")
      for (const std::string& name : names_.emplace(request["features"].ids()))
        asked.defs.features.named(name);
    if (request["changed_since"])
      since_ = request["changed_since"].time(asked.defs.zone);
    if (request["cursor"]) {
      std::tie(at_, first_user_) = read_cursor(request["cursor"]);
      first_shard_ = shard_of(first_user_);
      first_user_.push_back('\0');
    }
    next_shard_ = counts_ ? 0 : index_of(first_shard_);
    if (!counts_ && limit_ == 0)
      request["limit"].fail("is 0, and there is no count to give");
  }

  bool plan(survey_plan& next) override {
    const std::size_t end =
        counts_ ? shard_count : std::min(shard_count, next_shard_ + std::exchange(wave_, 2 * wave_));
    for (; next_shard_ < end && rows_.size() <= limit_ && bytes_ < limits::read_bytes && !cut_; ++next_shard_)
      next.shards.push_back(shard_at(next_shard_));
    return !next.shards.empty();
  }

  std::string own_part() override { return pack_list(count_, partial_, has_more_, raw{own_.as_list()}); }

  void merge(value part) override {
    count_ += part.item(0).natural();
    partial_ += part.item(1).natural();
    for (const value row : part.item(3).items())
      rows_.emplace_back(list_place{shard_of(row.item(0).text()), row.item(0).text()}, row);
    bytes_ += part.packed().size();
    if (part.item(2).boolean() && part.item(3).size() > 0)
      cut_ = std::min(cut_.value_or(rows_.back().first), rows_.back().first);
  }

  void conclude(front& /*node*/, std::span<const std::string> /*users*/, reply done) override {
    std::ranges::sort(rows_, {}, &decltype(rows_)::value_type::first);
    const bool has_features = static_cast<bool>(asked_.request["features"]);
    collector page;
    for (const auto& [place, row] : rows_) {
      // Past the end of a part that had more, some would be missing.
      if (page.count() == limit_ || page.size() > limits::read_bytes || (cut_ && place > *cut_))
        break;
      if (!has_features)
        page.add().put(place.user);
      else if (row.item(2).size() == 0)
        page.add().put_map("user", place.user, "features", row.item(1));
      else
        page.add().put_map("user", place.user, "features", row.item(1), "partial", row.item(2));
    }
    const bool has_more = page.count() > 0 && (cut_ || page.count() < rows_.size() || next_shard_ < shard_count);
    collector members;
    if (counts_)
      members.add().put_all("count", count_);
    members.add().put_all(has_features ? "profiles" : "users", raw{page.as_list()});
    members.add().put_all("cursor", has_more ? std::optional{make_cursor(at_, rows_[page.count() - 1].first.user)}
                                             : std::nullopt);
    members.add().put_all("at", at_);
    if (partial_ > 0)
      members.add().put_all("partial", partial_);
    add_caveats(members);
    done(members.as_map());
  }

private:
  std::string_view first_key_in(shard_id shard) const override {
    return !counts_ && shard == first_shard_ ? std::string_view{first_user_} : "";
  }

  bool take(context& host, profile& user) override {
    if (!user.past().is_known_at(host, at_) || (since_ && user.changed_at(host) < *since_))
      return true;
    feature_reader figures{host, user.past(), asked_.defs.features, {at_, asked_.now}};
    const bool is_member = figures.meets(when_);
    partial_ += figures.has_met_partial() ? 1U : 0U;
    count_ += is_member ? 1U : 0U;
    if (!is_member || has_more_ ||
        (!first_user_.empty() && list_place{shard_of(host.key()), host.key()} < list_place{first_shard_, first_user_}))
      return true;
    has_more_ = own_.count() == limit_ || own_.size() > limits::read_bytes;
    if (has_more_)
      return counts_;
    if (!asked_.request["features"]) {
      own_.add().put_list(host.key());
      return true;
    }
    packer& out = own_.add().list(3).put(host.key());
    out.put(figures.put_map(names_, asked_.reader, out));
    return true;
  }

  moment at_;
  std::vector<condition> when_;
  std::size_t limit_;
  bool counts_;
  std::optional<std::vector<std::string>> names_;
  std::optional<moment> since_;
  shard_id first_shard_{};
  std::string first_user_;

  std::size_t count_ = 0;
  std::size_t partial_ = 0;
  collector own_;
  bool has_more_ = false;

  std::size_t next_shard_ = 0;
  std::size_t wave_ = 4;
  std::vector<std::pair<list_place, value>> rows_;
  std::size_t bytes_ = 0;
  std::optional<list_place> cut_;
};

} // namespace

std::unique_ptr<user_survey> make_segment_survey(const survey_terms& asked) {
  return std::make_unique<segment_survey>(asked);
}

} // namespace troupe
