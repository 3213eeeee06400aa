#pragma once

#include "schemas/definitions.hpp"

namespace troupe {

/// Who calls on one connection. A token is judged again whenever the definitions change, so taking
/// it out of them ends its use at once.
class credentials {
public:
  /// The node's own readers and senders need no token.
  explicit credentials(bool is_node_itself = false) : is_node_itself_{is_node_itself} {}

  /// Throws `denied` unless the token is a service's, or there are none.
  const service_definition& present(std::string token, const definitions& defs);
  /// Throws `denied` unless the caller may send the command.
  const service_definition& authorize(const command_spec& command, const definitions& defs);

private:
  void identify(const definitions& defs);

  bool is_node_itself_;
  std::string token_;
  std::shared_ptr<const service_definition> service_;
  std::optional<std::uint64_t> judged_by_; ///< The version of the definitions.
};

} // namespace troupe
