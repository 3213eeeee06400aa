#include "actors/profile/cursor.hpp"
#include "actors/survey/group_counts.hpp"
#include "actors/survey/user_survey.hpp"

namespace troupe {
namespace {

constexpr std::size_t most_group_fields = 4;
/// With more, reading everything is as quick as looking each up.
constexpr std::size_t most_terms = 100;

/// One of the things that `by` names.
struct group_field : grouping {
  explicit group_field(const std::string& given)
      : grouping{named(given)}, name{given == "count" || given == "users" ? "attrs." + given : given} {}

  std::string name;
};

struct found_event {
  auto place() const { return std::tuple{time, std::string_view{user}, std::string_view{id}}; }

  moment time;
  std::string user;
  std::string id;
  std::string shown;
};

/// Counts the events that match, and gives either the newest of them or their groups. After its time, a
/// cursor has the length of the last event's user, a colon, that user and the event's id.
class search_survey final : public user_survey {
public:
  explicit search_survey(const survey_terms& asked)
      : user_survey{asked}, wanted_{asked.filter_in(asked.request)},
        period_{read_period(asked.request, asked.defs.zone)}, targets_{asked.request["target"].ids()},
        limit_{asked.limit(100, asked.request["by"] ? limits::groups : limits::events_per_page)} {
    const field& request = asked.request;
    actions_ = wanted_.actions;
    if (request["target"] && targets_.empty())
      request["target"].fail("is an empty list; leave it out to take every target");
    for (const field& each : request["by"].one_or_many())
      if (by_.emplace_back(each.id()).name != "user")
        asked.reader.check_may_see(by_.back().part);
    for (const std::string_view name : {"user", "day", "hour"})
      if (request["where"][name])
        request["where"][name].fail(
            fmt::format("is only for `by`; use profile.events, `from` and `to`, or attrs.{} for an attr", name));
    if (by_.size() > most_group_fields)
      request["by"].fail(fmt::format("names more than {} fields", most_group_fields));
    if (request["cursor"] && !by_.empty())
      request["cursor"].fail("is for events, and with `by` there are groups instead");
    if (request["cursor"])
      read_end(request["cursor"]);
  }

  bool plan(survey_plan& next) override {
    next.terms = targets_;
    for (const condition& test : wanted_.conditions)
      if (next.terms.empty() && test.subject.which == event_field::part::target && test.how == condition::test::eq &&
          std::ranges::all_of(test.operands, [](const std::string& each) { return value{each}.is_string(); }))
        for (const std::string& operand : test.operands)
          next.terms.emplace_back(value{operand}.text());
    if (next.terms.size() > most_terms)
      next.terms.clear();
    return user_survey::plan(next);
  }

  std::string own_part() override {
    keep_newest();
    collector events;
    for (const found_event& each : events_)
      events.add().put_list(each.time, each.user, each.id, raw{each.shown});
    return pack_list(count_, users_, listable_, raw{events.as_list()}, raw{groups_.packed()});
  }

  void merge(value part) override {
    count_ += part.item(0).natural();
    users_ += part.item(1).natural();
    listable_ += part.item(2).natural();
    for (const value each : part.item(3).items())
      add({moment_of(each.item(0)), std::string{each.item(1).text()}, std::string{each.item(2).text()},
           std::string{each.item(3).packed()}});
    groups_.merge(part.item(4));
  }

  void conclude(front& /*node*/, std::span<const std::string> /*users*/, reply done) override {
    collector members;
    members.add().put_all("count", count_);
    members.add().put_all("users", users_);
    by_.empty() ? add_page(members) : add_groups(members);
    add_caveats(members, period_);
    done(members.as_map());
  }

private:
  void read_end(const field& cursor) {
    const auto [time, rest] = read_cursor(cursor);
    std::size_t length = 0;
    const std::string_view names{std::from_chars(rest.data(), rest.data() + rest.size(), length).ptr,
                                 rest.data() + rest.size()};
    if (!names.starts_with(':') || length >= names.size())
      cursor.fail("is not one that this command gave");
    end_ = {time, std::string{names.substr(1, length)}, std::string{names.substr(1 + length)}, {}};
  }

  bool take(context& host, profile& user) override {
    const std::uint64_t before = count_;
    groups_.next_user();
    user.past().scan(host, period_, event_log::order::falling, asked_.now, [&](const stored_event& held) {
      if ((!targets_.empty() && !std::binary_search(targets_.begin(), targets_.end(), held.target())) ||
          !wanted_.matches(held))
        return true;
      ++count_;
      by_.empty() ? consider(host.key(), held) : count_in_groups(host.key(), held);
      return true;
    });
    users_ += count_ > before ? 1U : 0U;
    return true;
  }

  void consider(std::string_view user, const stored_event& held) {
    const std::tuple place{held.time(), user, held.id()};
    if (end_ && place >= end_->place())
      return;
    ++listable_;
    if (limit_ == 0 || (floor_ && place < floor_->place()))
      return;
    packer shown;
    held.put(shown, user, asked_.reader.mask);
    add({held.time(), std::string{user}, std::string{held.id()}, shown.take()});
  }

  void add(found_event next) {
    if (floor_ && next.place() < floor_->place())
      return;
    bytes_ += events_.emplace_back(std::move(next)).shown.size();
    if (events_.size() > 2 * limit_ || bytes_ > 2 * limits::read_bytes)
      keep_newest();
  }

  void keep_newest() {
    std::ranges::sort(events_, std::greater{}, &found_event::place);
    std::size_t kept = 0;
    for (bytes_ = 0; kept < std::min(limit_, events_.size()) && bytes_ < limits::read_bytes; ++kept)
      bytes_ += events_[kept].shown.size();
    if (kept < events_.size() && kept > 0)
      floor_ = events_[kept - 1];
    events_.resize(kept);
  }

  void count_in_groups(std::string_view user, const stored_event& held) {
    keys_.assign(1, {});
    for (const group_field& each : by_) {
      std::vector<std::string> values = values_of(each, user, held);
      if (keys_.size() * values.size() > limits::groups)
        refuse("one event is in more than {} groups", limits::groups);
      for (const std::string& start : std::exchange(keys_, {}))
        for (const std::string& next : values)
          keys_.push_back(start + next);
    }
    for (const std::string& key : keys_)
      groups_.add(key);
  }

  std::vector<std::string> values_of(const group_field& wanted, std::string_view user, const stored_event& held) const {
    const calendar& zone = asked_.defs.zone;
    if (wanted.name == "user")
      return {pack(user)};
    if (wanted.in != grouping::unit::none)
      return {wanted.in == grouping::unit::day ? pack(zone.day_of(held.time())) : pack(zone.hour_of(held.time()))};
    std::vector<std::string> values;
    for (const value item : held.get(wanted.part).each())
      values.push_back(canonical(item));
    if (values.empty())
      values.push_back(pack(std::nullopt));
    return values;
  }

  void add_page(collector& members) {
    keep_newest();
    collector page;
    for (const found_event& each : events_)
      page.add().put(raw{each.shown});
    members.add().put_all("events", raw{page.as_list()});
    std::optional<std::string> cursor;
    if (!events_.empty() && listable_ > events_.size())
      cursor = make_cursor(events_.back().time,
                           fmt::format("{}:{}{}", events_.back().user.size(), events_.back().user, events_.back().id));
    members.add().put_all("cursor", cursor);
  }

  void add_groups(collector& members) const {
    collector rows;
    groups_.each_top(limit_, [&](std::string_view key, const group_counts::figures& own) {
      packer& out = rows.add().map(by_.size() + 2);
      sequence in{key};
      for (const group_field& each : by_)
        each.in == grouping::unit::day ? out.put_all(each.name, asked_.defs.zone.format(enum_of<day>(in.take())))
                                       : out.put_all(each.name, in.take());
      out.put_all("count", own.count, "users", own.users);
    });
    members.add().put_all("groups", raw{rows.as_list()});
    members.add().put_all("group_count", groups_.size());
  }

  filter wanted_;
  interval period_;
  std::vector<std::string> targets_;
  std::size_t limit_;
  std::vector<group_field> by_;
  std::optional<found_event> end_;

  std::uint64_t count_ = 0;
  std::uint64_t users_ = 0;
  std::uint64_t listable_ = 0; ///< Those that come after the cursor.
  std::vector<found_event> events_;
  std::size_t bytes_ = 0;
  std::optional<found_event> floor_; ///< No older one can be on the page.
  group_counts groups_;
  std::vector<std::string> keys_;
};

} // namespace

std::unique_ptr<user_survey> make_search_survey(const survey_terms& asked) {
  return std::make_unique<search_survey>(asked);
}

} // namespace troupe
