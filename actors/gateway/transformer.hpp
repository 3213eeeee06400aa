#pragma once

#include "schemas/definitions.hpp"

namespace troupe {

/// How many events each problem was found in.
using warning_counts = std::map<std::string, std::uint64_t>;

/// Applies a pipeline's transforms to the events of one batch.
class transformer {
public:
  /// Does nothing if `pipeline` is absent. The definitions must outlive it. Throws a refusal.
  transformer(const definitions& defs, const field& pipeline);

  void apply(event& subject);
  void report(warning_counts& into) const;

private:
  const definitions& defs_;
  const pipeline_definition* pipeline_ = nullptr;
  std::map<const lookup_step*, std::uint64_t> misses_;
};

} // namespace troupe
