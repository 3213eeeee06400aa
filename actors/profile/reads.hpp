#pragma once

#include "actors/profile/history.hpp"

namespace troupe {

/// The one feature that a `profile.query` asks for, declared or not.
class asked_feature {
public:
  /// The definitions must outlive it. Throws a refusal.
  asked_feature(const field& request, const definitions& defs);

  void check_visible_to(const service_definition& reader) const;
  /// Packs a list of its value, and whether that is complete.
  void put(context& host, history& past, moment at, packer& out) const;

private:
  const feature_set& declared_;
  std::string name_;
  std::optional<feature> own_; ///< Unless it is just as it was declared.
};

/// What one user's actor answers to `profile.get`, `profile.query` and `profile.events`. These throw a refusal.
std::string get_features(context& host, history& past, const field& request, const service_definition& reader);
std::string query_feature(context& host, history& past, const field& request);
std::string list_events(context& host, history& past, const field& request, const service_definition& reader);

/// Refuses a request with a field, beside its users, that is too large to send to each of them.
void check_query_size(const field& request);

} // namespace troupe
