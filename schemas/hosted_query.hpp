#pragma once

#include "schemas/feature_set.hpp"
#include "schemas/script.hpp"
#include "schemas/sink.hpp"

namespace troupe {

/// A team's own logic, which `profile.query` runs by name.
struct hosted_query {
  static hosted_query read(const field& given, const feature_set& declared, const calendar& zone);

  std::string version;
  std::variant<script, http_target> logic;
  /// What it is given of each user: these features, and the newest `limit` events that `events` takes.
  std::vector<std::string> features = {};
  std::optional<feature> events = {};
  std::size_t limit = 1000;
  std::string written = {}; ///< Packed.
};

} // namespace troupe
