#pragma once

#include "actors/profile/history.hpp"

namespace troupe {

/// Works out one user's declared features for one moment.
class feature_reader {
public:
  struct moments {
    moment at;
    moment now;              ///< Decides which events are past `keep`.
    bool is_present = false; ///< `at` is `now`, and the user's actor will be asked again.
    /// That of a late event. A feature whose span has left it behind is worked out for this moment instead.
    std::optional<moment> cause = {};
  };

  feature_reader(context& host, history& past, const feature_set& declared, moments when)
      : host_{host}, past_{past}, declared_{declared}, when_{when} {}

  /// Returns false if events that it spans have expired uncounted.
  bool put(const declared_feature& subject, packer& out);
  /// Packs a map, in which those that `reader` may not see are nil. Without names, it has all of them.
  /// Returns those that are partial.
  std::vector<std::string> put_map(const std::optional<std::vector<std::string>>& names,
                                   const service_definition& reader, packer& out);
  bool meets(const std::vector<condition>& when);
  /// Whether `meets` has tested one that is partial.
  bool has_met_partial() const { return has_met_partial_; }

private:
  value input(const std::string& name);
  void put_formula(const formula& sum, packer& out);

  context& host_;
  history& past_;
  const feature_set& declared_;
  moments when_;
  std::map<std::string_view, std::pair<std::string, bool>> inputs_; ///< Each value, and whether it is complete.
  bool has_met_partial_ = false;
};

} // namespace troupe
