#pragma once

#include "actors/entity.hpp"
#include "actors/monitor/symptoms.hpp"

namespace troupe {

/// Turns symptoms into alerts that begin and end. What it stores lets another node take over without telling
/// anything twice.
class alert_book {
public:
  /// Takes what `stored` gave, or nothing.
  explicit alert_book(std::string_view stored);
  std::string stored() const;

  /// Gives an item for the stream for each alert that has begun or ended. They keep their ids if the same
  /// review is made again from what was stored before it.
  std::vector<std::string> review(const checkup& seen, const definitions& defs, moment now);

  /// A list, as `alert.list` gives it.
  std::string firing() const;
  void measure(measurements& out) const;

private:
  using alert_key = std::pair<alert, std::string>;

  struct alarm {
    std::string message;
    moment since;
  };

  std::optional<symptom> follow_moves(value status, const alert_settings& settings, moment now);
  std::string tell(const alert_key& key, std::string_view state, std::string_view message, moment now) const;

  std::uint64_t changes_ = 0;
  std::uint64_t moves_ = 0;
  moment moved_at_ = dawn;
  std::map<alert_key, alarm> firing_;
  std::map<alert_key, moment> pending_; ///< Not stored.
};

/// The note that has the book is named as the stream is.
void list_alerts(front& node, const command_request& request, reply& done);

} // namespace troupe
