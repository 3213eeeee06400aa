#include "runtime/shard/surveys.hpp"

#include <set>

namespace troupe {
namespace {

constexpr int most_surveys = 256;
/// A long survey then goes to the back of the queue, so that a short one does not wait for it.
constexpr duration survey_turn = 2ms;

/// It answers when the last of its legs ends.
class survey {
public:
  survey(const surroundings& node, value asked, reply done)
      : node{node}, of_kind{node.kind_of(enum_of<kind_id>(asked.item(0)))}, question{asked.item(1).text()},
        ends_{read_steady_clock() + duration_of(asked.item(2))}, done_{std::move(done)} {
    for (const value term : asked.item(3).items())
      terms.push_back(term_index::hash(of_kind.id, term.text()));
    if (++node.surveys > most_surveys)
      fail({error_code::busy, fmt::format("{} queries across users are under way", most_surveys)});
  }
  survey(const survey&) = delete;
  survey& operator=(const survey&) = delete;
  ~survey() {
    --node.surveys;
    if (failure_)
      done_(*failure_);
    else if (parts_.count() == legs)
      done_(parts_.as_list());
  }

  void fail(error reason) {
    const std::lock_guard lock{mutex_};
    failure_ = failure_.value_or(std::move(reason));
  }

  void add(std::string_view part) {
    const std::lock_guard lock{mutex_};
    parts_.add().put(blob{part});
  }

  /// Throws a refusal if it should not go on.
  void check() {
    if (read_steady_clock() > ends_ || done_.unheard())
      refuse(error_code::busy, "it did not finish within its `timeout`; allow it longer, or ask about less");
    if (const std::lock_guard lock{mutex_}; failure_)
      throw refusal{*failure_};
  }

  const surroundings& node;
  const kind& of_kind;
  std::string question;
  std::vector<std::uint32_t> terms;
  std::size_t legs = 0;

private:
  instant ends_;
  reply done_;
  std::mutex mutex_;
  collector parts_;
  std::optional<error> failure_;
};

/// One supervisor's share. It goes back and forth between that, which takes cuts, and the readers.
class survey_leg : public std::enable_shared_from_this<survey_leg> {
public:
  survey_leg(std::shared_ptr<survey> whole, supervisor& home, std::vector<portion> portions)
      : whole_{std::move(whole)}, home_{home}, portions_{std::move(portions)}, rest_{portions_} {}

  void ask_for_cut() {
    home_.post([self = shared_from_this()](roster& actors) { self->guarded([&] { self->take_cut(actors); }); });
  }

private:
  void guarded(absl::FunctionRef<void()> work) {
    try {
      work();
    } catch (const refusal& problem) {
      whole_->fail(problem.reason());
    } catch (const std::exception& problem) {
      if (dynamic_cast<const damage*>(&problem) != nullptr)
        whole_->node.is_damaged = true;
      whole_->fail(
          {error_code::unavailable, fmt::format("a {} cannot be read: {}", whole_->of_kind.name, problem.what())});
    }
  }

  void read_aside(void (survey_leg::*work)()) {
    whole_->node.readers.post([self = shared_from_this(), work] { self->guarded([&] { ((*self).*work)(); }); });
  }

  void take_cut(roster& actors) {
    whole_->check();
    const bool is_first = !defs_;
    if (is_first)
      defs_ = actors.shared_defs();
    const std::span<const portion> before = rest_;
    if (!is_first || whole_->terms.empty()) {
      cut_ = actors.take_cut(whole_->of_kind.id, rest_);
      cut_->defs = defs_;
      next_ = 0;
    }
    for (const portion& each : cut_ ? before.first(cut_->portions.size()) : before)
      if (!actors.serves(each.shard))
        throw refusal{not_now(fmt::format("shard {} has no owner that is ready", index_of(each.shard)))};
    read_aside(cut_ ? &survey_leg::read : &survey_leg::narrow);
  }

  /// Keeps only the entities that the index names.
  void narrow() {
    std::map<shard_id, std::set<std::string, std::less<>>> named;
    std::map<std::size_t, bool> is_indexed;
    const auto look_up = [&](std::size_t section) {
      return std::ranges::all_of(whole_->terms, [&](std::uint32_t term) {
        whole_->check();
        return whole_->node.index.find(section, term, [&](std::string_view key) { named[shard_of(key)].emplace(key); });
      });
    };
    for (portion& each : portions_) {
      const std::size_t section = term_index::section_of(each.shard);
      if (!is_indexed.contains(section))
        is_indexed[section] = look_up(section);
      if (const auto found = named.find(each.shard); is_indexed[section])
        found == named.end() ? each.keys.emplace() : each.keys.emplace(found->second.begin(), found->second.end());
    }
    std::erase_if(portions_, [](const portion& each) { return each.keys && each.keys->empty(); });
    rest_ = portions_;
    read();
  }

  void read() {
    if (!surveyor_)
      surveyor_ = whole_->of_kind.survey(value{whole_->question}, *defs_);
    const cut_view::limits limits{[this] { whole_->check(); }};
    bool needs_more = true;
    for (const instant turn_ends = read_steady_clock() + survey_turn;
         needs_more && cut_ && next_ < cut_->portions.size(); ++next_) {
      if (read_steady_clock() > turn_ends)
        return read_aside(&survey_leg::read);
      cut_view entities{*cut_, next_, limits};
      needs_more = surveyor_->look(entities);
    }
    cut_.reset();
    needs_more && !rest_.empty() ? ask_for_cut() : whole_->add(surveyor_->finish());
  }

  std::shared_ptr<survey> whole_;
  supervisor& home_;
  std::vector<portion> portions_;
  std::span<portion> rest_;
  std::shared_ptr<const definitions> defs_;
  std::unique_ptr<surveyor> surveyor_;
  std::unique_ptr<cut> cut_;
  std::size_t next_ = 0;
};

} // namespace

void run_survey(shard_host& shards, value asked, reply done) {
  const auto whole = std::make_shared<survey>(shards.around(), asked, std::move(done));
  std::map<supervisor*, std::vector<portion>> shares;
  for (const value each : asked.item(4).items()) {
    const auto shard = enum_of<shard_id>(each.item(0));
    portion& added = shares[&shards.supervisor_of(shard)].emplace_back(portion{shard});
    if (const value keys = each.item(1); keys.is_list()) {
      added.keys.emplace().reserve(keys.size());
      for (const value key : keys.items())
        added.keys->emplace_back(key.text());
      std::ranges::sort(*added.keys);
    }
  }
  whole->legs = shares.size();
  for (auto& [home, portions] : shares)
    std::make_shared<survey_leg>(whole, *home, std::move(portions))->ask_for_cut();
}

} // namespace troupe
