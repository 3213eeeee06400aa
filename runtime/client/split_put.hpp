#pragma once

#include "runtime/client/switchboard.hpp"
#include "schemas/joint_failure.hpp"

namespace troupe {

/// An `event.put` as one request for each owner, and their answers as one.
class split_put {
public:
  struct part {
    std::optional<shard_id> shard; ///< Of its first event.
    std::vector<std::size_t> indexes = {};
    collector events = {};
  };

  /// There are no parts if the request is to go whole, to any node.
  split_put(value fields, const switchboard& nodes);

  const std::vector<part>& parts() const { return parts_; }
  /// Once for each part.
  std::string take_fields(std::size_t index, value history);
  /// Gives the whole answer, once this was the last part.
  std::optional<answer> add(std::size_t index, const answer& outcome);

private:
  void count(const part& sent, value report);
  std::string report() const;

  std::vector<part> parts_;
  std::size_t answered_ = 0;
  joint_failure failure_;
  std::int64_t accepted_ = 0;
  std::int64_t duplicates_ = 0;
  std::int64_t filtered_ = 0;
  std::map<std::size_t, std::string> rejected_;
  std::map<std::string, std::int64_t> warnings_;
};

} // namespace troupe
