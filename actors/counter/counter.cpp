#include "actors/counter/counter.hpp"

namespace troupe {
namespace {

constexpr kind_id counter_kind_id{10};

/// An addition comes again within seconds after a failover, and a caller's own tries have the rest of this.
constexpr duration ids_kept = 5min;
constexpr std::size_t most_ids = 10'000;
/// With the two above, this keeps a counter from overflowing for thousands of years.
constexpr std::int64_t most_added = 1'000'000;

/// A journal item is an addition: its time, its id and its amount. The time is in the item, and is never read from the
/// host, so that every copy and every replay forgets the same ids.
class named_counter final : public entity {
public:
  void restore(std::string_view state) override {
    sequence saved{state};
    total_ = saved.take().integer();
    while (!saved.done())
      remember(take_addition(saved));
  }

  verdict apply(context& /*host*/, std::string_view item) override {
    sequence in{item};
    const addition next = take_addition(in);
    forget_before(next.time - ids_kept);
    if (const auto known = amounts_.find(next.id); known != amounts_.end())
      return known->second == next.amount ? verdict::repeated : verdict::conflict;
    // To forget an id early instead could count it twice.
    if (amounts_.size() == most_ids)
      return verdict::no_room;
    total_ += next.amount;
    remember(next);
    return verdict::applied;
  }

  void save(context& /*host*/, snapshot& out) override {
    out.state.put(total_);
    for (const auto& [time, known] : by_time_)
      out.state.put_all(time, known->first, known->second);
  }

  void attend(context& /*host*/) override {}
  void handle(context& /*host*/, value /*message*/, reply& done) override { done(pack_map("value", total_)); }
  std::size_t memory() const override { return sizeof *this + amounts_.size() * 160 + id_bytes_; }
  std::string inspect(context& /*host*/) override { return pack_map("value", total_, "ids", amounts_.size()); }

private:
  using amounts = std::map<std::string, std::int64_t, std::less<>>;

  struct addition {
    moment time;
    std::string_view id;
    std::int64_t amount;
  };

  static addition take_addition(sequence& in) { return {moment_of(in.take()), in.take().text(), in.take().integer()}; }

  void remember(const addition& made) {
    by_time_.emplace(made.time, amounts_.emplace(made.id, made.amount).first);
    id_bytes_ += made.id.size();
  }

  void forget_before(moment time) {
    for (auto at = by_time_.begin(); at != by_time_.end() && at->first < time; at = by_time_.erase(at)) {
      id_bytes_ -= at->second->first.size();
      amounts_.erase(at->second);
    }
  }

  std::int64_t total_ = 0;
  amounts amounts_; ///< Of the recent additions, by id.
  std::multimap<moment, amounts::iterator> by_time_;
  std::size_t id_bytes_ = 0;
};

void add_to_counter(front& node, const field& request, reply& done) {
  const std::int64_t amount = request["by"] ? request["by"].whole(-most_added, most_added) : 1;
  write_batch batch;
  batch.add(counter_kind_id, request["name"].id(), pack(node.now().wall, request["id"].id(), amount));
  done.mark_doubtful();
  node.write(std::move(batch), [done = std::move(done)](const result<std::vector<verdict>>& outcome) mutable {
    if (!outcome)
      return done(outcome.error());
    if (outcome->front() == verdict::conflict)
      return done(error{error_code::bad_request, "conflict: this counter has had that id with another amount"});
    if (outcome->front() == verdict::no_room)
      return done(error{error_code::busy, fmt::format("a counter takes at most {} additions in {}", most_ids,
                                                      format_duration(ids_kept))});
    done.acknowledge();
  });
}

void get_counter(front& node, const field& request, reply& done) {
  node.ask({counter_kind_id, request["name"].id()}, pack_list(), std::move(done));
}

} // namespace

kind counter_kind() {
  constexpr field_spec name = needs("name", field_type::id, "Which counter.");
  const command_spec add{
      "counter.add",
      permission::write,
      "Adds to a counter, which takes up to 10,000 additions in 5 minutes.",
      {name, needs("id", field_type::id, "Names this addition. Sent again within 5 minutes, it counts once."),
       takes("by", field_type::any, "A whole number from -1,000,000 to 1,000,000. Default: 1.")},
      "nil"};
  const command_spec get{"counter.get", permission::read, "Gives a counter, which starts at 0.", {name}, "{value}"};
  return {.id = counter_kind_id,
          .name = "counter",
          .make = [] { return std::unique_ptr<entity>{std::make_unique<named_counter>()}; },
          .own_commands = {{add, add_to_counter}, {get, get_counter}}};
}

} // namespace troupe
