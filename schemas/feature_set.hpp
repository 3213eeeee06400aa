#pragma once

#include "schemas/feature.hpp"
#include "schemas/formula.hpp"
#include "schemas/names.hpp"

#include <memory>
#include <set>

namespace troupe {

/// Life-cycle stages. A user is in the first whose conditions hold.
struct stage_list {
  std::vector<std::pair<std::string, std::vector<condition>>> stages;
  std::string stream = {}; ///< For changes of stage. Empty for none.
  duration every = 10min;  ///< How often to look for those that time alone has brought.
};

struct declared_feature {
  /// Null for one that is made from other features.
  const std::shared_ptr<const feature>* aggregate() const { return std::get_if<0>(&form); }

  std::variant<std::shared_ptr<const feature>, formula, stage_list> form;
  std::vector<std::string> inputs; ///< The features that it is made from.
  std::string written;             ///< Packed.
};

/// Features by name.
class feature_set {
public:
  using entries = std::map<std::string, declared_feature, std::less<>>;

  /// Takes what `pack_for` gave.
  static feature_set unpack(value packed, const calendar& zone);

  /// Both throw a refusal. Once all are defined, each must be linked to those that it is made from.
  const declared_feature& define(const std::string& name, const field& given, const calendar& zone);
  void link(const std::string& name, const field& given, const calendar& zone);

  const entries& all() const { return all_; }
  const std::vector<std::pair<std::string, std::shared_ptr<const feature>>>& aggregates() const { return aggregates_; }
  /// The names of those whose changes of stage are emitted.
  const std::vector<std::string>& announced() const { return announced_; }
  /// Throws `not_found`.
  const declared_feature& named(std::string_view name) const { return named_in(all_, "feature", name); }

  /// Reads a `when`. Each condition's attr is the name of a feature. Throws a refusal.
  std::vector<condition> read_when(const field& when, const calendar& zone) const;
  /// Those features, and all that they are made from.
  std::set<std::string> with_inputs(std::vector<std::string> names) const;
  /// A map of the same, as written.
  std::string pack_for(std::vector<std::string> names) const;

private:
  entries all_;
  std::vector<std::pair<std::string, std::shared_ptr<const feature>>> aggregates_;
  std::vector<std::string> announced_;
};

/// The features that some conditions test.
std::vector<std::string> names_in(const std::vector<condition>& when);

} // namespace troupe
