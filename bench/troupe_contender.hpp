#pragma once

#include "bench/contender.hpp"
#include "tests/support/test_cluster.hpp"

namespace troupe::bench {

class troupe_contender final : public contender {
public:
  /// `more` goes on after the three features in the cluster file.
  explicit troupe_contender(std::size_t nodes, std::string_view more = {});

  std::string name() const override { return "troupe"; }
  std::unique_ptr<line> connect() override;
  int process_id() override { return cluster["a"].id(); }
  std::filesystem::path folder() const override { return cluster.data("a"); }

  testing::test_cluster cluster;
};

} // namespace troupe::bench
